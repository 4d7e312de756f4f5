"""The alphabet: the smallest tokens, from which all others are built.

Both alphabets have the same attributes and methods, so most code needn't ask which one it has.
"""

import codecs
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain, filterfalse
from typing import ClassVar

import numpy as np

from tokkit._runtime.arrays import Bytes, Indices, as_array

# JSON can't hold arbitrary bytes, so GPT-2 writes each byte as a printable character. A byte that
# is printable in Latin-1 stands for itself. The others take the characters from U+0100 on, which
# is why a space appears as `Ġ`.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
_CHARACTER_OF_BYTE = "".join(
    chr(byte if byte in _PRINTABLE else 256 + _UNPRINTABLE.index(byte)) for byte in range(256)
)
_BYTE_OF_CHARACTER = codecs.charmap_build(_CHARACTER_OF_BYTE)


@dataclass(frozen=True)
class ByteAlphabet:
    """Each of the 256 bytes is a symbol, so any text can be encoded."""

    is_byte_level: ClassVar[bool] = True
    # It has none of the marks and fallbacks that `PieceAlphabet` explains.
    space: ClassVar[str] = " "
    prefix: ClassVar[str | None] = None
    suffix: ClassVar[str] = ""
    of_bytes: ClassVar[bool] = True
    unknown: ClassVar[int | None] = None
    byte_ids: ClassVar[tuple[int, ...]] = ()

    symbols: ClassVar[list[bytes]] = [bytes([byte]) for byte in range(256)]
    symbol_names: ClassVar[frozenset[str]] = frozenset(_CHARACTER_OF_BYTE)
    # UTF-8 never uses the other bytes, so DeepSeek can take their names, such as `ü`, for tokens.
    names_in_text: ClassVar[frozenset[str]] = symbol_names - {*"ÀÁõö÷øùúûüýþÿ"}

    def is_symbol(self, token: bytes) -> bool:
        return len(token) == 1

    def renumbered(self, new: Mapping[int, int]) -> "ByteAlphabet":
        return self

    def missing_from(self, tokens: Iterable[bytes]) -> list[bytes]:
        """The symbols that are not among `tokens`. Some published vocabularies lack a few."""
        present = set(tokens)
        return [symbol for symbol in self.symbols if symbol not in present]

    def shown(self, vocab: dict[int, bytes]) -> dict[int, bytes]:
        """The bytes that each id stands for in the middle of a text."""
        return vocab

    def name_of(self, token: bytes) -> str:
        """How a tokenizer file writes the token: `b" the"` is `"Ġthe"`."""
        return codecs.charmap_decode(token, "strict", _CHARACTER_OF_BYTE)[0]

    def tokens_named(self, names: Collection[str]) -> list[bytes]:
        """`token_named` for many names, in one pass. Each character of a name is one byte."""
        try:
            data = codecs.charmap_encode("".join(names), "strict", _BYTE_OF_CHARACTER)[0]
        except UnicodeEncodeError:
            return list(map(self.token_named, names))  # which says what name is wrong
        return list(map(BytesIO(data).read, map(len, names)))

    def foreign_names(self, names: Iterable[str]) -> list[str]:
        """Those of the names that no bytes have."""
        return list(filterfalse(self.symbol_names.issuperset, names))

    def token_named(self, name: str) -> bytes:
        """The reverse of `name_of`."""
        try:
            return codecs.charmap_encode(name, "strict", _BYTE_OF_CHARACTER)[0]
        except UnicodeEncodeError:
            raise ValueError(f"the token {name!r} is not in the byte-level spelling") from None


BYTES = ByteAlphabet()

# A name may hold a space that no text can match, as in a vocabulary that writes its spaces as `▁`.
# The token then has these bytes in its place, which UTF-8 never uses.
_IDLE_SPACE = b"\xf8\xf9\xf8"
# A file may list a name twice. Only its last id is used, and each earlier token ends with these.
SHADOWED = b"\xf8\xfa\xf8"


