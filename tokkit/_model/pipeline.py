"""How a text becomes words, and how tokens become text again, as data.

`tokkit._pretokenize` carries out a `TextPipeline`, and `tokkit._encoding` carries out a `Joining`,
which tokenizers calls a decoder.
"""

from dataclasses import dataclass, field

from tokkit._model.normalizers import NormalizerSpec, name_of

# A regex; or a chain of regexes, each of which splits the words of the one before; or None.
PatternText = str | tuple[str, ...] | None
SPACE_MARK = "▁"  # how SentencePiece writes a space
RESERVED = "<|reserved_"  # how the name of a spare special token starts


@dataclass(frozen=True)
class AddedToken:
    """A string that is cut out of the text before the rest is split, and that has one id."""

    text: str
    id: int
    special: bool = True  # a caller can choose to encode a special token as ordinary text
    lstrip: bool = False  # the token takes in the whitespace before it
    rstrip: bool = False  # the token takes in the whitespace after it
    normalized: bool = False  # the token is looked for after normalizing, and not before
    user_defined: bool = False  # a piece of a SentencePiece BPE model: no dummy prefix follows it
    single_word: bool = False  # it is not cut out where a letter, digit or underscore touches it
    # A file may list a token that no text is ever encoded as. It only has a name and an id.
    reachable: bool = True


# The fields, for the guards of code that handles every added token.
ADDED_TOKEN_FIELDS = (
    "text",
    "id",
    "special",
    "lstrip",
    "rstrip",
    "normalized",
    "user_defined",
    "single_word",
    "reachable",
)


@dataclass(frozen=True)
class Split:
    """Divides text at a regex's matches, into fragments that `Spacing` then treats one by one."""

    pattern: str
    removes: str = "nothing"  # or the "matches", or the "others"


@dataclass(frozen=True)
class Spacing:
    """What happens to spaces just before the pattern splits the text."""

    # The *dummy prefix* is a space put before text that lacks one, so that its first word looks
    # like the others. It is added "never", only at the "first" place of a document, or "always",
    # which is also after each added token.
    prefix: str = "never"
    # Whether to "keep" whitespace, to "drop" it so that it only separates words, or to leave "one"
    # space before each word.
    whitespace: str = "keep"
    mark: str = ""  # a character that counts as a space, such as `▁`


@dataclass(frozen=True)
class TextPipeline:
    pattern: PatternText  # what splits text into words; None splits nothing
    added_tokens: tuple[AddedToken, ...] = ()
    normalizers: tuple[NormalizerSpec, ...] = ()  # in the order that they are applied
    spacing: Spacing = Spacing()
    splits: tuple[Split, ...] = ()  # applied after the normalizers, and before `spacing`
    # Unicode's forms follow the tables of tokenizers, which are those of Unicode 9. This notes that
    # the pipeline came from a tool with recent tables.
    recent_unicode: bool = field(default=False, compare=False)
    # Without a pattern, text may still be split wherever no token could lie across the split. These
    # are the pairs of character classes that must stay together: see `patterns/derived.py`.
    joins: frozenset[str] | None = None

    @property
    def normalizer_names(self) -> tuple[str, ...]:
        return tuple(map(name_of, self.normalizers))


@dataclass(frozen=True)
class JoinBytes:
    """The text is the tokens' bytes, end to end."""


@dataclass(frozen=True)
class JoinPieces:
    """Each `mark` becomes a space, as in a tokenizer.json of a SentencePiece model."""

    mark: str = SPACE_MARK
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
