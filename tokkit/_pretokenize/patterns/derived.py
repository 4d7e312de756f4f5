"""Derives a pattern from the vocabulary, for a model that doesn't split its text into words.

A SentencePiece model takes a whole text as one word, which would leave the cache of words with
nothing to do. But if no token has a letter before a space, say, then a split between any letter
and a space changes no id. So characters are put into a few classes, and the text is split between
any two classes that no token *joins*.
"""

import functools
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

from tokkit._model import BPE, Model, TextPipeline, Unigram
from tokkit._pretokenize.character_sets import ranges
from tokkit._pretokenize.patterns.neighbours import OTHER, NeighbourPattern

_RANGES = {
    " ": ranges("20"),
    "n": ranges("A"),
    "0": ranges("30-39"),
    "a": ranges("41-5A 61-7A"),
    "!": ranges("21-2F 3A-40 5B-60 7B-7E"),
}
# Each class as the inside of a set in a regex.
_CLASSES = {name: each.as_regex() for name, each in _RANGES.items()} | {OTHER: "^ \n!-~"}
_CLASS_OF_BYTE = bytes(
    ord(next((name for name, each in _RANGES.items() if each.holds(chr(byte))), OTHER))
    for byte in range(256)
)
_ALL_PAIRS = frozenset(map("".join, product(_CLASSES, repeat=2)))
_INTO_A_SPACE = frozenset(left + " " for left in _CLASSES)
# What a trainer may always join, and what it joins for a model without tokens, as Llama 2 does.
_LETTERS = frozenset({" a", " x", "aa", "ax", "xa", "xx"})
_USUAL = _LETTERS | {"  ", " !", "!!", "!x", "x!"}
# What a trainer never joins, since whole lines or documents would otherwise be words.
_BETWEEN_WORDS = {pair for pair in _ALL_PAIRS if pair[1] == " " or "n" in pair} - {"  ", "nn"}
_EXACT_STEPS = 1 << 20  # Multiples of one over this add up without any rounding.


def pipeline_for_encoding(model: Model) -> TextPipeline:
    """The model's pipeline, with joins that change no id if it has no pattern."""
    pipeline, alphabet = model.pipeline, model.alphabet
    if pipeline.pattern is not None or alphabet.is_byte_level:
        return pipeline
    match model.algorithm:
        case BPE(merges, ignore_merges=False, scores=pieces) if not alphabet.suffix:
            made = pieces or [joined for _, _, joined in merges]
            joins = _joins(map(model.vocab.__getitem__, made))
        # Rounding makes a choice between nearly equal paths depend on the text before them. With
        # float32 that would be so common that each word is taken on its own instead.
        case Unigram(scores, float32=float32) if float32 or _add_exactly(scores.values()):
            joins = _joins(map(model.vocab.__getitem__, scores)) | (_ALL_PAIRS - _INTO_A_SPACE)
        case _:
            return pipeline
    if not alphabet.byte_ids:  # Unknown characters may fuse, so only a known one can start a word.
        joins |= _ALL_PAIRS - _INTO_A_SPACE if b" " in model.vocab.values() else _ALL_PAIRS
    return pipeline if joins == _ALL_PAIRS else replace(pipeline, joins=joins)


def pipeline_for_retraining(model: Model) -> TextPipeline:
    """The model's pipeline. For pieces without a pattern, it joins what the model's tokens do.

    Tokens learned from its words then keep apart what the model's keep apart, such as digits.
    """
    if model.pipeline.pattern is not None or model.alphabet.is_byte_level:
        return model.pipeline
    reserved = {model.alphabet.unknown, *model.alphabet.byte_ids}
    reserved |= {token.id for token in model.added_tokens}
    joins = _joins(token for id, token in model.vocab.items() if id not in reserved)
    return replace(model.pipeline, joins=(joins - _BETWEEN_WORDS) | _LETTERS if joins else _USUAL)


@functools.lru_cache(maxsize=16)
def pattern_joining(joins: frozenset[str]) -> NeighbourPattern:
    """It starts a word between two characters, unless their classes are in `joins`."""
    runs = {key: f"[{members}]" + "++" * (key * 2 in joins) for key, members in _CLASSES.items()}
    going_on = []
    for left, run in runs.items():
        rights = [key for key in _CLASSES if key != left and left + key in joins]
        if OTHER in rights:  # That class is a complement, so those that can't follow are named.
            others = "".join(members for key, members in _CLASSES.items() if key not in rights)
            going_on.append(f"{run}(?=[^{others}])")
        elif rights:
            going_on.append(f"{run}(?=[{''.join(map(_CLASSES.__getitem__, rights))}])")
    last = "|".join(runs.values())
    text = f"(?:{'|'.join(going_on)})*(?:{last})" if going_on else last
    return NeighbourPattern(text=text, classes=tuple(_RANGES.items()), joins=joins)


def _joins(tokens: Iterable[bytes]) -> frozenset[str]:
    classes = b"|".join(token.translate(_CLASS_OF_BYTE) for token in tokens).decode()
    return frozenset(pair for pair in _ALL_PAIRS if pair in classes)


def _add_exactly(scores: Iterable[float]) -> bool:
    return all((score * _EXACT_STEPS).is_integer() for score in scores)
