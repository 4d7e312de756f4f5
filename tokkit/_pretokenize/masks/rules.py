r"""Computes the word starts of the built-in patterns from masks, without running a regex.

A mask is a set of places in a text. Each rule here is written with operators, so it runs on the
numpy masks of a block (block_classes.py) and on the integers of a string (string_classes.py).

`mask << c.step` gives the places after those of the mask, and `mask >> c.step` those before. So
`letter & ~(letter << c.step)` reads "a letter that doesn't come after a letter". Shifts bind more
tightly than `&`. Where `b` is part of `a`, the rules write `a ^ b` for `a & ~b`, which saves an
operation. GPT-2's pattern splits a text like this:

    text                            Hi,  you 42!
    letter                          11...111....
    digit                           .........11.
    whitespace                      ...11...1...
    the class changes               1.11.1..11.1
    last whitespace before a word   ....1...1...    A word starts here too,
    the place after such a space    .....1...1..    and so none starts here.
    word starts                     1.111...1..1    `Hi` `,` ` ` ` you` ` 42` `!`

Each public function takes a text's classes, `c`, and returns the starts of its pattern's matches
(see patterns/named.py). Its bits mean nothing at the text's start, at its end, in a gap and just
after one. Punctuation here means every character that is not a letter, a digit or whitespace, and a
blank is any whitespace but a newline.
"""

from typing import Protocol

from tokkit._pretokenize.masks.bits import M, odd_ones, spread, spread_back

_MAX_PASSES = 4  # of `_o200k_punctuation_and_tails`, before it leaves the text to `regex`


class Classes(Protocol[M]):
    """What a rule may ask about a text. The classes that few rules need are methods.

    A string has a place for each character. A block has one for each byte, and all the bytes of a
    character have its class. A gap has no class, and neither has what lies beyond the text.
    """

    step: int  # how many bits lie between one place and the next
    letter: M
    digit: M
    whitespace: M
    space: M
    solid: M  # what `\S` matches

    def newlines(self) -> M:
        """Line feeds and carriage returns."""

    def slashes(self) -> M: ...

    def marks(self) -> M:
        """Combining marks, such as the accent U+0301."""

    def uppercase(self) -> M: ...

    def lowercase(self) -> M: ...

    def contractions(self, allowed: M, any_case: bool) -> tuple[M, M]:
        """The starts and ends of 's 'd 'm 't 'll 've 're, where the apostrophe is in `allowed`."""

    def groups(self, runs: M, size: int) -> M:
        """The starts of the groups of `size` characters that each run has, from the left."""

    def whole(self, first_places: M) -> M:
        """All the places of the characters that start at `first_places`."""

    def first_of(self, last_places: M) -> M:
        """The first places of the characters that end at `last_places`."""


class Rule(Protocol):
    """One of the functions below. It returns None for a text that `regex` must split."""

    def __call__(self, c: Classes[M], /) -> M | None: ...


def gpt2(c: Classes[M], lone_digits: bool = False) -> M:
    """A word is a run of letters, of digits, of punctuation or of whitespace.

    With `lone_digits`, each digit is a word, and the text before it is split as if it ended there:
    `a  12` gives `a`, `  `, `1`, `2`.
    """
    # A word starts where the class changes. Two masks are enough to tell the four classes apart.
    step, letter_or_digit, letter_or_punctuation = c.step, c.letter | c.digit, c.solid ^ c.digit
    starts = letter_or_digit ^ (letter_or_digit << step)
    starts |= letter_or_punctuation ^ (letter_or_punctuation << step)

    # The last whitespace before a word leaves its run. A space joins that word, and any other
    # whitespace stands alone: `a  b` gives `a`, ` `, ` b`, and `a \nb` gives `a`, ` `, `\n`, `b`.
    last_whitespace = c.whitespace & (letter_or_punctuation if lone_digits else c.solid) >> step
    starts ^= (last_whitespace & c.space) << step
    starts |= c.first_of(last_whitespace)
    if lone_digits:
        starts |= c.groups(c.digit, 1)

    # A contraction is a word if its apostrophe starts one: `it'sa` gives `it`, `'s`, `a`.
    apostrophes, ends = c.contractions(starts, False)
    return (starts ^ (apostrophes << step)) | ends if apostrophes else starts


