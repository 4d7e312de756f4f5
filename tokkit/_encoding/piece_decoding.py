"""Decodes the tokens of SentencePiece, WordPiece and their kind, as each model's own tool does.

The kernel joins the bytes that each token has in the middle of a text. What is left to do here is
the start of the text, its end, and bytes that are not valid UTF-8.
"""

from codecs import utf_8_decode
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from operator import index
from typing import Any, SupportsIndex

import regex

from tokkit._encoding.decoding import ByteDecoder, Row, StreamDecoder
from tokkit._encoding.decoding import Decoder as AnyDecoder
from tokkit._kernels.encode.decoder import Decoder
from tokkit._model import BYTES, Model
from tokkit._model.pipeline import (
    SPACE_MARK,
    JoinAtSuffix,
    JoinBytes,
    JoinLikeSentencePiece,
    JoinPieces,
    JoinWords,
)
from tokkit._pretokenize.normalizers import Normalize

_BYTE_TOKEN = regex.compile("<0x([0-9A-Fa-f]{2})>")
_ESCAPED_BYTES = dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd")
# tokenizers makes these changes to each token, in this order, once it has put a space before it.
_CLEANUP = [(f" {end}", end) for end in ".?!,"] + [(" ' ", "'"), (" n't", "n't"), (" 'm", "'m")]
_CLEANUP += [(" do not", " don't"), (" 's", "'s"), (" 've", "'ve"), (" 're", "'re")]


def decoder_for(model: Model) -> AnyDecoder:
    return ByteDecoder(model) if isinstance(model.joining, JoinBytes) else PieceDecoder(model)


class PieceDecoder:
    """The `Decoder` of a model that is not byte-level."""

    def __init__(self, model: Model) -> None:
        self.joining, self._alphabet = model.joining, model.alphabet
        self._names = {id: model.alphabet.name_of(token) for id, token in model.vocab.items()}
        special = {token.text for token in model.added_tokens if token.special}
        self._names |= {token.id: token.text for token in model.added_tokens}
        self.special_ids = {id for id, name in self._names.items() if name in special}
        # tokenizers decodes a token as it looks for it.
        normalize = Normalize.of(model.pipeline)
        for token in model.added_tokens:
            if token.normalized and not token.user_defined:
                self._names[token.id] = normalize.whole(token.text)
        self._added_ids = {token.id for token in model.added_tokens}
        self.byte_ids: set[int] = set()
        self.middles = {id: self._in_the_middle(id, name) for id, name in self._names.items()}
        if isinstance(self.joining, JoinLikeSentencePiece):
            assert model.alphabet.unknown is not None
            self.special_ids.discard(model.alphabet.unknown)
            self.middles[model.alphabet.unknown] = self.joining.unknown_text.encode()
        self.is_like_sentencepiece = isinstance(self.joining, JoinLikeSentencePiece)
        self.kernel = Decoder(self.middles, self.special_ids)
        self.longest = self.kernel.longest
        self.drops_a_space = isinstance(self.joining, JoinPieces) and self.joining.start == "space"

    def decode(self, ids: Row, skip_special: bool = False) -> bytes:
        return _Text(self, skip_special, self.drops_a_space).extend(_as_sequence(ids))

    def decode_text(self, ids: Row, skip_special: bool = False) -> str:
        row = _as_sequence(ids)
        with suppress(UnicodeDecodeError):
            text = self.decode(row, skip_special).decode()
            # In sentencepiece, the bytes on each side of a control token make no character.
            may_part = skip_special and self.is_like_sentencepiece and self.byte_ids
            if not may_part or text.isascii() or self.special_ids.isdisjoint(row[1:-1]):
                return text
        stream = self.stream(skip_special)
        return "".join(map(stream.push, row)) + stream.flush()

    def incremental(self, skip_special: bool = False) -> Callable[[Row], bytes]:
        text = _Text(self, skip_special, self.drops_a_space)
        return lambda ids: text.extend(_as_sequence(ids))

    def stream(self, skip_special: bool) -> StreamDecoder:
        return _PieceStream(self, skip_special)

    def at_the_start(self, id: int) -> tuple[bytes, bool]:
        """A token's bytes if nothing comes before it, and whether something has come after that."""
        name, middle = self._names[id], self.middles[id]
        match self.joining:
            case JoinPieces(mark, start="marks"):
                return name.replace(mark, "").encode(), True
            case JoinLikeSentencePiece(start) if start != "keep" and name.startswith(SPACE_MARK):
                return middle[1:], start == "mark" or len(middle) > 1
            case JoinWords(cleanup=cleanup):
                return (_cleaned(name) if cleanup else name).encode(), True
        return middle, True

    def ends_a_word(self, id: int) -> bool:
        ends_with_suffix = isinstance(self.joining, JoinAtSuffix)
        return ends_with_suffix and self._names[id].endswith(self._alphabet.suffix)

    def _in_the_middle(self, id: int, name: str) -> bytes:
        alphabet = self._alphabet
        match self.joining:
            case JoinPieces(byte_fallback=True) | JoinLikeSentencePiece() if self._is_byte(
                id, name
            ):
                self.byte_ids.add(id)
                return bytes.fromhex(name[3:5])
            case JoinPieces(mark):
                name = name.replace(mark, " ")
            case JoinLikeSentencePiece():
                name = name.replace(SPACE_MARK, " ")
            case JoinWords(prefix, cleanup):
                continues = prefix is not None and name.startswith(prefix)
                name = name[len(prefix or "") :] if continues else " " + name
                name = _cleaned(name) if cleanup else name
            case JoinAtSuffix():
                if alphabet.of_bytes and id not in self._added_ids:
                    return BYTES.token_named(name.replace(alphabet.suffix, "Ġ"))
                name = name.replace(alphabet.suffix, " ")
        return name.encode()

    def _is_byte(self, id: int, name: str) -> bool:
        """tokenizers goes by a token's name, and sentencepiece by its type."""
        if not (name.startswith("<0x") and _BYTE_TOKEN.fullmatch(name)):
            return False
        return id in self._alphabet.byte_ids or isinstance(self.joining, JoinPieces)


