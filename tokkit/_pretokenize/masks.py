"""The word starts of the named patterns, computed with bit masks.

Each function gives exactly the starts of its pattern's matches (see patterns.py), and of each gap.
"""

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.bits import (
    Bits,
    after,
    before,
    from_positions,
    include,
    positions,
    remove,
    spread,
)
from tokkit._pretokenize.classes import Classes
from tokkit._runtime.arrays import Indices

_MAX_PASSES = 4


def gpt2(c: Classes, *, lone_digits: bool = False) -> Bits:
    """With `lone_digits`, each digit is cut out first, and the rest doesn't see it."""
    solid = c.solid & ~c.digit if lone_digits else c.solid
    # Two masks tell apart the four classes whose runs are words.
    high, low = c.letter | c.digit, c.solid ^ c.digit
    starts: Bits = (high ^ after(high)) | (low ^ after(low)) | after(c.gap)
    # The last whitespace before a word stands alone or, if it is a space, leads that word.
    last = c.whitespace & before(solid)
    starts = (starts | c.first_of(last)) & ~after(last & c.space)
    if lone_digits:
        starts |= c.digit & ~c.continuation

    apostrophes, ends = _contractions(c, starts, any_case=False)
    remove(starts, apostrophes + 1)
    include(starts, ends)
    return starts & ~c.gap | c.gap_start


def cl100k(c: Classes, *, digits: int = 3, whole_at_end: bool = False) -> Bits:
    """Also its relatives. With `whole_at_end`, whitespace that ends the text is one word."""
    newline = c.equal(ord("\n")) | c.equal(ord("\r"))
    punctuation = c.solid & ~(c.letter | c.digit)
    tail = spread(after(punctuation) & newline, newline)
    starts = (
        _letter_and_punctuation_starts(c, c.letter, punctuation, newline)
        | _number_starts(c, digits)
        | _whitespace_starts(c, c.whitespace & ~tail, newline, whole_at_end)
    )
    _, ends = _contractions(c, starts, any_case=True)
    include(starts, ends)
    return starts & ~c.gap | c.gap_start


def o200k(c: Classes) -> Bits | None:
    """None if marks and tails depend on each other too deeply; `regex` must decide then."""
    newline = c.equal(ord("\n")) | c.equal(ord("\r"))
    marks = c.marks()
    found = _punctuation_and_tail(c, marks, newline)
    if found is None:
        return None
    punctuation, tail = found
    letter = c.letter | marks & ~punctuation

    # A contraction ends the word before it. So in a chain (a's's's), every other one is a word.
    apostrophes, ends = _contractions(c, after(letter), any_case=True)
    chained = np.zeros(len(ends), np.bool_)
    chained[1:] = apostrophes[1:] == ends[:-1]
    joins = _place_in_run(chained) % 2 == 0
    inside = from_positions(apostrophes[joins], letter)
    inside = spread(inside, letter & ~from_positions(ends[joins], letter))
    letter, punctuation = letter & ~inside, punctuation & ~inside

    # A capital starts a word after lowercase, looking through caseless letters. And the capitals
    # that end a run of letters are a word of their own after a caseless letter.
    upper = c.between(ord("A"), ord("Z")) & letter
    lower = c.between(ord("a"), ord("z")) & letter & ~c.caseless()
    case_starts = upper & after(spread(lower, letter & ~upper))
    after_caseless = upper & after(letter & ~(upper | lower))
    if after_caseless.any():
        case_starts |= after_caseless & spread(upper & ~before(letter), upper, backward=True)

    return (
        _letter_and_punctuation_starts(c, letter, punctuation, newline)
        | case_starts
        | _number_starts(c, 3)
        | _whitespace_starts(c, c.whitespace & ~tail, newline, whole_at_end=False)
        | c.gap_start
    )


def code(c: Classes) -> Bits:
    name = c.letter | c.digit | c.marks()
    return (after(name) & ~name | after(c.gap)) & ~c.gap | c.gap_start