def cl100k(
    c: Classes[M], digits: int = 3, whole_at_end: bool = False, marks_are_letters: bool = False
) -> M:
    r"""This splits for cl100k and for its relatives: llama3, nanochat, qwen2 and qwen35.

    `digits` is the most digits that a word may have: `12345` gives `123`, `45`. With
    `whole_at_end`, the whitespace that ends a document is one word even if it has a newline:
    `a\n ` gives `a`, `\n `.
    """
    letter = c.letter | c.marks() if marks_are_letters else c.letter
    punctuation = c.solid ^ letter ^ c.digit
    blank = c.whitespace ^ newline if (newline := c.newlines()) else c.whitespace
    starts = _letter_and_punctuation_starts(c, letter, punctuation, blank)
    starts |= _whitespace_starts(c, blank, newline, punctuation, whole_at_end)
    if c.digit:
        starts |= c.groups(c.digit, digits)

    # A contraction is a word if its apostrophe starts one: `IT'SA` gives `IT`, `'S`, `A`.
    _, ends = c.contractions(starts, True)
    return starts | ends if ends else starts


def o200k(c: Classes[M], digits: int = 3, contractions: bool = True) -> M | None:
    """This is like cl100k, but capitals start words and a contraction joins the word before it.

    Tekken's pattern is this one with single digits and without `contractions`.
    """
    newline, marks = c.newlines(), c.marks()
    settled = _o200k_punctuation_and_tails(c, marks, newline)
    if settled is None:
        return None
    all_punctuation, punctuation = settled
    letter = c.letter | (marks & ~punctuation) if marks else c.letter
    blank = c.whitespace ^ newline

    # A contraction is taken out of both classes. No word then starts inside it, and one starts
    # right after it: `it'sa` gives `it's`, `a`.
    if contractions and (joined := _o200k_contractions(c, letter)):
        letter, punctuation = letter & ~joined, punctuation & ~joined
    starts = (
        _o200k_capital_starts(c, letter)
        | _letter_and_punctuation_starts(c, letter, punctuation, blank)
        | _whitespace_starts(c, blank, newline, all_punctuation, False)
    )
    return starts | c.groups(c.digit, digits) if c.digit else starts


def code(c: Classes[M]) -> M:
    """A word is a run of letters, digits and combining marks, with all that comes before it.

    For example, `f(x1, y` gives `f`, `(x1`, `, y`.
    """
    name = c.letter | c.digit | c.marks()
    return name << c.step & ~name


def superword(c: Classes[M]) -> M:
    r"""A word is up to four runs of non-whitespace that single spaces join.

    It includes the whitespace before it: `a b c d e\nf` gives `a b c d`, ` e`, `\nf`.
    """
    run_ends = c.whitespace & c.solid << c.step
    single_spaces = run_ends & c.space & c.solid >> c.step
    # All other whitespace divides the text into phrases. Every fourth space of a phrase starts a
    # word too.
    phrases = c.solid | single_spaces
    every_second = single_spaces ^ odd_ones(single_spaces, phrases, c.step)
    every_fourth = every_second ^ odd_ones(every_second, phrases, c.step)
    return (run_ends ^ single_spaces) | every_fourth


def _letter_and_punctuation_starts(c: Classes[M], letter: M, punctuation: M, blank: M) -> M:
    """Find the letters and the punctuation that start words.

    A word of punctuation may start with one space: ` ...`. A word of letters may start with one
    punctuation mark, or with one blank: `.com`, ` the`. A punctuation mark that is already in a
    word stays there: `a .com` gives `a`, ` .`, `com`.
    """
    step = c.step
    punctuation_starts = punctuation ^ (punctuation & (punctuation | c.space) << step)
    joins_a_letter = letter | blank | c.whole(punctuation_starts)
    return punctuation_starts | (letter ^ (letter & joins_a_letter << step))


