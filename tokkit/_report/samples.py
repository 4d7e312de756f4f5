"""Encodes a short text with each tokenizer, for the page to show in colours."""

from collections.abc import Sequence
from typing import NamedTuple

from tokkit._report.candidate import Candidate

BUILT_IN = """\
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
