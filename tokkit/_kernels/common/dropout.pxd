# The random choices of dropout. The generator is SplitMix64, so a seed gives the same choices on
# every platform.

from libc.stdint cimport uint64_t

from tokkit._kernels.common.native cimport GOLDEN_RATIO


cdef struct Dropout:
    uint64_t state
    double probability


cdef inline uint64_t scramble(uint64_t bits) noexcept nogil:
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return bits ^ bits >> 31


cdef inline bint should_drop(Dropout* dropout) noexcept nogil:
    """Make one random choice, which is True with the dropout's probability."""
    if dropout.probability == 0:
        return False
    dropout.state += GOLDEN_RATIO
    return scramble(dropout.state) >> 11 < dropout.probability * (1ULL << 53)
