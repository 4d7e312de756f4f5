"""Drives the merge kernel, `tokkit/_merge.pyx`: from counted words to a model with more merges."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tokkit._counts.words import rarest_first
from tokkit._kernels.word_array import MAX_SLOTS, lay_out
from tokkit._merge import Merger
from tokkit._model import BPE, BYTES, Merge, Model
from tokkit._model.shapes import Shapes, admits
from tokkit._model.taken import taken_tokens
from tokkit._runtime.arrays import Bytes, Ids, Indices
from tokkit._runtime.errors import DataError, check_choice, check_integer, warn
from tokkit._runtime.escaping import show_token
from tokkit._runtime.memory import Budget, Cost
from tokkit._runtime.resources import Resources

logger = logging.getLogger("tokkit.merges")

TIES = ("greatest", "huggingface")
_UNLIMITED = 2**62
# The rest of the array's slots are left for the padding between words of different counts.
_MOST_SLOTS_FOR_WORDS = MAX_SLOTS * 7 // 8


class EncodedWords(NamedTuple):
    """Word i has the ids `ids[offsets[i]:offsets[i + 1]]`, and it occurs `counts[i]` times."""

    ids: Bytes | Ids
    offsets: Indices
    counts: Indices


@dataclass(frozen=True)
class MergeRules:
    """The options of the same names that `train` and `extend` take."""

    ties: str = "greatest"
    min_frequency: int = 1
    max_token_length: int | None = None
    shapes: Shapes | None = None  # from `allow`
    whole_characters: bool = False

    def __post_init__(self) -> None:
        check_choice("ties", self.ties, TIES)
        check_integer("min_frequency", self.min_frequency, 1)
        if self.max_token_length is not None:
            check_integer("max_token_length", self.max_token_length, 1)
        if not isinstance(self.whole_characters, bool):
            raise TypeError(f"whole_characters must be a bool, not {self.whole_characters!r}")

    def refusal(self, model: Model) -> Callable[[bytes], bool] | None:
        """The test for the tokens that must not be made, or None if there are no such tokens."""
        taken = frozenset(token for token in taken_tokens(model) if len(token) > 1)
        if self.shapes is None and not self.whole_characters:
            return taken.__contains__ if taken else None
        return lambda token: token in taken or not admits(token, self.shapes)


def add_merges(
    model: Model,
    get_words: Callable[[], EncodedWords],
    wanted: int,
    first_id: int,
    rules: MergeRules,
    resources: Resources,
) -> Model:
    """The model with up to `wanted` more merges. The new tokens take the ids from `first_id` on.

    The words come from a function so that nobody else holds them. They are then freed as soon as
    the kernel has its own copy, before merging needs the memory.
    """
    return with_merges(model, learn_merges(model, get_words, wanted, first_id, rules, resources)[0])


def with_merges(model: Model, merges: list[Merge]) -> Model:
    """The model with these merges after its own, and with the tokens that they make."""
    vocab = model.vocab.copy()
    for left, right, joined in merges:
        vocab[joined] = vocab[left] + vocab[right]
    algorithm = model.algorithm
    if isinstance(algorithm, BPE):  # The others take only the tokens.
        algorithm = replace(algorithm, merges=algorithm.merges + merges)
    return replace(model, vocab=vocab, algorithm=algorithm)


def learn_merges(
    model: Model,
    get_words: Callable[[], EncodedWords],
    wanted: int,
    first_id: int,
    rules: MergeRules,
    resources: Resources,
) -> tuple[list[Merge], list[int]]:
    """The merges that `add_merges` adds, and how often each one's pair occurred."""
    resources.budget.check_vocabulary(merging_cost(wanted))
    tokens, refuses = _spellings(model, first_id), rules.refusal(model)
    merger = _make_merger(get_words(), tokens, refuses, wanted, rules, resources.budget)

    merges: list[Merge] = []
    all_counts: list[int] = []
    verbose = logger.isEnabledFor(logging.DEBUG)
    with resources.meter("merging", "merges", wanted) as meter:
        while not merger.finished:
            lefts, rights, counts = _step(merger, resources.budget)
            for left, right, count in zip(lefts, rights, counts, strict=True):
                merges.append((left, right, first_id + len(merges)))
                if verbose:
                    tokens.append(tokens[left] + tokens[right])
                    number = len(model.merges) + len(merges)
                    pair = show_token(tokens[left]), show_token(tokens[right])
                    logger.debug("merge %d: '%s' + '%s' (%d times)", number, *pair, count)
            all_counts += counts
            meter.add(len(counts))
    return merges, all_counts