class _Text:
    """One text whose ids come a run at a time. The results, end to end, are the text's bytes."""

    def __init__(self, decoder: PieceDecoder, skip_special: bool, drops_a_space: bool) -> None:
        self._decoder, self._skip_special = decoder, skip_special
        self._has_begun, self._drops_a_space = False, drops_a_space
        self._held = b""  # the space after a word, which the text's last word doesn't get

    def extend(self, row: Sequence[SupportsIndex]) -> bytes:
        decoder = self._decoder
        data = decoder.kernel.decode(row, self._skip_special)
        if not self._has_begun:
            data = self._started(row, data)
        if isinstance(decoder.joining, JoinAtSuffix):
            last = next(self._shown(reversed(row)), None)
            if last is not None:
                data = self._held + data
                data, self._held = (data[:-1], b" ") if decoder.ends_a_word(last) else (data, b"")
        if self._drops_a_space and data:
            data, self._drops_a_space = data.removeprefix(b" "), False
        return data

    def _started(self, row: Sequence[SupportsIndex], data: bytes) -> bytes:
        replaced = 0
        for id in self._shown(row):
            first, self._has_begun = self._decoder.at_the_start(id)
            replaced += len(self._decoder.middles[id])
            if self._has_begun:
                return first + data[replaced:]
        return b""

    def _shown(self, ids: Iterable[SupportsIndex]) -> Iterator[int]:
        skipped = self._decoder.special_ids if self._skip_special else ()
        return (id for id in map(index, ids) if id not in skipped)


class _PieceStream(StreamDecoder):
    """Turns the bytes of a `_Text` into characters. Each tool replaces invalid bytes its own way.

    sentencepiece writes one U+FFFD for each such byte. tokenizers writes one for each byte of a
    run of byte tokens that is invalid anywhere, and only then drops the space at the start.
    """

    def __init__(self, decoder: PieceDecoder, skip_special: bool) -> None:
        self._decoder, self._skip_special = decoder, skip_special
        self._errors = "surrogateescape" if decoder.is_like_sentencepiece else "replace"
        self._run = bytearray()  # byte tokens that wait for the end of their run
        self._start()

    def _start(self) -> None:
        self._text = _Text(self._decoder, self._skip_special, drops_a_space=False)
        self._held, self._drops_a_space = b"", self._decoder.drops_a_space

    def push(self, id: SupportsIndex) -> str:
        decoder, data, number = self._decoder, self._text.extend([id]), index(id)
        if self._skip_special and number in decoder.special_ids:
            if not decoder.is_like_sentencepiece:
                return ""
            held, self._held = self._held, b""
            return "\ufffd" * len(held)
        if number in decoder.byte_ids and isinstance(decoder.joining, JoinPieces):
            self._run += data
            return ""
        data = self._held + data
        text, used = utf_8_decode(data, self._errors, decoder.ends_a_word(number))
        self._held = data[used:]
        return self._given(text)

    def flush(self) -> str:
        text = self._given(self._held.decode("utf-8", self._errors))
        self._start()
        return text

    def _given(self, text: str) -> str:
        """The text as it is given out, after the run of byte tokens that came before it."""
        if self._run:
            try:
                text = self._run.decode() + text
            except UnicodeDecodeError:
                text = "\ufffd" * len(self._run) + text
            self._run.clear()
        if self._drops_a_space and text:
            text, self._drops_a_space = text.removeprefix(" "), False
        return text if text.isascii() else text.translate(_ESCAPED_BYTES)


def _cleaned(text: str) -> str:
    if " " in text[1:] or text[1:2] in ".?!,'" or text.startswith(" n'"):
        for old, new in _CLEANUP:
            text = text.replace(old, new)
    return text


def _as_sequence(ids: Any) -> Sequence[SupportsIndex]:
    row: Sequence[SupportsIndex] = ids.tolist() if getattr(ids, "ndim", None) == 1 else ids
    is_lazy = (
        isinstance(row, Iterable) and not isinstance(row, Sequence) and not hasattr(row, "ndim")
    )
    return list(row) if is_lazy else row
