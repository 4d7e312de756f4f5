"""Splits a short ASCII line in a few calls, for patterns that look only one character each way.

Each character is replaced by the number of its class, from 1 to 5. Beyond the line, the class is 0.
A character and its two neighbours then form a number of three digits in base 6, and a table says
whether a word starts at such a character. With GPT-2's pattern:

    line            a    b    !
    class           1    1    3
    with neighbours 011  113  130  300
    table           0    0    1    1      `ab` ends at 2, and `!` at 3.
"""

import re
from collections.abc import Callable
from itertools import accumulate, product

_CLASS_EXAMPLES = ["", "a", "0", "!", " ", "\n"]  # A class's number is its place in this list.
# Read the classes as one integer, with a byte for each. Multiplying it by these weights adds to
# each byte 6 times the byte before it, and 36 times the one before that. No sum reaches 256.
_WEIGHTS = 1 + (6 << 8) + (36 << 16)


def line_splitter(on_ascii: re.Pattern[str]) -> Callable[[bytes], bytes]:
    """Return a function that finds the word starts of a line without apostrophes.

    Its result has a byte for each character and one more. A byte is non-zero where a word starts
    after another, and at the end of the line.
    """
    classes = bytes(_class_of(chr(byte)) for byte in range(128)).ljust(256)
    # The pattern itself fills the table, by splitting an example of each three classes.
    table = bytes(
        len(before) in accumulate(map(len, on_ascii.findall(before + middle + after)))
        for before, middle, after in product(_CLASS_EXAMPLES, repeat=3)
    ).ljust(256)
    from_bytes = int.from_bytes  # This saves a look-up for each line.

    def starts(line: bytes) -> bytes:
        # The shift moves each sum from the last of its three characters to the middle one.
        triples = from_bytes(line.translate(classes), "little") * _WEIGHTS >> 8
        return triples.to_bytes(len(line) + 1, "little").translate(table)

    return starts


def _class_of(char: str) -> int:
    if char.isalpha():
        example = "a"
    elif char.isdigit():
        example = "0"
    elif char == " ":
        example = " "
    elif char in "\t\n\v\f\r":
        example = "\n"
    else:
        example = "!"
    return _CLASS_EXAMPLES.index(example)
