"""Sorts a call's input into samples, encodes their texts, and finds the tokens' offsets."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import regex

from tokkit._encoding.encoding import Encoding
from tokkit._encoding.offsets import Alignment, aligned
from tokkit._model import Model
from tokkit._model.names import Names

Text = str | tuple[str, ...]  # a string, or the words that the caller has split it into
Sample = tuple[Text, ...]  # one text, or a pair

# A batch has a fixed cost, which pays from this many characters on.
_BATCH_FROM = 1 << 15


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


def encode_all(encoding: Encoding, texts: list[Text]) -> list[Sequence[int]]:
    strings = [text for text in texts if isinstance(text, str)]
    if len(strings) < len(texts):
        return [[id for word in words for id in encoding.encode(word)] for words in texts]
    if sum(map(len, strings)) < _BATCH_FROM:
        return list(map(encoding.encode, strings))
    from tokkit._encoding.batches import encode_batch  # on first use, since it needs the workers
    from tokkit._runtime.resources import Resources

    ids, offsets = encode_batch(encoding, strings, Resources(None))
    view = ids.data  # No Python object is made for an id that truncation drops.
    return [view[start:end] for start, end in pairwise(offsets.tolist())]


def align(encoding: Encoding, text: Text) -> Alignment:
    """Where the caller has split the text, those are its words, and offsets count within each."""
    if isinstance(text, str):
        return aligned(encoding, text)
    whole = Alignment([], [], [])
    for number, word in enumerate(text):
        ids, offsets, _ = aligned(encoding, word)
        whole.ids.extend(ids)
        whole.offsets.extend(offsets)
        whole.words.extend([number] * len(ids))
    return whole


Offsets = list[tuple[int, int]]

_LEADING = regex.compile(r"[Ġ\p{White_Space}]*")
_TRAILING = regex.compile(r"(?r)[Ġ\p{White_Space}]*")


class Trimmer:
    """Takes the spaces off the ends of tokens' offsets, once for each of `PostProcessor.trims`."""

    def __init__(self, model: Model, names: Names, trims: tuple[bool, ...]) -> None:
        self._names = names
        self._trims = trims
        self._taking_space = {t.id for t in model.added_tokens if t.lstrip or t.rstrip}
        self._spaces: dict[int, tuple[int, int]] = {}

    def offsets(self, text: Text, alignment: Alignment, window: slice) -> Offsets:
        """The offsets of the tokens in `window`."""
        offsets = alignment.offsets[window]
        if not self._trims:
            return offsets
        spaces = []
        tokens = zip(alignment.ids[window], offsets, alignment.words[window], strict=True)
        for id, (start, end), word in tokens:
            if id in self._taking_space:  # Such a token is named by all the text that it took in.
                spaces.append(_spaces((text if isinstance(text, str) else text[word])[start:end]))
                continue
            if id not in self._spaces:
                self._spaces[id] = _spaces(self._names.name_of(id) or "")
            spaces.append(self._spaces[id])
        for spares_first in self._trims:
            _trim(offsets, spaces, spares_first)
        return offsets


def _spaces(name: str) -> tuple[int, int]:
    leading, trailing = _LEADING.match(name), _TRAILING.match(name)
    assert leading and trailing
    return len(leading[0]), len(trailing[0])


def _trim(offsets: Offsets, spaces: list[tuple[int, int]], spares_first: bool) -> None:
    for index, (leading, trailing) in enumerate(spaces):
        if leading or trailing:
            start, end = offsets[index]
            if not (spares_first and leading == 1 and (index == 0 or start == 0)):
                start = min(start + leading, end)
            offsets[index] = start, max(end - trailing, start) if trailing <= end else end
