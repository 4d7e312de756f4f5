"""Encodes a short text with each tokenizer, for the page to show in colours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tokkit._report.candidate import Candidate

_CHARACTERS, _LINES = 300, 6


class TokenGroup(NamedTuple):
    """The fewest consecutive tokens that make whole characters. Usually that is one token."""

    text: str
    ids: list[int | None]  # None for a byte that has no token


@dataclass(frozen=True)
class Sample:
    title: str
    groups: dict[str, list[TokenGroup]]  # by the tokenizer's name


def excerpt(head: bytes) -> str:
    """The first lines of a corpus."""
    text = head.decode("utf-8", "ignore").lstrip("\r\n")[:_CHARACTERS]
    return "\n".join(text.split("\n")[:_LINES]).rstrip()


def sample_of(title: str, text: str, candidates: Sequence[Candidate]) -> Sample:
    return Sample(
        title, {candidate.name: _token_groups(candidate, text) for candidate in candidates}
    )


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