@dataclass(frozen=True)
class PieceAlphabet:
    """The alphabet of SentencePiece, WordPiece and their kind, which may lack some characters.

    A name in their files marks where a word starts or ends. In a token, that mark is a space:

        SentencePiece   ▁the      b" the"        ing     b"ing"
        WordPiece       the       b" the"        ##ing   b"ing"
        CLIP            the</w>   b"the "        th      b"th"
    """

    is_byte_level: ClassVar[bool] = False

    space: str = " "  # how a name writes a space
    prefix: str | None = None  # if given, a name without it starts a word
    suffix: str = ""  # a name with it ends a word
    of_bytes: bool = False  # the symbols are bytes, with GPT-2's names, and not characters
    unknown: int | None = None  # the id for a symbol that has no token
    fuse_unknown: bool = False  # one such id serves for a whole run of those symbols
    byte_ids: tuple[int, ...] = ()  # for byte fallback: these ids spell such a symbol instead

    def is_symbol(self, token: bytes) -> bool:
        if self.suffix:
            token = token.removesuffix(b" ")
        elif self.prefix is not None:
            token = token.removeprefix(b" ")
        token = token.replace(_IDLE_SPACE, b" ")
        return len(token if self.of_bytes else token.decode(errors="replace")) == 1

    def renumbered(self, new: Mapping[int, int]) -> "PieceAlphabet":
        """The alphabet for a vocabulary in which each id has become `new[id]`."""
        unknown = None if self.unknown is None else new[self.unknown]
        return replace(self, unknown=unknown, byte_ids=tuple(new[id] for id in self.byte_ids))

    def name_of(self, token: bytes) -> str:
        token = token.partition(SHADOWED)[0]
        if self.suffix and token.endswith(b" "):
            return self._text_of(token[:-1]) + self.suffix
        if self.prefix is None:
            return self._text_of(token)
        return self._text_of(token[1:]) if token[:1] == b" " else self.prefix + self._text_of(token)

    def tokens_named(self, names: Collection[str]) -> list[bytes]:
        if self.prefix is None and not self.suffix:  # Then all names can be converted at once.
            tokens = [] if self.of_bytes else self._bytes_of("\0".join(names)).split(b"\0")
            if len(tokens) == len(names):
                return tokens
        return list(map(self.token_named, names))

    def token_named(self, name: str) -> bytes:
        """The reverse of `name_of`."""
        if self.suffix and name.endswith(self.suffix):
            return self._bytes_of(name[: -len(self.suffix)]) + b" "
        if self.prefix is None:
            return self._bytes_of(name)
        if self.prefix and name.startswith(self.prefix) and name != self.prefix:
            return self._bytes_of(name[len(self.prefix) :])
        return b" " + self._bytes_of(name)

    def shown(self, vocab: dict[int, bytes]) -> dict[int, bytes]:
        """The bytes that each id stands for in the middle of a text."""
        tokens = {
            id: token.partition(SHADOWED)[0].replace(_IDLE_SPACE, b" ")
            for id, token in vocab.items()
        }
        fallback = {id: bytes([byte]) for byte, id in enumerate(self.byte_ids)}
        return tokens | {id: byte for id, byte in fallback.items() if id != self.unknown}

    def _bytes_of(self, text: str) -> bytes:
        data = BYTES.token_named(text) if self.of_bytes else text.encode()
        if self.space != " ":
            return data.replace(b" ", _IDLE_SPACE).replace(self.space.encode(), b" ")
        return data.replace(b" ", _IDLE_SPACE) if self.suffix or self.prefix is not None else data

    def _text_of(self, data: bytes) -> str:
        data = data.replace(b" ", self.space.encode()).replace(_IDLE_SPACE, b" ")
        return BYTES.name_of(data) if self.of_bytes else data.decode()


Alphabet = ByteAlphabet | PieceAlphabet


def token_arrays(tokens: Collection[bytes]) -> tuple[Bytes, Indices]:
    """Return `(data, offsets)`, where token i is `data[offsets[i] : offsets[i + 1]]`."""
    data = BytesIO()
    data.writelines(tokens)  # `join` takes 80 bytes of memory for each token, and is slower
    offsets = np.fromiter(chain([0], map(len, tokens)), np.int64, len(tokens) + 1).cumsum()
    return as_array(data.getvalue()), offsets
