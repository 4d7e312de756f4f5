r"""Computes the word starts of the named patterns from masks, without running a regex.

A mask has one bit for each byte of a block (see bits.py). `after(mask)` moves it one byte to the
right, so `letter & ~after(letter)` reads "a letter that doesn't come after a letter". GPT-2's
pattern splits a text like this:

    text                            Hi,  you 42!
    letter                          11...111....
    digit                           .........11.
    whitespace                      ...11...1...
    the class changes               1.11.1..11.1
    last whitespace before a word   ....1...1...    A word starts here too,
    the byte after such a space     .....1...1..    and so none starts here.
    word starts                     1.111...1..1    `Hi` `,` ` ` ` you` ` 42` `!`

Each public function takes a block's classes, `c`. It returns exactly the starts of its pattern's
matches (see patterns.py) and of the gaps, except that the bit of the block's first byte may be
clear. Punctuation here means every character that is not a letter, a digit or whitespace.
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

_MAX_PASSES = 4  # of `_o200k_punctuation_and_tails`, before it leaves the block to `regex`


def gpt2(c: Classes, *, lone_digits: bool = False) -> Bits:
    """A word is a run of letters, of digits, of punctuation or of whitespace.

    With `lone_digits`, each digit is a word, and the text before it is split as if it ended there:
    `a  12` gives `a`, `  `, `1`, `2`.
    """
    # A word starts where the class changes. Two masks are enough to tell the four classes apart.
    letter_or_digit, letter_or_punctuation = c.letter | c.digit, c.solid ^ c.digit
    starts: Bits = _changes(letter_or_digit) | _changes(letter_or_punctuation) | after(c.gap)

    # The last whitespace before a word leaves its run. A space joins that word, and any other
    # whitespace stands alone: `a  b` gives `a`, ` `, ` b`, and `a \nb` gives `a`, ` `, `\n`, `b`.
    solid = c.solid & ~c.digit if lone_digits else c.solid
    last_whitespace = c.whitespace & before(solid)
    starts = (starts | c.first_of(last_whitespace)) & ~after(last_whitespace & c.space)
    if lone_digits:
        starts |= c.digit & ~c.continuation

    # A contraction is a word if its apostrophe starts one: `it'sa` gives `it`, `'s`, `a`.
    apostrophes, ends = _contractions(c, starts, any_case=False)
    remove(starts, apostrophes + 1)
    include(starts, ends)
    return _with_gap_starts(c, starts)


def cl100k(c: Classes, *, digits: int = 3, whole_at_end: bool = False) -> Bits:
    r"""This splits for cl100k and for its relatives, llama3 and qwen2.

    `digits` is the most digits that a word may have, either 1 or 3. With `whole_at_end`, the
    whitespace that ends a document is one word even if it has a newline: `a\n ` gives `a`, `\n `.
    """
    newline = _newlines(c)
    punctuation = c.solid & ~(c.letter | c.digit)
    # A word of punctuation keeps the newlines after it as its tail: `.\n\n`.
    tails = spread(after(punctuation) & newline, newline)
    starts = (
        _letter_and_punctuation_starts(c, c.letter, punctuation, newline)
        | _number_starts(c, digits)
        | _whitespace_starts(c, c.whitespace & ~tails, newline, whole_at_end)
    )
    # A contraction is a word if its apostrophe starts one: `IT'SA` gives `IT`, `'S`, `A`.
    _, ends = _contractions(c, starts, any_case=True)
    include(starts, ends)
    return _with_gap_starts(c, starts)


def o200k(c: Classes) -> Bits | None:
    """This is like cl100k, but capitals start words and a contraction joins the word before it.

    The result is None for the rare block that masks can't settle. `regex` must split that block.
    """
    newline = _newlines(c)
    marks = c.marks()
    settled = _o200k_punctuation_and_tails(c, marks, newline)
    if settled is None:
        return None
    punctuation, tails = settled
    letter = c.letter | (marks & ~punctuation)

    # A contraction is taken out of both classes. No word then starts inside it, and one starts
    # right after it: `it'sa` gives `it's`, `a`.
    contractions = _o200k_contractions(c, letter)
    letter, punctuation = letter & ~contractions, punctuation & ~contractions
    return (
        _o200k_capital_starts(c, letter)
        | _letter_and_punctuation_starts(c, letter, punctuation, newline)
        | _number_starts(c, 3)
        | _whitespace_starts(c, c.whitespace & ~tails, newline, whole_at_end=False)
        | c.gap_start
    )


def code(c: Classes) -> Bits:
    """A word is a run of letters, digits and combining marks, with all that comes before it.

    For example, `f(x1, y` gives `f`, `(x1`, `, y`.
    """
    name = c.letter | c.digit | c.marks()
    return _with_gap_starts(c, (after(name) & ~name) | after(c.gap))


def superword(c: Classes) -> Bits:
    r"""A word is up to four runs of non-whitespace that single spaces join.

    It includes the whitespace before it: `a b c d e\nf` gives `a b c d`, ` e`, `\nf`.
    """
    run_ends = c.whitespace & after(c.solid)
    single_spaces = run_ends & c.space & before(c.solid)
    starts = _with_gap_starts(c, (run_ends & ~single_spaces) | after(c.gap))

    # Those starts divide the text into phrases. Every fourth space of a phrase starts a word too.
    spaces = positions(single_spaces)
    phrase_numbers = positions(starts).searchsorted(spaces)
    in_same_phrase = np.diff(phrase_numbers, prepend=-1) == 0
    return starts | from_positions(spaces[_place_in_run(in_same_phrase) % 4 == 3], starts)


def _letter_and_punctuation_starts(
    c: Classes, letter: Bits, punctuation: Bits, newline: Bits
) -> Bits:
    """Find the letters and the punctuation that start words.

    A word of punctuation may start with one space: ` ...`. A word of letters may start with one
    punctuation mark, or with one whitespace character other than a newline: `.com`, ` the`. A
    punctuation mark that is already in a word stays there: `a .com` gives `a`, ` .`, `com`.
    """
    punctuation_starts = punctuation & ~after(punctuation | c.space)
    joins_a_letter = letter | (c.whitespace & ~newline) | c.whole(punctuation_starts)
    return punctuation_starts | (letter & ~after(joins_a_letter))


def _number_starts(c: Classes, digits: int) -> Bits:
    """A run of digits is split from the left into words of 1 or 3: `12345` gives `123`, `45`."""
    if digits == 1:
        return c.digit & ~c.continuation
    after_digit = after(c.digit)
    third_or_later = c.digit & after_digit & after(after_digit)
    starts: Bits = spread(c.digit & ~after_digit, third_or_later, stride=3)

    # Steps of three bytes are wrong in a run that has a non-ASCII digit, such as `12٣4`. In those
    # runs, the characters are counted one by one.
    non_ascii = c.digit & c.continuation
    if non_ascii.any():
        runs = spread(spread(non_ascii, c.digit), c.digit, backward=True)
        characters = positions(runs & ~c.continuation)
        continues = np.isin(characters, positions(runs & after_digit))
        starts &= ~runs
        starts |= from_positions(characters[_place_in_run(continues) % 3 == 0], starts)
    return starts


def _whitespace_starts(c: Classes, whitespace: Bits, newline: Bits, whole_at_end: bool) -> Bits:
    r"""A run of whitespace is split after its last newline, and again before a word that follows.

    The second split gives the run's last character to that word, or leaves it alone if it can't
    join: `a \n   b` gives `a`, ` \n`, `  `, ` b`.
    """
    # The indent is what follows a run's last newline, or the whole run if it has none.
    indent: Bits = whitespace & ~spread(whitespace & newline, whitespace, backward=True)
    after_newline: Bits = indent & after(whitespace & newline)
    if whole_at_end:
        after_newline &= ~spread(indent & before(c.gap), indent, backward=True)
    return (whitespace & ~after(whitespace)) | after_newline | c.first_of(indent & before(c.solid))


def _o200k_punctuation_and_tails(
    c: Classes, marks: Bits, newline: Bits
) -> tuple[Bits, Bits] | None:
    r"""Find o200k's runs of punctuation and their tails, or None if that takes too many passes.

    A tail is a newline after punctuation, with the newlines and slashes that follow: `;\n//`.

    A combining mark counts as a letter, unless it is in a run of punctuation that follows a space
    or starts with two punctuation marks. Where such runs start depends on where tails end, and
    tails depend on which combining marks are punctuation. So the two are computed in turn, until
    nothing changes.
    """
    plain = c.solid & ~(c.letter | c.digit | marks)  # punctuation other than combining marks
    newline_or_slash = newline | c.equal(ord("/"))
    punctuation: Bits = plain
    for _ in range(_MAX_PASSES):
        tails = spread(after(punctuation) & newline, newline_or_slash)
        outside_tails = plain & ~tails
        if not marks.any():
            return outside_tails, tails
        takes_marks = outside_tails & ~c.continuation & after(outside_tails | c.space)
        with_marks = plain | spread(takes_marks, outside_tails | marks)
        if np.array_equal(with_marks, punctuation):
            return punctuation & ~tails, tails
        punctuation = with_marks
    return None


def _o200k_contractions(c: Classes, letter: Bits) -> Bits:
    """Find all the bytes of the contractions that join the word before them.

    A word takes only one contraction. So in a chain, every second one starts a word of its own:
    `a's's's` gives `a's`, `'s's`.
    """
    apostrophes, ends = _contractions(c, after(letter), any_case=True)
    is_chained = np.zeros(len(ends), np.bool_)
    is_chained[1:] = apostrophes[1:] == ends[:-1]
    joins = _place_in_run(is_chained) % 2 == 0
    first_bytes = from_positions(apostrophes[joins], letter)
    return spread(first_bytes, letter & ~from_positions(ends[joins], letter))


def _o200k_capital_starts(c: Classes, letter: Bits) -> Bits:
    """Find the capitals that start a word inside a run of letters."""
    upper = c.between(ord("A"), ord("Z")) & letter
    lower = c.between(ord("a"), ord("z")) & letter & ~c.caseless()
    # A capital starts a word after a lowercase letter, even with caseless letters between them:
    # `toHTML` gives `to`, `HTML`, and `a中Bc` gives `a中`, `Bc`.
    starts: Bits = upper & after(spread(lower, letter & ~upper))
    # After a caseless letter, capitals also start a word if they end the run of letters:
    # `中AB` gives `中`, `AB`, but `中ABc` is one word.
    after_caseless = upper & after(letter & ~(upper | lower))
    if after_caseless.any():
        starts |= after_caseless & spread(upper & ~before(letter), upper, backward=True)
    return starts


def _contraction_lengths() -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Tables of a contraction's length, or 0, by the two bytes after its apostrophe."""
    lowercase = np.zeros((256, 256), np.uint8)
    lowercase[list(b"sdmt"), :] = 2
    for first, second in b"ll", b"ve", b"re":
        lowercase[first, second] = 3
    lowered = list(bytes(range(256)).lower())
    any_case = lowercase[np.ix_(lowered, lowered)]
    any_case[0xC5, 0xBF] = 3  # With case ignored, the long s (ſ, two bytes) is an s too.
    return lowercase, any_case


