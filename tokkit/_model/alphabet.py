"""The alphabet: the smallest tokens, from which all others are built."""

import codecs
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from io import BytesIO
from typing import ClassVar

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

    symbols: ClassVar[list[bytes]] = [bytes([byte]) for byte in range(256)]
    symbol_names: ClassVar[frozenset[str]] = frozenset(_CHARACTER_OF_BYTE)

    def is_symbol(self, token: bytes) -> bool:
        return len(token) == 1

    def missing_from(self, tokens: Iterable[bytes]) -> list[bytes]:
        """The symbols that are not among `tokens`. Some published vocabularies lack a few."""
        present = set(tokens)
        return [symbol for symbol in self.symbols if symbol not in present]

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

    def token_named(self, name: str) -> bytes:
        """The reverse of `name_of`."""
        try:
            return codecs.charmap_encode(name, "strict", _BYTE_OF_CHARACTER)[0]
        except UnicodeEncodeError:
            raise ValueError(f"the token {name!r} is not in the byte-level spelling") from None


BYTES = ByteAlphabet()
