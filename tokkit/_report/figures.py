"""Computes the report's figures from the tallies. A ratio that would divide by zero is None."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.patterns.named import pattern_name
from tokkit._report.candidate import Candidate
from tokkit._report.curve import tokens_by_size
from tokkit._report.round_trips import Failure
from tokkit._report.tallies import CorpusTally
from tokkit._runtime.arrays import Indices

RENYI_ALPHA = 2.5  # as in Zouhar et al. 2023, "Tokenization and the Noiseless Channel"
_RANKS = 96  # the most points in a plot of count against rank


@dataclass(frozen=True)
class Extent:
    """The size of a corpus. The names of these fields are keys of the JSON."""

    documents: int
    bytes: int
    words: int  # whitespace-separated words (`words.py`), and not those of a pattern


@dataclass(frozen=True)
class Score:
    """One tokenizer's figures on one corpus or on all. The fields' names are keys of the JSON."""

    tokens: int
    bytes_per_token: float | None
    tokens_per_word: float | None
    used_tokens: int
    vocabulary_use: float | None
    renyi_efficiency: float | None
    round_trip_failures: int
    missing_bytes: int
    unknown_tokens: int
    mb_per_second: float | None


@dataclass(frozen=True)
class Gap:
    """The corpora with the most and the fewest bytes per token, and the ratio between the two."""

    ratio: float
    best: str
    worst: str


@dataclass(frozen=True)
class Result:
    """All that was found about one tokenizer. The dicts with string keys are by corpus name."""

    name: str
    vocab: dict[int, bytes]
    pattern: PatternText
    scores: dict[str, Score]
    first_failures: dict[str, Failure]
    tokens_by_size: dict[str, list[tuple[int, int]]]
    overall: Score
    gap: Gap | None
    gini: float | None
    never_used: list[int]
    count_by_rank: list[tuple[int, int]]
    count_by_length: list[tuple[int, int]]


def extent_of(tallies: Collection[CorpusTally]) -> Extent:
    return Extent(
        sum(tally.documents for tally in tallies),
        sum(tally.size for tally in tallies),
        sum(tally.words.total for tally in tallies),
    )


def result_of(
    candidate: Candidate, index: int, tallies: Mapping[str, CorpusTally], parallel: bool
) -> Result:
    """Compute one candidate's figures. `index` is its place in each `CorpusTally.tokens`."""
    own = {name: tally.tokens[index] for name, tally in tallies.items()}
    ids = np.fromiter(candidate.vocab, np.int64)
    counts = np.sum([tally.counts[ids] for tally in own.values()], axis=0)
    lengths = np.fromiter(map(len, candidate.vocab.values()), np.int64)
    scores = {name: _score(candidate, index, [tally]) for name, tally in tallies.items()}
    return Result(
        name=candidate.name,
        vocab=candidate.vocab,
        pattern=pattern_name(candidate.pattern),
        scores=scores,
        first_failures={name: t.first_failure for name, t in own.items() if t.first_failure},
        tokens_by_size={
            name: tokens_by_size(candidate.model, len(ids), tally.counts)
            for name, tally in own.items()
        },
        overall=_score(candidate, index, tallies.values()),
        gap=_gap(scores),
        gini=_gini(scores.values(), parallel),
        never_used=ids[counts == 0].tolist(),
        count_by_rank=_count_by_rank(counts),
        count_by_length=_count_by_length(counts, lengths),
    )


def _score(candidate: Candidate, index: int, tallies: Collection[CorpusTally]) -> Score:
    ids, unknown = np.fromiter(candidate.vocab, np.int64), candidate.unknown
    extent, own = extent_of(tallies), [tally.tokens[index] for tally in tallies]
    with_stand_ins = np.sum([tally.counts for tally in own], axis=0)
    counts = with_stand_ins[ids]
    tokens, used = int(with_stand_ins.sum()), int(np.count_nonzero(counts))
    seconds = sum(tally.seconds for tally in own)
    return Score(
        tokens=tokens,
        bytes_per_token=_ratio(extent.bytes, tokens),
        tokens_per_word=_ratio(tokens, extent.words),
        used_tokens=used,
        vocabulary_use=_ratio(used, len(ids)),
        renyi_efficiency=_renyi_efficiency(counts),
        round_trip_failures=sum(tally.failures for tally in own),
        missing_bytes=tokens - int(counts.sum()),
        unknown_tokens=0 if unknown is None else int(with_stand_ins[unknown]),
        mb_per_second=_ratio(extent.bytes / 1e6, seconds) if tokens else None,
    )


def _ratio(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None


def _renyi_efficiency(counts: Indices) -> float | None:
    """The Rényi entropy, as a fraction of what it would be if all tokens were equally common."""
    if not counts.any():
        return None
    power_sum = float(np.sum((counts / counts.sum()) ** RENYI_ALPHA))
    return _ratio(math.log(1 / power_sum) / (RENYI_ALPHA - 1), math.log(len(counts)))


def _gap(scores: Mapping[str, Score]) -> Gap | None:
    by_corpus = {name: s.bytes_per_token for name, s in scores.items() if s.bytes_per_token}
    if len(by_corpus) < 2:
        return None
    worst, *_, best = sorted(by_corpus, key=by_corpus.__getitem__)
    return Gap(by_corpus[best] / by_corpus[worst], best, worst)


def _gini(scores: Collection[Score], parallel: bool) -> float | None:
    """Half the mean difference between two corpora's costs, as a fraction of the mean cost."""
    costs = [s.tokens if parallel else 1 / s.bytes_per_token for s in scores if s.bytes_per_token]
    if (count := len(costs)) < 2:
        return None
    weighted = sum((2 * place + 1 - count) * cost for place, cost in enumerate(sorted(costs)))
    return max(weighted / (count * sum(costs)), 0.0)


def _count_by_rank(counts: Indices) -> list[tuple[int, int]]:
    """(rank, count) at ranks evenly spread on a log scale. Rank 1 is the commonest token."""
    falling = np.sort(counts[counts > 0])[::-1]
    if not len(falling):
        return []
    ranks = np.unique(np.geomspace(1, len(falling), _RANKS).round().astype(int))
    return list(zip(ranks.tolist(), falling[ranks - 1].tolist(), strict=True))


def _count_by_length(counts: Indices, lengths: Indices) -> list[tuple[int, int]]:
    totals = np.zeros(lengths.max(initial=0) + 1, np.int64)
    np.add.at(totals, lengths, counts)
    return [(length, total) for length, total in enumerate(totals.tolist()) if total]
