"""Splits a short ASCII line in a few calls, for patterns that look only one character each way.

Each character becomes the number of its class. One multiplication then adds each number to its
neighbours, as the digits of a number in base 6, and a table says whether a word starts there.
"""

import re
from collections.abc import Callable
from itertools import accumulate, product

_EXAMPLES = ["", "a", "0", "!", " ", "\n"]  # of each class; 0 is the end of the text
_WEIGHTS = 1 + (6 << 8) + (36 << 16)


def line_splitter(on_ascii: re.Pattern[str]) -> Callable[[bytes], bytes]:
    """A function that gives a non-zero byte where a word starts, in a line without apostrophes."""
    classes = bytes(_class_of(chr(byte)) for byte in range(128)).ljust(256)
    table = bytes(
        len(before) in accumulate(map(len, on_ascii.findall(before + middle + after)))
        for before, middle, after in product(_EXAMPLES, repeat=3)
    ).ljust(256)
    from_bytes = int.from_bytes

    def starts(line: bytes) -> bytes:
        triples = from_bytes(line.translate(classes), "little") * _WEIGHTS >> 8
        return triples.to_bytes(len(line) + 1, "little").translate(table)

    return starts


def _class_of(char: str) -> int:
    tests = [char.isalpha(), char.isdigit(), char == " ", char in "\t\n\v\f\r", True]
    return _EXAMPLES.index("a0 \n!"[tests.index(True)])
