"""Drives the merge kernel: from counted words to a model with more merges."""

import itertools
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tokkit._kernels.word_array import MAX_SLOTS, lay_out
from tokkit._merge import Merger
from tokkit._model import PRINTABLE_ORDER, Model
from tokkit._runtime.arrays import Bytes, Ids, Indices
from tokkit._runtime.errors import DataError, check_choice, check_integer
from tokkit._runtime.escaping import show_token
from tokkit._runtime.memory import Budget, Cost, ascending
from tokkit._runtime.progress import Meter, ProgressOption

logger = logging.getLogger("tokkit.merges")

TIES = ("greatest", "huggingface")
_UNLIMITED = 2**62


class Sequences(NamedTuple):
    """Words as ids: word i is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: Bytes | Ids
    offsets: Indices
    counts: Indices


@dataclass(frozen=True)
class MergeRules:
    ties: str = "greatest"
    min_frequency: int = 1
    max_token_length: int | None = None

    def __post_init__(self) -> None:
        check_choice("ties", self.ties, TIES)
        check_integer("min_frequency", self.min_frequency, 1)
        if self.max_token_length is not None:
            check_integer("max_token_length", self.max_token_length, 1)


def add_merges(
    model: Model,
    get_words: Callable[[], Sequences],
    wanted: int,
    rules: MergeRules,
    budget: Budget,
    progress: ProgressOption,
    least_id: int = 0,
) -> Model:
    """The model with up to `wanted` more merges, whose tokens take the ids after its last,
    from `least_id` on.

    The words are fetched here, so that they can be freed before merging needs the memory.
    """
    budget.check_vocabulary(merging_cost(wanted))
    known = model.all_tokens()
    tokens = [known.get(token, b"") for token in range(max(max(known) + 1, least_id))]
    merger = _start(get_words(), tokens, wanted, rules, budget)
    first, merges = len(tokens), model.merges.copy()
    with Meter(progress, "merging", "merges", wanted) as meter:
        while not merger.finished:
            try:
                lefts, rights, counts = merger.step().T.tolist()
            except OverflowError as error:
                raise DataError(f"{error}: set max_token_length, or min_frequency=2") from None
            except MemoryError as error:
                raise budget.exceeded(str(error) or "merging has run out of memory") from None
            merges += zip(lefts, rights, itertools.count(len(tokens)), strict=False)
            for left, right in zip(lefts, rights, strict=True):
                tokens.append(tokens[left] + tokens[right])
            if logger.isEnabledFor(logging.DEBUG):
                for index, count in enumerate(counts, len(merges) - len(counts)):
                    pair = (show_token(tokens[token]) for token in merges[index][:2])
                    logger.debug("merge %d: '%s' + '%s' (%d times)", index + 1, *pair, count)
            meter.add(len(counts))
    return replace(model, vocab=model.vocab | dict(enumerate(tokens[first:], first)), merges=merges)


def _start(
    words: Sequences, tokens: list[bytes], wanted: int, rules: MergeRules, budget: Budget
) -> Merger:
    lengths = np.diff(words.offsets)
    order = np.flatnonzero(lengths > 1)
    order = order[ascending(words.counts[order])]
    counts, lengths = words.counts[order], lengths[order]

    cost = merging_cost(wanted)
    first = counts.searchsorted(budget.least_count(lengths, counts, cost, MAX_SLOTS * 7 // 8))
    max_length = min(rules.max_token_length or _UNLIMITED, _UNLIMITED)
    floor = _likely_floor(counts[first:][lengths[first:] <= max_length], wanted)
    spare = budget.room(cost) - cost.a_byte * int((lengths[first:] + 1).sum())
    del counts, lengths
    return Merger(
        *lay_out(*words, order[first:]),
        tokens,
        wanted,
        min_count=min(rules.min_frequency, _UNLIMITED),
        max_length=max_length,
        floor=floor,
        pair_budget=_pair_budget(wanted),
        table_limit=(cost.fixed + spare) // 3,  # it is copied at times, and has a heap beside it
        ranks=_huggingface_ranks(tokens) if rules.ties == "huggingface" else None,
        taken=frozenset(token for token in tokens if len(token) > 1),
    )


def merging_cost(wanted: int) -> Cost:
    """A slot takes 4 bytes, and at most 12 in lists. The rest is for tokens and indexed pairs."""
    return Cost(a_byte=16, a_word=0, fixed=800 * _pair_budget(wanted) + 400 * wanted)


def _pair_budget(wanted: int) -> int:
    """How many pairs to keep indexed: enough that the rest are very unlikely ever to be needed."""
    return max(4 * wanted, 1 << 17)


def _likely_floor(sorted_counts: Indices, wanted: int) -> int:
    """A count that each of the next `wanted` merges reaches, unless its spelling is taken.

    A merge turns at most one distinct word into a single token. So until the last merge, one of the
    `wanted` commonest words still holds a pair, and that pair is at least as common as the word.
    """
    return int(sorted_counts[-wanted]) if 0 < wanted <= len(sorted_counts) else 1


def _huggingface_ranks(tokens: list[bytes]) -> list[int]:
    """tokenizers numbers the bytes in GPT-2's printable order, and other tokens as they come."""
    places = [
        PRINTABLE_ORDER.index(token[0]) if len(token) == 1 else 256 + index
        for index, token in enumerate(tokens)
    ]
    ranks: list[int] = np.argsort(np.argsort(places)).tolist()
    return ranks
