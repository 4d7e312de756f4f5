"""How a model's tokens are joined into text, as data. `tokkit._encoding.joining` carries it out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JoinBytes:
    """The text is the tokens' bytes, end to end."""


@dataclass(frozen=True)
class JoinPieces:
    """Each `mark` becomes a space, as in a tokenizer.json of a SentencePiece model."""

    mark: str = "▁"
    byte_fallback: bool = False  # `<0x41>` is a byte, and not six characters
    # What becomes of the dummy prefix: "keep" it, drop the text's first "space", or drop all the
    # "marks" of the first token.
    start: str = "keep"


@dataclass(frozen=True)
class JoinLikeSentencePiece:
    """As `JoinPieces`, but the unknown token has a text, and each invalid byte is one U+FFFD."""

    start: str = "keep"  # or drop the first token's first "mark", or "marks" until there is text
    unknown_text: str = " ⁇ "


@dataclass(frozen=True)
class JoinWords:
    """A space goes before each token that lacks the `prefix`. With None, no token has one."""

    prefix: str | None = None
    cleanup: bool = False  # no space goes before some punctuation, and before `'s` and its kind


@dataclass(frozen=True)
class JoinAtSuffix:
    """The alphabet's suffix becomes a space, except at the end of the text."""


JOIN_BYTES = JoinBytes()
Joining = JoinBytes | JoinPieces | JoinLikeSentencePiece | JoinWords | JoinAtSuffix

# The fields, for the guards of code that handles every kind of joining.
JOINING_FIELDS: dict[type, tuple[str, ...]] = {
    JoinPieces: ("mark", "byte_fallback", "start"),
    JoinLikeSentencePiece: ("start", "unknown_text"),
    JoinWords: ("prefix", "cleanup"),
    JoinAtSuffix: (),
}
