"""Sorts a call's input into samples, and encodes their texts."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from tokkit._encoding.alignment import Alignment, aligned
from tokkit._encoding.encoding import Encoding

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