def warn_if_too_small(model: Model, wanted_size: int, rules: MergeRules) -> None:
    if model.vocab_size < wanted_size:
        advice = ["Give more text", "ask for fewer tokens"]
        if rules.min_frequency > 1:
            advice.append("lower min_frequency")
        if rules.max_token_length is not None:
            advice.append("raise max_token_length")
        if rules.shapes is not None:
            advice.append("allow more shapes")
        warn(
            f"no pair is left to merge: the vocabulary has {model.vocab_size:,} tokens, "
            f"not {wanted_size:,}. {', or '.join(advice)}"
        )


def merging_cost(wanted: int) -> Cost:
    """A slot takes 4 bytes in the word array, and at most 12 in the lists of positions."""
    return Cost(per_byte=16, per_word=0, fixed=800 * _pair_budget(wanted) + 400 * wanted)


def guided_merger(
    model: Model, words: EncodedWords, wanted: int, first_id: int, rules: MergeRules
) -> Merger:
    """A merger that indexes every pair, so that its caller can choose the merges."""
    tokens = _spellings(model, first_id)
    return Merger(
        *lay_out(*words, _by_count(words)),
        tokens,
        wanted,
        min_count=1,
        max_length=min(rules.max_token_length or _UNLIMITED, _UNLIMITED),
        floor=1,
        pair_budget=_UNLIMITED,
        ranks=_huggingface_ranks(tokens) if rules.ties == "huggingface" else None,
        refuses=rules.refusal(model),
        joins=wanted,
    )


def _spellings(model: Model, first_id: int) -> list[bytes]:
    known = model.all_tokens()
    return [known.get(id, b"") for id in range(first_id)]  # an unused id has no bytes


def _by_count(words: EncodedWords) -> Indices:
    """The words in the order that the kernel wants. A word of one token holds no pair."""
    order = np.flatnonzero(np.diff(words.offsets) > 1)
    return order[rarest_first(words.counts[order])]


def _make_merger(
    words: EncodedWords,
    tokens: list[bytes],
    refuses: Callable[[bytes], bool] | None,
    wanted: int,
    rules: MergeRules,
    budget: Budget,
) -> Merger:
    order = _by_count(words)
    counts, lengths = words.counts[order], np.diff(words.offsets)[order]

    # If max_memory is too small for all the words, the rarest are left out.
    cost = merging_cost(wanted)
    first = counts.searchsorted(budget.least_count(lengths, counts, cost, _MOST_SLOTS_FOR_WORDS))
    order, counts, lengths = order[first:], counts[first:], lengths[first:]

    max_length = min(rules.max_token_length or _UNLIMITED, _UNLIMITED)
    floor = _likely_floor(counts[lengths <= max_length], wanted)
    memory_for_pairs = cost.fixed + budget.room(cost) - cost.per_byte * int((lengths + 1).sum())
    del counts, lengths
    return Merger(
        *lay_out(*words, order),
        tokens,
        wanted,
        min_count=min(rules.min_frequency, _UNLIMITED),
        max_length=max_length,
        floor=floor,
        pair_budget=_pair_budget(wanted),
        # The table gets a third, since it is copied when it grows and the heap needs room too.
        table_limit=memory_for_pairs // 3,
        ranks=_huggingface_ranks(tokens) if rules.ties == "huggingface" else None,
        refuses=refuses,
    )


def _step(merger: Merger, budget: Budget) -> list[list[int]]:
    """Merge for a moment. Returns the left ids, the right ids and the counts of the new merges."""
    try:
        columns: list[list[int]] = merger.step().T.tolist()
    except OverflowError as error:
        raise DataError(f"{error}: set max_token_length, or min_frequency=2") from None
    except MemoryError as error:
        raise budget.exceeded(str(error) or "merging has run out of memory") from None
    return columns


def _pair_budget(wanted: int) -> int:
    """How many pairs to keep indexed: enough that the rest are very unlikely ever to be needed."""
    return max(4 * wanted, 1 << 17)


def _likely_floor(sorted_counts: Indices, wanted: int) -> int:
    """A count that each of the next `wanted` merges reaches, so rarer pairs need no index.

    A merge turns at most one distinct word into a single token. So until the last merge, one of the
    `wanted` commonest words still holds a pair, and that pair is at least as common as the word.
    This fails only if the rules refuse the pair's token. The kernel then lowers the floor.
    """
    return int(sorted_counts[-wanted]) if 0 < wanted <= len(sorted_counts) else 1


def _huggingface_ranks(tokens: list[bytes]) -> list[int]:
    """The ids that tokenizers' trainer would give the tokens, which is how it breaks ties.

    It numbers the bytes in the order of their names, and then the other tokens as they come.
    """
    bytes_by_name = sorted(BYTES.symbols, key=BYTES.name_of)
    places = [
        bytes_by_name.index(token) if BYTES.is_symbol(token) else 256 + id
        for id, token in enumerate(tokens)
    ]
    ranks: list[int] = np.argsort(np.argsort(places)).tolist()
    return ranks
