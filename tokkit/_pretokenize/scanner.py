"""Finds the bytes of a block that have a value, or lie in a range."""

import numpy as np
from numpy.typing import NDArray

from tokkit._pretokenize.bits import Bits, pack
from tokkit._runtime.arrays import Bytes

LOWERCASE_BIT = 0x20  # Setting it turns an ASCII capital into its lowercase letter.


class Scanner:
    """Compares every byte of a block with a number, and returns the result as a mask.

    It reads the bytes as signed, because numpy compares those twice as fast. The bytes 80 to FF are
    then -128 to -1. Every pass writes to the same buffer, which therefore stays in the CPU's cache.
    """

    def __init__(self, text: Bytes) -> None:
        self._signed = text.view(np.int8)
        # There are flags for at least 8 bytes past the end, and for a multiple of 64 in all.
        self._flags = np.empty((len(text) + 8 + 63) // 64 * 64, np.bool_)
        self._flags[len(text) :] = False
        self._scratch = self._flags[: len(text)].view(np.int8)

    def switch_to(self, text: Bytes) -> None:
        """From now on, scan this text of the same length."""
        self._signed = text.view(np.int8)

    def equal(self, number: int) -> Bits:
        return self._compare(np.equal, self._signed, number)

    def below(self, number: int) -> Bits:
        return self._compare(np.less, self._signed, number)

    def between(self, low: int, high: int, any_case: bool = False) -> Bits:
        """Test a range with one comparison instead of two.

        Addition wraps around, so it can move `low` to -128, the lowest value. The digits 48 to 57,
        for example, become -128 to -119, and no other byte is then below -118.
        """
        values = self._signed
        if any_case:
            values = np.bitwise_or(values, LOWERCASE_BIT, out=self._scratch)
        moved = np.add(values, 128 - low, out=self._scratch)
        return self._compare(np.less, moved, high - low - 127)

    def _compare(self, compare: np.ufunc, values: NDArray[np.int8], number: int) -> Bits:
        compare(values, number, out=self._flags[: len(values)])
        return pack(self._flags)
