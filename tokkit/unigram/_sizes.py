"""Checks the user's `vocab_size`, which counts the special tokens although `Vocabulary` doesn't."""

from tokkit._model import TextPipeline
from tokkit._model.validation import check_vocab_size
from tokkit._runtime.errors import warn
from tokkit._tokenizer import Tokenizer
from tokkit.unigram._vocabulary import Vocabulary


def ordinary_size(
    vocab_size: int, pipeline: TextPipeline, given: int, kind: str = "required"
) -> int:
    """`vocab_size` without the special tokens.

    It must have room for the 256 bytes and for the user's `given` tokens of several bytes. `kind`
    is what the error calls those tokens.
    """
    specials = len(pipeline.added_tokens)
    size = check_vocab_size(vocab_size, specials)
    if size < 256 + specials + given:
        raise ValueError(
            f"vocab_size must be at least {256 + specials + given:,}, not {size:,}: it counts the "
            f"256 bytes, the special tokens and the {given:,} {kind} tokens"
        )
    return size - specials


def smaller_size(vocab_size: int, vocabulary: Vocabulary, pipeline: TextPipeline) -> int:
    """Like `ordinary_size`, for a stage that can only remove tokens from `vocabulary`."""
    size = ordinary_size(vocab_size, pipeline, int(vocabulary.fixed.sum()) - 256)
    if size > len(vocabulary):
        raise ValueError(
            f"the tokenizer has only {len(vocabulary) + len(pipeline.added_tokens):,} tokens, "
            f"fewer than vocab_size={vocab_size:,}: to make it larger, use merge"
        )
    return size


def finished(vocabulary: Vocabulary, pipeline: TextPipeline, size: int, source: str) -> Tokenizer:
    """Make the tokenizer, and warn if it is too small. `source` names what ran out, as "pair"."""
    if len(vocabulary) < size:
        specials = len(pipeline.added_tokens)
        warn(
            f"no {source} is left to add: the vocabulary has {len(vocabulary) + specials:,} "
            f"tokens, not {size + specials:,}"
        )
    return vocabulary.to_tokenizer(pipeline)
