"""Digests that tell whether shards were made from the same tokenizer and the same inputs."""

import hashlib

import msgspec

from tokkit._corpus.corpus import Corpus, stored_size
from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._model import Model
from tokkit.data._tex import clean_tex


def of_tokenizer(model: Model) -> str:
    """Of all that decides the ids, so it is the same whatever file the tokenizer came from."""
    added = [
        (t.id, t.text, t.special, t.lstrip, t.rstrip, t.normalized and bool(model.normalize))
        for t in model.added
    ]
    words = sorted(model.vocab.items()), model.merges, sorted((model.scores or {}).items())
    rules = sorted(added), model.pattern, model.normalize, model.whole_words
    return hashlib.sha256(msgspec.json.encode([words, rules])).hexdigest()


def of_inputs(corpus: Corpus) -> str:
    """Of each file's name, size and time of change, and of how it is read."""
    digest = hashlib.sha256()
    for file, options in corpus._sources:
        facts = None
        if isinstance(file, File) and file.size is not None:
            facts = file.name, file.size, file.stamp, file.format
        digest.update(ascii((facts, _settings(options))).encode())
    return digest.hexdigest()


def covers(corpus: Corpus) -> bool:
    """A fingerprint can't see into a pipe, an iterator or a user's function."""
    cleaners = (options.clean for _, options in corpus._sources)
    return stored_size(corpus) is not None and all(clean in (None, clean_tex) for clean in cleaners)


def _settings(options: ReadOptions) -> list[str]:
    """Without the defaults, so that an option that a later release adds changes no fingerprint."""
    name = getattr(options.clean, "__qualname__", "")
    settings = vars(options) | {
        "clean": None if options.clean is None else name,
        "fraction": float(options.fraction),
    }
    del settings["on_bad"]  # a finished unit had no bad record, or skipped them
    defaults = vars(ReadOptions())
    return sorted(f"{key}={value}" for key, value in settings.items() if value != defaults[key])
