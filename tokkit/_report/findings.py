"""All that a report holds, and its layout as JSON."""

from dataclasses import asdict, dataclass
from typing import Any

from tokkit._report.figures import RENYI_ALPHA, Extent, Result
from tokkit._report.samples import Sample

# Raise this when a key of the JSON goes away or changes its meaning, but not for a new key.
VERSION = 1


@dataclass(frozen=True)
class Findings:
    corpora: dict[str, Extent]
    results: list[Result]
    sample: Sample
    parallel: bool  # whether the corpora are translations of one text


def as_json(findings: Findings) -> dict[str, Any]:
    return {
        "version": VERSION,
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
