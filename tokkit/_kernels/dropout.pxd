# Seeded chance for dropout. It is SplitMix64, so a seed gives the same draws on every platform.

from libc.stdint cimport uint64_t

from tokkit._kernels.native cimport GOLDEN_RATIO


cdef struct Dice:
    uint64_t state
    double dropout


cdef inline uint64_t scramble(uint64_t bits) noexcept nogil:
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline bint drops(Dice* dice) noexcept nogil:
    """True with the probability `dropout`."""
    if dice.dropout == 0:
        return False
    dice.state += GOLDEN_RATIO
    return scramble(dice.state) >> 11 < dice.dropout * (1ULL << 53)