def superword(c: Classes) -> Bits:
    chunk_ends = c.whitespace & after(c.solid)
    spaces = chunk_ends & c.space & before(c.solid)  # a phrase runs on over three of these
    starts: Bits = (chunk_ends & ~spaces | after(c.gap)) & ~c.gap | c.gap_start
    places = positions(spaces)
    phrase = positions(starts).searchsorted(places)
    runs_on = np.diff(phrase, prepend=-1) == 0
    return starts | from_positions(places[_place_in_run(runs_on) % 4 == 3], starts)


def _punctuation_and_tail(c: Classes, marks: Bits, newline: Bits) -> tuple[Bits, Bits] | None:
    """o200k's runs of punctuation, and the newlines and slashes that each swallows after it.

    A mark is a letter, unless it is in a run that follows a space or starts with two signs.
    That depends on where tails end, and tails on which marks are punctuation.
    """
    signs = c.solid & ~(c.letter | c.digit | marks)
    tail_path = newline | c.equal(ord("/"))
    punctuation: Bits = signs
    for _ in range(_MAX_PASSES):
        tail = spread(after(punctuation) & newline, tail_path)
        free = signs & ~tail
        if not marks.any():
            return free, tail
        in_run = free & ~c.continuation & after(free | c.space)
        settled = signs | spread(in_run, free | marks)
        if np.array_equal(settled, punctuation):
            return punctuation & ~tail, tail
        punctuation = settled
    return None


def _letter_and_punctuation_starts(
    c: Classes, letter: Bits, punctuation: Bits, newline: Bits
) -> Bits:
    """A space leads punctuation. Letters are led by one sign, or by whitespace but a newline."""
    first_sign = punctuation & ~after(punctuation | c.space)
    return first_sign | letter & ~after(letter | c.whitespace & ~newline | c.whole(first_sign))


def _number_starts(c: Classes, digits: int) -> Bits:
    """Every `digits`-th character of each run of digits."""
    if digits == 1:
        return c.digit & ~c.continuation
    following = after(c.digit)
    starts: Bits = spread(c.digit & ~following, c.digit & following & after(following), stride=3)
    wide = c.digit & c.continuation
    if wide.any():  # where bytes are not characters, count the characters one by one
        wide = spread(spread(wide, c.digit), c.digit, backward=True)
        places = positions(wide & ~c.continuation)
        continues = np.isin(places, positions(wide & following))
        starts &= ~wide
        starts |= from_positions(places[_place_in_run(continues) % 3 == 0], starts)
    return starts


def _whitespace_starts(c: Classes, white: Bits, newline: Bits, whole_at_end: bool) -> Bits:
    """A run splits after its last newline, and before its last character if a word follows."""
    rest: Bits = white & ~spread(white & newline, white, backward=True)
    after_newline: Bits = rest & after(white & newline)
    if whole_at_end:
        after_newline &= ~spread(rest & before(c.gap), rest, backward=True)
    return white & ~after(white) | after_newline | c.first_of(rest & before(c.solid))


def _contractions(c: Classes, allowed: Bits, any_case: bool) -> tuple[Indices, Indices]:
    """The starts and ends of 's 'd 'm 't 'll 've 're, where the apostrophe is in `allowed`."""
    at = positions(c.equal(ord("'")) & allowed)
    first, second = c.text.take(at + 1, mode="clip"), c.text.take(at + 2, mode="clip")
    lengths = (_ANY_CASE if any_case else _LOWER_CASE)[first, second]
    found = (lengths > 0) & (at + lengths <= len(c.text))
    return at[found], at[found] + lengths[found]


def _place_in_run(continues: NDArray[np.bool_]) -> Indices:
    """0, 1, 2, ... along each run, given which items continue the run before them."""
    index = np.arange(len(continues))
    return index - np.maximum.accumulate(np.where(continues, 0, index))


# A contraction's length, by the two bytes after the apostrophe.
_LOWER_CASE = np.zeros((256, 256), np.uint8)
_LOWER_CASE[list(b"sdmt"), :] = 2
_LOWER_CASE[list(b"lvr"), list(b"lee")] = 3
_TO_LOWER = list(bytes(range(256)).lower())
_ANY_CASE = _LOWER_CASE[np.ix_(_TO_LOWER, _TO_LOWER)]
_ANY_CASE[0xC5, 0xBF] = 3  # the long s, U+017F, is an s too