_LOWERCASE_LENGTHS, _ANY_CASE_LENGTHS = _contraction_lengths()


def _contractions(c: Classes, allowed: Bits, any_case: bool) -> tuple[Indices, Indices]:
    """Find the starts and ends of 's 'd 'm 't 'll 've 're, where the apostrophe is in `allowed`."""
    at = positions(c.equal(ord("'")) & allowed)
    first, second = c.text.take(at + 1, mode="clip"), c.text.take(at + 2, mode="clip")
    lengths = (_ANY_CASE_LENGTHS if any_case else _LOWERCASE_LENGTHS)[first, second]
    found = (lengths > 0) & (at + lengths <= len(c.text))
    return at[found], at[found] + lengths[found]


def _newlines(c: Classes) -> Bits:
    return c.equal(ord("\n")) | c.equal(ord("\r"))


def _changes(mask: Bits) -> Bits:
    """The bytes whose bit differs from that of the byte before."""
    return mask ^ after(mask)


def _with_gap_starts(c: Classes, starts: Bits) -> Bits:
    """Each gap gets a start at its first byte, and nowhere else."""
    return (starts & ~c.gap) | c.gap_start


def _place_in_run(continues: NDArray[np.bool_]) -> Indices:
    """Number the items of each run from 0, given which items continue the run before them.

    For example, [False, True, True, False, True] gives [0, 1, 2, 0, 1].
    """
    index = np.arange(len(continues))
    return index - np.maximum.accumulate(np.where(continues, 0, index))
