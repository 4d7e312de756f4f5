"""`evaluate`: checks what it is given, reads each corpus once, and makes the report."""

import os
from collections.abc import Mapping

from tokkit._corpus.corpus import CorpusLike, as_corpus
from tokkit._report.candidate import Candidate
from tokkit._report.figures import DEFAULT_SAMPLE, Findings, extent_of, result_of, sample_of
from tokkit._report.report import Report
from tokkit._report.tallies import CorpusTally, tally_corpus, tally_groups
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError, check_choice
from tokkit._runtime.escaping import without_secrets
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._tokenizer import Tokenizer

SPECIAL_MODES = ("match", "text")


def evaluate(
    tokenizers: Mapping[str, Tokenizer | StrPath],
    corpora: Mapping[str, CorpusLike],
    *,
    sample: str | None = None,
    special: str = "match",
    max_workers: int | None = None,
    progress: ProgressOption = None,
    group_by: str | None = None,
    parallel: bool = False,
) -> Report:
    """Encode each corpus with each tokenizer, and return a `Report` that compares them.

    Measure on text that the tokenizers were not trained on. The "words" of a report are separated
    by whitespace, and each Han or kana character is one too. They are not the words of any pattern,
    so their number is the same for every tokenizer.

    Args:
        tokenizers: a dict from the name to show to a `Tokenizer`, or to a path or name for
            `Tokenizer.load`.
        corpora: a dict from the name to show to a corpus: a path, a folder, a glob, a list of
            those, an iterator of documents or a `Corpus`. Each is read only once.
        sample: the text that the HTML page shows divided into tokens. None shows a built-in text,
            so that no line of your corpora is on the page, and `""` shows none.
        special: what a special token in the text becomes. With `"match"` it becomes its id, and
            with `"text"` it stays ordinary text.
        max_workers: how many threads to use. None means one for each core.
        progress: as in `tokkit.bpe.train`.
        group_by: a field or column of strings, such as `"language"`. The records of each corpus are
            divided by it, and each group is measured as a corpus of its own.
        parallel: say True if the corpora or groups are translations of one text. The measure of
            inequality then compares their numbers of tokens, and not their tokens per byte.

    Example:
        >>> small, large = (tokkit.bpe.train(iter(["low lower"]), size) for size in (256, 258))
        >>> report = tokkit.evaluate({"small": small, "large": large}, {"test": iter(["lowlow"])})
        >>> for name, figures in report.to_dict()["tokenizers"].items():
        ...     print(name, figures["overall"]["bytes_per_token"])
        small 1.0
        large 3.0
    """
    _check_named("tokenizers", tokenizers, '{"ours": tokenizer, "gpt2": "gpt2"}')
    _check_named("corpora", corpora, '{"code": "src/"}')
    check_choice("special", special, SPECIAL_MODES)
    if not isinstance(sample, str | None):
        raise TypeError(f"sample must be a string, not {type(sample).__name__}")
    if not isinstance(group_by, str | None):
        raise TypeError(f"group_by must be the name of a field or column, not {group_by!r}")
    resources = Resources(max_workers, progress=progress)
    readable = {without_secrets(name): as_corpus(corpus) for name, corpus in corpora.items()}
    if len(readable) < len(corpora):
        raise ValueError("two corpora have the same name but for a URL's secrets: rename them")
    candidates = [Candidate(name, _load(name, each), special) for name, each in tokenizers.items()]

    tallies: dict[str, CorpusTally] = {}
    for name, corpus in readable.items():
        if group_by is None:
            tallies[name] = tally_corpus(name, corpus, candidates, resources)
        else:
            groups = tally_groups(name, corpus, group_by, candidates, resources)
            prefix = f"{name}/" if len(readable) > 1 else ""
            tallies |= {prefix + group: tally for group, tally in groups.items()}
    if parallel:
        _check_parallel(tallies)
    sample = DEFAULT_SAMPLE if sample is None else sample
    return Report(
        Findings(
            {name: extent_of([tally]) for name, tally in tallies.items()},
            [result_of(each, index, tallies, parallel) for index, each in enumerate(candidates)],
            sample_of(sample, candidates) if sample else {},
            parallel,
        )
    )


def _check_parallel(tallies: dict[str, CorpusTally]) -> None:
    documents = {name: tally.documents if tally.size else 0 for name, tally in tallies.items()}
    fewest, most = (pick(documents, key=documents.__getitem__) for pick in (min, max))
    if documents[fewest] != documents[most]:
        raise DataError(
            f"the corpora are said to be parallel, but {fewest!r} has {documents[fewest]:,} "
            f"documents and {most!r} has {documents[most]:,}: check that each has the whole text"
        )


def _check_named(argument: str, value: object, example: str) -> None:
    if not isinstance(value, Mapping):
        raise TypeError(f"{argument} must be a dict such as {example}, not {type(value).__name__}")
    if not value:
        raise ValueError(f"{argument} is empty: give at least one, as in {example}")
    for name in value:
        if not isinstance(name, str):
            raise TypeError(f"each name in {argument} must be a string, not {name!r}")


def _load(name: str, given: Tokenizer | StrPath) -> Tokenizer:
    if isinstance(given, str | os.PathLike):
        given = Tokenizer.load(given)
    if not isinstance(given, Tokenizer):
        kind = type(given)
        raise TypeError(
            f"the tokenizer {name!r} must be a tokkit.Tokenizer, a path or a name, not "
            f"{kind.__module__}.{kind.__name__}. Save it to a file, and give the path"
        )
    if not given.vocab_size:
        raise ValueError(f"the tokenizer {name!r} has no tokens: leave it out")
    return given
