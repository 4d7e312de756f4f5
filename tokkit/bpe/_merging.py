"""Drives the merge kernel, `tokkit/_merge.pyx`: from counted words to a model with more merges."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from threading import Thread

import numpy as np

from tokkit._kernels.merge.word_array import MAX_SLOTS
from tokkit._merge import MAX_THREADS, Merger
from tokkit._model import BPE, BYTES, Merge, Model
from tokkit._model.token_rules import Shapes, admits, taken_tokens
from tokkit._runtime.allocation import collector_paused
from tokkit._runtime.errors import DataError, check_choice, check_integer, warn
from tokkit._runtime.escaping import show_token
from tokkit._runtime.machine import usable_cores
from tokkit._runtime.memory import Budget, Cost
from tokkit._runtime.resources import Resources
from tokkit.bpe._word_array import UNLIMITED, EncodedWords, WordArrayBuilder

logger = logging.getLogger("tokkit.merges")

TIES = ("greatest", "huggingface")
# The rest of the array's slots are left for the padding between words of different counts.
_MOST_SLOTS_FOR_WORDS = MAX_SLOTS * 7 // 8
# A thread is worth starting only for so many symbols, and gets a range of a merge only if that has
# so many positions.
SYMBOLS_PER_THREAD = 1 << 19
MIN_POSITIONS_PER_RANGE = 512
# Each thread has counts for all tokens. `merging_cost` covers those of a few threads.
_MOST_THREADS_WITHIN_BUDGET = 4
# The cores count as busy if the first thread has gone without one for this share of a step, and
# for more seconds than a coarse clock could explain.
_MOST_LOST, _LEAST_LOST_SECONDS = 0.25, 0.03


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
    tokens, refuses = _tokens_by_id(model, first_id), rules.refusal(model)
    merger = _make_merger(get_words(), tokens, refuses, wanted, rules, resources)

    merges: list[Merge] = []
    all_counts: list[int] = []
    with resources.meter("merging", "merges", wanted) as meter, _helped(merger):
        while not merger.finished:
            with _alone_if_busy(merger):
                lefts, rights, counts = _step(merger, resources.budget)
            if logger.isEnabledFor(logging.DEBUG):
                _log(tokens, len(model.merges) + len(merges), lefts, rights, counts)
            with collector_paused():
                merges += zip(lefts, rights, itertools.count(first_id + len(merges)))
            all_counts += counts
            meter.add(len(counts))
    return merges, all_counts


def _log(tokens: list[bytes], done: int, *columns: list[int]) -> None:
    """Log the merges that follow the first `done`, and add their tokens to the list."""
    for number, (left, right, count) in enumerate(zip(*columns, strict=True), done + 1):
        tokens.append(tokens[left] + tokens[right])
        pair = show_token(tokens[left]), show_token(tokens[right])
        logger.debug("merge %d: '%s' + '%s' (%d times)", number, *pair, count)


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
    tokens = _tokens_by_id(model, first_id)
    return Merger(
        *WordArrayBuilder(words).arrays(),
        tokens,
        wanted,
        min_count=1,
        max_length=min(rules.max_token_length or UNLIMITED, UNLIMITED),
        floor=1,
        pair_budget=UNLIMITED,
        ranks=_huggingface_ranks(tokens) if rules.ties == "huggingface" else None,
        refuses=rules.refusal(model),
        chosen_merges=wanted,
    )


def _tokens_by_id(model: Model, first_id: int) -> list[bytes]:
    known = model.all_tokens()
    return [known.get(id, b"") for id in range(first_id)]  # an unused id has no bytes


def _make_merger(
    words: EncodedWords,
    tokens: list[bytes],
    refuses: Callable[[bytes], bool] | None,
    wanted: int,
    rules: MergeRules,
    resources: Resources,
) -> Merger:
    budget, cost = resources.budget, merging_cost(wanted)
    threads = _threads(len(words.ids), resources)
    max_length = min(rules.max_token_length or UNLIMITED, UNLIMITED)
    builder = WordArrayBuilder(words, threads, max_length)

    # If max_memory is too small for all the words, the rarest are left out.
    least_count = 1
    if not budget.has_room(builder.slots(), len(words.counts), cost, _MOST_SLOTS_FOR_WORDS):
        lengths = np.diff(words.offsets)
        with_pairs = lengths[lengths > 1], words.counts[lengths > 1]
        least_count = budget.least_count(*with_pairs, cost, _MOST_SLOTS_FOR_WORDS)
        del lengths, with_pairs
    memory_for_pairs = cost.fixed + budget.room(cost) - cost.per_byte * builder.slots(least_count)

    return Merger(
        *builder.arrays(least_count),
        tokens,
        wanted,
        min_count=min(rules.min_frequency, UNLIMITED),
        max_length=max_length,
        # The kernel indexes only the pairs whose count reaches a floor, and about as many as
        # `pair_budget`: see `_kernels/merge/pair_index.pxd`.
        # A merge turns at most one distinct word into a single token. So until the last merge, one
        # of the `wanted` commonest words still holds a pair, which is at least as common as the
        # word. Only if the rules refuse that pair's token does the kernel have to lower the floor.
        floor=builder.count_at_rank(wanted, least_count),
        pair_budget=_pair_budget(wanted),
        # The table gets a third, since it is copied when it grows and the heap needs room too.
        table_limit=memory_for_pairs // 3,
        ranks=_huggingface_ranks(tokens) if rules.ties == "huggingface" else None,
        refuses=refuses,
        threads=threads,
        min_range=MIN_POSITIONS_PER_RANGE,
    )


def _threads(symbols: int, resources: Resources) -> int:
    """A helper keeps its core busy while it waits, so more threads than cores would only harm."""
    most = _MOST_THREADS_WITHIN_BUDGET if resources.budget.was_given else MAX_THREADS
    return min(resources.threads().count, usable_cores(), most, 1 + symbols // SYMBOLS_PER_THREAD)


@contextmanager
def _helped(merger: Merger) -> Iterator[None]:
    """Run the merger's helpers. They are daemons, so that a second Ctrl-C can't hang the exit."""
    helpers = []
    try:
        for number in range(1, merger.threads):
            helper = Thread(target=merger.help, args=(number,), name="tokkit-merge", daemon=True)
            with suppress(RuntimeError):  # The others do the tasks of one that can't start.
                helper.start()
                helpers.append(helper)
        yield
    finally:
        merger.dismiss()
        for helper in helpers:
            helper.join()


@contextmanager
def _alone_if_busy(merger: Merger) -> Iterator[None]:
    """Dismiss the helpers if other programs keep the cores busy during a step.

    Each thread would then often wait for one that isn't running, which costs more than they gain.
    """
    started, cpu_started = time.perf_counter(), time.thread_time()
    yield
    seconds = time.perf_counter() - started
    lost = seconds - (time.thread_time() - cpu_started)
    if merger.threads > 1 and lost > max(_MOST_LOST * seconds, _LEAST_LOST_SECONDS):
        merger.dismiss()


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
