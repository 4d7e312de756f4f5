"""Sorts a call's input into samples, encodes their texts, and finds the tokens' offsets."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import accumulate, chain
from operator import sub
from typing import Any

import numpy as np
import regex

from tokkit._encoding.encoding import Encoding
from tokkit._encoding.offsets import Alignment, Span, align
from tokkit._kernels.encode.encoder import list_of_ids, list_of_spans
from tokkit._model import Model, Unigram
from tokkit._model.names import Names
from tokkit._pretokenize.blocks import Block
from tokkit._pretokenize.fragments import Origins
from tokkit._runtime import limits
from tokkit._runtime.allocation import keep_freed_memory
from tokkit._runtime.arrays import Ids, distinct
from tokkit._runtime.errors import MissingByteError
from tokkit._runtime.forks import cached_property

Text = str | tuple[str, ...]  # a string, or the words that the caller has split it into
Sample = tuple[Text, ...]  # one text, or a pair

# A batch has a fixed cost, which pays from this many characters on.
_BATCH_FROM = 1 << 15
_CALL_COST = 100  # A call of `encode` costs as much as so many characters do.


def samples_of(texts: Any, pairs: Any, in_words: bool) -> tuple[list[Sample], bool]:
    """The samples, and whether the caller gave a batch of them."""
    texts = _listed("texts", texts)
    pairs = None if pairs is None else _listed("text_pair", pairs)
    if isinstance(texts, str) or (in_words and (not texts or isinstance(texts[0], str))):
        given = (texts, pairs) if pairs else (texts,)  # transformers ignores an empty second text
        return [tuple(_text(each, in_words) for each in given)], False
    if pairs is None:
        return [_sample(item, in_words) for item in texts], True
    if isinstance(pairs, str) or len(pairs) != len(texts):
        raise ValueError(f"text_pair must be a list with one text for each of the {len(texts)}")
    both = zip(texts, pairs, strict=True)
    return [(_text(first, in_words), _text(second, in_words)) for first, second in both], True


def _listed(name: str, texts: Any) -> str | list[Any]:
    if isinstance(texts, bytes | Mapping) or not isinstance(texts, Iterable):
        raise TypeError(f"{name} must be a string or a list of strings, not {type(texts).__name__}")
    return texts if isinstance(texts, str) else list(texts)


def _sample(item: Any, in_words: bool) -> Sample:
    """An item of a batch may itself be a pair."""
    is_two = isinstance(item, list | tuple) and len(item) == 2
    if is_two and not (in_words and isinstance(item[0], str)):
        return _text(item[0], in_words), _text(item[1], in_words)
    return (_text(item, in_words),)


def _text(text: Any, in_words: bool) -> Text:
    if not in_words:
        if isinstance(text, str):
            return text
        raise TypeError(
            f"each text must be a string, not {text!r:.60}; for lists of words, "
            "say is_split_into_words=True"
        )
    if isinstance(text, Iterable) and not isinstance(text, str):
        words = tuple(text)
        if all(isinstance(word, str) for word in words):
            return words
    raise TypeError(f"with is_split_into_words, a text must be a list of strings, not {text!r:.60}")


class EncodedTexts:
    """The tokens of a call's texts. Each method gives values for a window of one text's tokens.

    Their offsets and words are worked out on first use, for all the texts at once. Where the caller
    has split a text, those are its words, and offsets count within each.
    """

    def __init__(
        self, encoding: Encoding, texts: list[Text], trimmer: "Trimmer", needs_offsets: bool
    ) -> None:
        self._encoding, self._trimmer = encoding, trimmer
        self._strings: list[Any] = texts
        self._sizes = None  # how many words each text has, if the caller has split them
        if texts and not isinstance(texts[0], str):
            self._strings, self._sizes = list(chain.from_iterable(texts)), list(map(len, texts))
        self._ids: list[int] | Ids
        if needs_offsets and self._strings:
            self._ids, self._edges = self._alignment.ids, self._alignment.bounds.tolist()
        else:
            self._ids, self._edges = _encode(encoding, self._strings)
        self._firsts = self._edges  # where each text's tokens start
        if self._sizes is not None:
            self._firsts = [self._edges[word] for word in accumulate(self._sizes, initial=0)]
        self.lengths = list(map(sub, self._firsts[1:], self._firsts))

    def ids(self, text: int, window: slice, _: object) -> list[int]:
        """No Python object is made for an id of a large batch that truncation drops."""
        ids = self._ids[self._within_all(text, window)]
        return ids if isinstance(ids, list) else list_of_ids(ids)

    def words(self, text: int, window: slice, _: object) -> list[int]:
        if window.start == window.stop:
            return []
        return list_of_ids(self._words[self._within_all(text, window)])

    def offsets(self, text: int, window: slice, _: object) -> list[Span]:
        if window.start == window.stop:
            return []
        (starts, ends), as_first = self._offsets
        window = self._within_all(text, window)
        spans = list_of_spans(starts[window], ends[window])
        spans[0] = as_first[0].item(window.start), as_first[1].item(window.start)
        return spans

    def _within_all(self, text: int, window: slice) -> slice:
        first = self._firsts[text]
        return slice(first + window.start, first + window.stop)

    @cached_property
    def _alignment(self) -> Alignment:
        return align(self._encoding, self._strings)

    @cached_property
    def _words(self) -> Ids:
        if self._sizes is None:
            return self._alignment.words.astype(np.int32)
        sizes = np.array(self._sizes, np.int64)
        numbers = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
        return np.repeat(numbers.astype(np.int32), np.diff(self._edges))

    @cached_property
    def _offsets(self) -> list[tuple[Ids, Ids]]:
        both = self._trimmer.trimmed(self._alignment, self._strings)
        return [(starts.astype(np.int32), ends.astype(np.int32)) for starts, ends in both]


def _encode(encoding: Encoding, strings: list[Any]) -> tuple[list[int] | Ids, list[int]]:
    """All the ids, and where those of each string start and the last ones end."""
    if len(strings) == 1:
        only = encoding.encode(strings[0])
        return only, [0, len(only)]
    if (size := sum(map(len, strings))) + _CALL_COST * len(strings) < _BATCH_FROM:
        each = list(map(encoding.encode, strings))
        return list(chain.from_iterable(each)), list(accumulate(map(len, each), initial=0))
    if size < limits.BLOCK_SIZE // 2:  # One block is not worth starting threads for.
        keep_freed_memory()
        with suppress(MissingByteError):  # The batch's error says where the byte is.
            results = list(encoding.encode_block(Block.of(strings).data))
            if len(results) == 1:
                return results[0][0], [0, *results[0][1].tolist()]
    from tokkit._encoding.batches import encode_batch  # on first use, since it needs the workers
    from tokkit._runtime.resources import Resources

    ids, offsets = encode_batch(encoding, strings, Resources(None))
    return ids, offsets.tolist()


_LEADING = regex.compile(r"[Ġ\p{White_Space}]*")
_TRAILING = regex.compile(r"(?r)[Ġ\p{White_Space}]*")


class Trimmer:
    """Takes the spaces off the ends of tokens' offsets, once for each of `PostProcessor.trims`."""

    def __init__(self, model: Model, names: Names, trims: tuple[bool, ...]) -> None:
        self._names, self._trims = names, trims
        self._taking_space = [t.id for t in model.added_tokens if t.lstrip or t.rstrip]
        # tokenizers names Unigram's unknown token by its normalized text, which isn't kept here.
        self._unnamed = model.alphabet.unknown if isinstance(model.algorithm, Unigram) else None
        # How many spaces each id's name starts and ends with, or -1 until that is first needed.
        self._spaces = np.full((2, model.vocab_size * bool(trims)), -1)

    def trimmed(self, found: Alignment, strings: list[str]) -> list[Origins]:
        """The tokens' starts and ends; and the same if each token were the first of its row."""
        if not self._trims:
            return [(found.starts, found.ends)] * 2
        if self._unnamed is not None and self._unnamed in found.ids:
            raise ValueError(
                "tokkit can't trim the offsets of a Unigram model's unknown token: set "
                "trim_offsets to false in the tokenizer's post_processor"
            )
        for id in distinct(found.ids[self._spaces.min(0)[found.ids] < 0].astype(np.int64)).tolist():
            self._spaces[:, id] = _spaces(self._names.name_of(id) or "")
        leading, trailing = self._spaces[0][found.ids], self._spaces[1][found.ids]
        # Such a token is named by all the text that it took in.
        for at in np.flatnonzero(np.isin(found.ids, self._taking_space)).tolist():
            string = strings[found.bounds.searchsorted(at, "right") - 1]
            leading[at], trailing[at] = _spaces(string[found.starts[at] : found.ends[at]])
        results = []
        for is_first in False, True:
            starts, ends = found.starts, found.ends
            for spares_first in self._trims:
                is_spared = (leading == 1) & (is_first | (starts == 0)) & spares_first
                starts = np.where(is_spared, starts, np.minimum(starts + leading, ends))
                ends = np.where(trailing <= ends, np.maximum(ends - trailing, starts), ends)
            results.append((starts, ends))
        return results


def _spaces(name: str) -> tuple[int, int]:
    leading, trailing = _LEADING.match(name), _TRAILING.match(name)
    assert leading and trailing
    return len(leading[0]), len(trailing[0])
