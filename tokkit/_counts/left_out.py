# ruff: noqa  # BRIDGE
from tokkit._counts.word_counts import DEFAULT_CODE as DEFAULT_CODE  # noqa  # BRIDGE
from tokkit._counts.word_counts import DEFAULT_EMPTY as DEFAULT_EMPTY  # noqa  # BRIDGE
from tokkit._counts.word_counts import DEFAULT_GPT2 as DEFAULT_GPT2  # noqa  # BRIDGE
from tokkit._counts.word_counts import DEFAULT_GPT2_REGEX as DEFAULT_GPT2_REGEX  # noqa  # BRIDGE
from tokkit._counts.word_counts import pipeline_for as pipeline_for  # noqa  # BRIDGE
