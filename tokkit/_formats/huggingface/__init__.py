"""Hugging Face's files, which are also tokkit's own saved form. Start at `tokenizer_json.py`."""

from tokkit._formats.huggingface.config import CONFIG_NAME, render_config
from tokkit._formats.huggingface.tokenizer_json import ACCEPTED, parse, render

__all__ = ["ACCEPTED", "CONFIG_NAME", "parse", "render", "render_config"]
