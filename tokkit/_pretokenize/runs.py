"""Operations on runs of set bits, for the masks of a block and of a string alike.

Each takes a `stride`, which is how far a shift must move a mask to go one step. The stride doubles
in each round, so a run of n steps takes log(n) rounds.
"""

from typing import TypeVar

from tokkit._pretokenize.bits import Mask

M = TypeVar("M", Mask, int)  # a block's mask, or a string's


def spread(seeds: M, path: M, stride: int) -> M:
    """Extend each seed forward, for as long as the steps land on `path`.

    seeds   .1......1..
    path    ..111.11.1.
    result  .1111...11.
    """
    while reached := seeds << stride & path:
        seeds |= reached
        path &= path << stride  # A double step needs both its halves to land on the path.
        stride *= 2
    return seeds


def spread_back(seeds: M, path: M, stride: int) -> M:
    """The same as `spread`, toward the start of the text."""
    while reached := seeds >> stride & path:
        seeds |= reached
        path &= path >> stride
        stride *= 2
    return seeds


def group_starts(runs: M, size: int, stride: int) -> M:
    """Divide each run from the left into groups of `size` steps, and return where they start.

    runs    .1111111.11
    size 3  .1..1..1.1.
    """
    firsts = runs ^ (path := runs & runs << stride)
    covered = 2  # `path` has the places that end this many steps of a run
    while path and covered < size:
        path &= path << stride
        covered += 1
    return spread(firsts, path, size * stride) if path else firsts


def odd_ones(items: M, path: M, stride: int) -> M:
    """Keep the first, third, fifth... of the items. The count starts again off the `path`.

    items   1.11.1..11.
    path    .11111.1111
    result  1..1....1..
    """
    is_odd = items  # whether the stretch that ends here, of `stride` steps, has an odd number
    while path:
        is_odd ^= is_odd << stride & path
        path &= path << stride
        stride *= 2
    return items & is_odd
