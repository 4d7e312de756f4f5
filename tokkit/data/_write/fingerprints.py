"""Digests that tell whether shards were made from the same tokenizer and the same inputs."""

import hashlib
import zlib
from dataclasses import fields

import msgspec

from tokkit._corpus.corpus import Corpus, files_of, stored_size
from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._model import (
    BPE,
    AddedToken,
    Model,
    PieceAlphabet,
    Spacing,
    Split,
    Template,
    TextPipeline,
    Unigram,
    WordPiece,
)
from tokkit._model.model import Accepted, unaccepted
from tokkit._model.normalizers import NORMALIZER_FIELDS
from tokkit._model.pipeline import ADDED_TOKEN_FIELDS, JOINING_FIELDS
from tokkit._model.template import TEMPLATE_FIELDS
from tokkit.data._tex import clean_tex

_DIGITS = 8

# What `of_tokenizer` takes account of. A new field must join the digest only when it is in use,
# because the fingerprints of existing tokenizers are stored in users' manifests.
_COVERED: Accepted = {
    Model: ("vocab", "algorithm", "pipeline", "template", "alphabet", "joining"),
    BPE: ("merges", "ignore_merges", "scores"),
    Unigram: ("scores", "required", "float32"),  # `required` changes no id
    WordPiece: ("max_characters",),
    PieceAlphabet: ("space", "prefix", "suffix", "of_bytes", "unknown", "fuse_unknown", "byte_ids"),
    TextPipeline: ("pattern", "added_tokens", "normalizers", "spacing", "splits"),
    Split: ("pattern", "removes"),
    AddedToken: ADDED_TOKEN_FIELDS,
    Spacing: ("prefix", "whitespace", "mark"),
    **NORMALIZER_FIELDS,
    **JOINING_FIELDS,  # which change no id
    Template: TEMPLATE_FIELDS,  # it is never applied to shards
}


def of_tokenizer(model: Model) -> str:
    """A digest of all that decides the ids, whichever file the tokenizer was loaded from."""
    if feature := next(unaccepted(model, _COVERED), None):
        raise NotImplementedError(f"the fingerprint of a tokenizer does not cover {feature}")
    algorithm, pipeline = model.algorithm, model.pipeline
    scores = sorted(algorithm.scores.items()) if isinstance(algorithm, Unigram) else []
    ignore_merges = isinstance(algorithm, BPE) and algorithm.ignore_merges
    added = sorted(
        (t.id, t.text, t.special, t.lstrip, t.rstrip, t.normalized and bool(pipeline.normalizers))
        for t in pipeline.added_tokens
    )
    tokens = sorted(model.vocab.items()), model.merges, scores
    rules = added, pipeline.pattern, pipeline.normalizers, ignore_merges
    single_words = sorted(token.id for token in pipeline.added_tokens if token.single_word)
    unreachable = sorted(token.id for token in pipeline.added_tokens if not token.reachable)
    rare = [pipeline.splits, single_words, unreachable]
    parts = [tokens, rules, *_of_family(model), *(rare if any(rare) else ())]
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()


def _of_family(model: Model) -> list[object]:
    """What only models beyond the plain byte-level ones have."""
    algorithm, pipeline = model.algorithm, model.pipeline
    if model.alphabet.is_byte_level and pipeline.spacing == Spacing():
        return []
    options: object = algorithm
    if isinstance(algorithm, BPE):
        options = algorithm.scores and sorted(algorithm.scores.items())
    elif isinstance(algorithm, Unigram):
        options = algorithm.float32
    user_defined = sorted(token.id for token in pipeline.added_tokens if token.user_defined)
    return [model.alphabet, pipeline.spacing, pipeline.normalizer_names, options, user_defined]


def of_inputs(corpus: Corpus) -> tuple[str, str]:
    """A digest of each file's name, size, stamp and format, and of the options for reading it.

    The second result has a few hex digits for each file, one after the other.
    """
    distinct = {id(options): options for _, options in corpus._sources}
    settings = {key: " ".join(_settings(options)) for key, options in distinct.items()}
    lines, digits = [], []
    for source, options in corpus._sources:
        lines.append(settings[id(options)])
        if isinstance(source, File):
            lines.append(f"{(facts := _facts(source))} {source.format}")
            digits.append(_digits(facts))
    return hashlib.sha256(ascii(lines).encode()).hexdigest(), "".join(digits)


def difference(before: str, corpus: Corpus) -> str | None:
    """Says how a corpus differs from the one whose files had the digits `before`."""
    known = {before[at : at + _DIGITS] for at in range(0, len(before), _DIGITS)}
    files = files_of(corpus)
    if not known:
        return None
    if new := next((file for file in files if _digits(_facts(file)) not in known), None):
        return f"{new.path} is new, or has another size or modification time"
    if len(files) * _DIGITS < len(before):
        return "a file is gone"
    return "the files are the same, but not their order or the options for reading them"


def _facts(file: File) -> str:
    return "" if file.size is None else f"{file.name!a} {file.size} {file.stamp}"


def _digits(facts: str) -> str:
    return f"{zlib.crc32(facts.encode()):0{_DIGITS}x}"


def covers(corpus: Corpus) -> bool:
    """Whether `of_inputs` would notice a change in the corpus.

    It can't tell whether a pipe, documents in memory, the user's `clean` function, or a remote file
    without a stamp has changed.
    """
    return stored_size(corpus) is not None and all(
        options.clean in (None, clean_tex) and isinstance(file, File) and file.stamp
        for file, options in corpus._sources
    )


def _settings(options: ReadOptions) -> list[str]:
    """The options that differ from their defaults, so that a new option changes no fingerprint."""
    name = getattr(options.clean, "__qualname__", "")
    settings = {field.name: getattr(options, field.name) for field in fields(options)} | {
        "clean": None if options.clean is None else name,
        "fraction": float(options.fraction),
    }
    # A finished unit had no bad records or skipped them, so `on_bad` may change between runs.
    del settings["on_bad"]
    del settings["chats"]  # The job itself says that.
    defaults = vars(ReadOptions())
    return sorted(f"{key}={value}" for key, value in settings.items() if value != defaults[key])