def _whitespace_starts(
    c: Classes[M], blank: M, newline: M, punctuation: M, whole_at_end: bool
) -> M:
    r"""A run of whitespace is split after its last newline, and again before a word that follows.

    The second split gives the run's last character to that word, or leaves it alone if it can't
    join: `a \n   b` gives `a`, ` \n`, `  `, ` b`. A word of punctuation keeps the newlines after
    it as its tail, and the run starts after those: `.\n\n b` gives `.\n\n`, ` b`.
    """
    step = c.step
    starts = (blank ^ (blank & blank << step)) | c.first_of(blank & c.solid >> step)
    if not newline:
        return starts
    starts |= newline & (c.solid ^ punctuation) << step

    # So far, each run of blanks starts a word. That is wrong for one between two newlines, unless
    # the first is in a tail: `a\n \n` gives `a`, `\n \n`, but `.\n \n` gives `.\n`, ` \n`.
    last_blanks = blank & newline >> step
    if whole_at_end:
        last_blanks |= blank & ~((c.whitespace | c.solid) >> step)
    if last_blanks and (between := spread_back(last_blanks, blank, step) & newline << step):
        tails = spread(newline & punctuation << step, newline, step)
        starts ^= between & ~(tails << step)
    return starts


def _o200k_punctuation_and_tails(c: Classes[M], marks: M, newline: M) -> tuple[M, M] | None:
    r"""Find all of o200k's punctuation and the part outside tails, or None after too many passes.

    A tail is a newline after punctuation, with the newlines and slashes that follow: `;\n//`.

    A combining mark counts as a letter, unless it is in a run of punctuation that follows a space
    or starts with two punctuation marks. Where such runs start depends on where tails end, and
    tails depend on which combining marks are punctuation. So the two are computed in turn, until
    nothing changes.
    """
    step = c.step
    punctuation = plain = c.solid ^ c.letter ^ c.digit ^ marks  # `plain` has no combining marks
    newline_or_slash = newline | c.slashes() if newline else newline
    for _ in range(_MAX_PASSES):
        tails = spread(punctuation << step & newline, newline_or_slash, step)
        outside_tails = plain & ~tails
        if not marks:
            return plain, outside_tails
        takes_marks = c.groups(outside_tails, 1) & (outside_tails | c.space) << step
        with_marks = plain | spread(takes_marks, outside_tails | marks, step)
        if with_marks == punctuation:
            return punctuation, punctuation & ~tails
        punctuation = with_marks
    return None


def _o200k_contractions(c: Classes[M], letter: M) -> M:
    """Find all the places of the contractions that join the word before them.

    A word takes only one contraction. So in a chain, every second one starts a word of its own:
    `a's's's` gives `a's`, `'s's`.
    """
    apostrophes, ends = c.contractions(letter << c.step, True)
    if not apostrophes:
        return apostrophes
    endings = letter & ~ends
    if chained := apostrophes & ends:
        chains = (spread(apostrophes, endings, c.step) ^ apostrophes) | chained
        apostrophes = odd_ones(apostrophes, chains, c.step)
    return spread(apostrophes, endings, c.step)


def _o200k_capital_starts(c: Classes[M], letter: M) -> M:
    """Find the capitals that start a word inside a run of letters."""
    step, upper = c.step, c.uppercase() & letter
    other = letter ^ upper
    starts = upper & other << step
    if not starts:
        return starts
    # A capital starts a word after a lowercase letter: `toHTML` gives `to`, `HTML`.
    lower = c.lowercase() & letter
    if after_caseless := starts & ~(lower << step):
        # It does so even with caseless letters between them: `a中Bc` gives `a中`, `Bc`.
        starts &= spread(lower, other ^ lower, step) << step
        # After a caseless letter, capitals also start a word if they end the run of letters:
        # `中AB` gives `中`, `AB`, but `中ABc` is one word.
        starts |= after_caseless & spread_back(upper & ~(letter >> step), upper, step)
    return starts
