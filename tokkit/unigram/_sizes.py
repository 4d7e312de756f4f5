"""A `vocab_size` counts the special tokens, and the size of a `Vocabulary` doesn't."""

from tokkit._model import check_vocab_size
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime.errors import warn
from tokkit._tokenizer import Tokenizer
from tokkit.unigram._vocabulary import Vocabulary


def ordinary_size(vocab_size: int, splitter: Splitter, given: int, kind: str = "required") -> int:
    """The size without the special tokens, which must leave room for `given` longer tokens."""
    specials = len(splitter.tokens)
    size = check_vocab_size(vocab_size, specials)
    if size < 256 + specials + given:
        raise ValueError(
            f"vocab_size must be at least {256 + specials + given:,}, not {size:,}: it counts the "
            f"256 bytes, the special tokens and the {given:,} {kind} tokens"
        )
    return size - specials


def smaller_size(vocab_size: int, vocabulary: Vocabulary, splitter: Splitter) -> int:
    size = ordinary_size(vocab_size, splitter, int(vocabulary.fixed.sum()) - 256)
    if size > len(vocabulary):
        raise ValueError(
            f"the tokenizer has only {len(vocabulary) + len(splitter.tokens):,} tokens, fewer than "
            f"vocab_size={vocab_size:,}: merge makes one larger"
        )
    return size


def finished(vocabulary: Vocabulary, splitter: Splitter, size: int, source: str) -> Tokenizer:
    if len(vocabulary) < size:
        specials = len(splitter.tokens)
        warn(
            f"no {source} is left to add: the vocabulary has {len(vocabulary) + specials:,} "
            f"tokens, not {size + specials:,}"
        )
    return vocabulary.to_tokenizer(splitter)
