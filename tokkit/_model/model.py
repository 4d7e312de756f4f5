"""What a tokenizer is, as plain data: the meeting point of trainers, encoders and file formats."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tokkit._runtime.errors import check_integer

SPECIALS_AT = ("after_bytes", "first", "last")
MAX_VOCAB_SIZE = 1 << 24
MAX_ADDED_TOKEN_BYTES = 1024
BYTE_TOKENS = [bytes([byte]) for byte in range(256)]

# GPT-2 spells each byte as a printable character: itself if it is one, or else one from U+0100 on.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
PRINTABLE_ORDER = _PRINTABLE + _UNPRINTABLE
BYTE_SPELLINGS = "".join(
    chr(byte if byte in _PRINTABLE else 256 + _UNPRINTABLE.index(byte)) for byte in range(256)
)


@dataclass(frozen=True)
class AddedToken:
    """Text that is cut out before the rest is split into words, and that has one id."""

    text: str
    id: int
    special: bool = True
    lstrip: bool = False  # swallows the whitespace before it
    rstrip: bool = False  # and after it
    normalized: bool = False  # is looked for after the others, in the normalized text


@dataclass(frozen=True)
class Model:
    vocab: dict[int, bytes]  # the tokens that words are made of; added tokens are apart
    merges: list[tuple[int, int, int]]  # (left, right, joined), in order of priority
    pattern: str | None
    added: tuple[AddedToken, ...] = ()
    normalize: tuple[str, ...] = ()
    whole_words: bool = False  # a word that is a token is taken as it is, whatever the merges say
    # From a tokenizer.json: what adds BOS and EOS there. We never apply it, but save it again.
    post_processor: dict[str, Any] | None = None
    # A Unigram model has no merges, but a log probability for each id of `vocab`.
    scores: dict[int, float] | None = None
    keep: frozenset[int] = frozenset()  # Unigram's ids that pruning must not remove

    def all_tokens(self) -> dict[int, bytes]:
        tokens = self.vocab | {token.id: token.text.encode() for token in self.added}
        return {token: tokens[token] for token in sorted(tokens)}


def check_special_tokens(tokens: Iterable[str] | None) -> tuple[str, ...]:
    if isinstance(tokens, str | bytes):
        raise TypeError(f"special_tokens must be a list of strings: write [{tokens!r}]")
    if isinstance(tokens, set | frozenset):
        tokens = sorted(tokens)  # a set's own order changes from run to run, and so would the ids
    checked: dict[str, None] = {}
    for token in () if tokens is None else tokens:
        if not isinstance(token, str):
            raise TypeError(f"a special token must be a string, not {token!r}")
        if not token:
            raise ValueError("a special token is empty: remove it from the list")
        if token in checked:
            raise ValueError(f"the special token {token!r} is repeated: list it once")
        if len(token.encode()) > MAX_ADDED_TOKEN_BYTES:
            raise ValueError(
                f"the special token {token[:20]!r}... is over {MAX_ADDED_TOKEN_BYTES:,} bytes long"
            )
        checked[token] = None
    return tuple(checked)


def check_vocab_size(vocab_size: int, specials: int) -> int:
    size = check_integer("vocab_size", vocab_size, 0)
    if size < 256 + specials:
        raise ValueError(
            f"vocab_size must be at least {256 + specials}, not {size}: it counts the 256 bytes "
            "and the special tokens"
        )
    if size > MAX_VOCAB_SIZE:
        raise ValueError(f"vocab_size must be at most {MAX_VOCAB_SIZE:,}, not {size:,}")
    return size
