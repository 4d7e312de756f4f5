"""`Findings`: the report's figures, its sample text, and their JSON.

A ratio that would divide by zero is None.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from tokkit._model import BPE, Model
from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.patterns.named import pattern_name
from tokkit._report.candidate import Candidate, Failure
from tokkit._report.tallies import CorpusTally
from tokkit._runtime.arrays import Indices

_POINTS = 48  # A curve has at most this many points, evenly spread on a log scale.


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


def tokens_by_size(model: Model, size: int, counts: Indices) -> list[tuple[int, int]]:
    """Points of (vocabulary size, tokens in the text), rising to the model's own `size`.

    `counts` says how often each id occurs in the text. If the model has no merges that can be
    undone, the point for its own size is the only one.

    BPE applies its merges in order, so its result without the last merge is its full result with
    that merge undone: each such token falls back into its two halves.
    """
    merges = model.merges if _merges_in_order(model) else []
    marks = set(
        np.geomspace(max(size - len(merges), 1), size, _POINTS).round().astype(int).tolist()
    )
    uses, tokens = counts.tolist(), int(counts.sum())
    points = [(size, tokens)]
    for left, right, joined in reversed(merges):
        uses[left] += uses[joined]
        uses[right] += uses[joined]
        tokens += uses[joined]
        size -= 1
        if size in marks:
            points.append((size, tokens))
    return points[::-1]


def _merges_in_order(model: Model) -> bool:
    """Whether each token comes from one merge alone, which precedes all that use the token."""
    unmade = {joined for _, _, joined in model.merges}
    if not isinstance(model.algorithm, BPE) or model.algorithm.ignore_merges:
        return False
    if not unmade.isdisjoint(token.id for token in model.added_tokens):
        return False
    for left, right, joined in model.merges:
        if left in unmade or right in unmade or joined not in unmade:
            return False
        unmade.remove(joined)
    return True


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


DEFAULT_SAMPLE = """\
Tokenizers don't read words: they read pieces, 1,234,567 at a time.
def mean(values):
    return sum(values) / len(values)
Grüße aus Köln. Привет, мир! 你好，世界。 नमस्ते 👋"""


class TokenGroup(NamedTuple):
    """The fewest consecutive tokens that make whole characters. Usually that is one token."""

    text: str
    ids: list[int | None]  # None for a byte that has no token


Sample = dict[str, list[TokenGroup]]  # by the tokenizer's name


def sample_of(text: str, candidates: Sequence[Candidate]) -> Sample:
    return {candidate.name: _token_groups(candidate, text) for candidate in candidates}


def _token_groups(candidate: Candidate, text: str) -> list[TokenGroup]:
    groups: list[list[int]] = []
    token_bytes = candidate.vocab | candidate.stand_ins
    for token in candidate.encoding.encode(text):
        continues_a_character = b"\x80" <= token_bytes[token] < b"\xc0"
        if not (groups and continues_a_character):
            groups.append([])
        groups[-1].append(token)
    return [
        TokenGroup(
            b"".join(token_bytes[token] for token in group).decode(errors="replace"),
            [token if token in candidate.vocab else None for token in group],
        )
        for group in groups
    ]


# Raise this when a key of the JSON goes away or changes its meaning, but not for a new key.
JSON_VERSION = 1


@dataclass(frozen=True)
class Findings:
    corpora: dict[str, Extent]
    results: list[Result]
    sample: Sample
    parallel: bool  # whether the corpora are translations of one text


def as_json(findings: Findings) -> dict[str, Any]:
    return {
        "version": JSON_VERSION,
        "renyi_alpha": RENYI_ALPHA,
        "parallel": findings.parallel,
        "corpora": {name: asdict(extent) for name, extent in findings.corpora.items()},
        "tokenizers": {result.name: _tokenizer(result) for result in findings.results},
    }


def _tokenizer(result: Result) -> dict[str, Any]:
    return {
        "vocabulary": len(result.vocab),
        "pattern": result.pattern,
        "overall": asdict(result.overall),
        "gap": asdict(result.gap) if result.gap else None,
        "gini": result.gini,
        "corpora": {name: _on_corpus(result, name) for name in result.scores},
        "count_by_rank": list(map(list, result.count_by_rank)),
        "count_by_length": list(map(list, result.count_by_length)),
        "never_used": list(result.never_used),
    }


def _on_corpus(result: Result, name: str) -> dict[str, Any]:
    failure = result.first_failures.get(name)
    return asdict(result.scores[name]) | {
        "first_failure": failure._asdict() if failure else None,
        "tokens_by_vocabulary": list(map(list, result.tokens_by_size[name])),
    }
