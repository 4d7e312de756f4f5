"""tiktoken's rank files, which have `base64(token) rank` on each line. A rank is an id.

tiktoken has no list of merges. It joins any two neighbours that spell a token, the lowest id first.
And a word that is itself a token becomes that token. Even so, only one pair can ever make a given
token, because between the token's two ends the joins happen just as they would if it stood alone.
So encoding each token on its own finds a list of merges that gives the same ids.
"""

import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, filterfalse
from typing import TYPE_CHECKING

import numpy as np

from tokkit._formats.accepted import BASICS
from tokkit._formats.common import Rendered
from tokkit._formats.file_names import TIKTOKEN
from tokkit._kernels.last_pairs import last_pairs
from tokkit._kernels.rank_lines import read_plain_lines
from tokkit._model import BPE, Model, Template, TextPipeline
from tokkit._model.building import SpecialTokens, with_special_tokens
from tokkit._model.guards import Accepted
from tokkit._model.layout import around, processor_for
from tokkit._model.pipeline import PatternText
from tokkit._model.token_arrays import token_arrays
from tokkit._pretokenize.patterns import pattern_for
from tokkit._runtime.collector import collector_paused

if TYPE_CHECKING:
    from tokkit._formats.known_ranks import KnownFile

MAX_TOKEN_BYTES = 4096
ACCEPTED: Accepted = {
    **BASICS,
    BPE: ("merges", "ignore_merges"),
    TextPipeline: (*BASICS[TextPipeline], "normalizers"),  # `difference` reports them
}
_EMPTY = b"="  # how Whisper's file writes its empty token, whose base64 would leave no field


def render(model: Model) -> Rendered:
    check_ranks_suffice(model)
    lines = (
        b"%s %d\n" % (b2a_base64(token, newline=False) or _EMPTY, id)
        for id, token in sorted(model.vocab.items())
    )
    return Rendered({TIKTOKEN: b"".join(lines)}, _advice(model.pipeline), difference(model))


def difference(model: Model) -> str | None:
    names = model.pipeline.normalizer_names
    return f"the format has no place for the normalizer {names[0]}" if names else None


def check_ranks_suffice(model: Model) -> None:
    """Raise a ValueError unless tiktoken, given only the vocabulary, segments as the model does."""
    assert isinstance(model.algorithm, BPE)
    theirs = implied_by_ranks(dict(sorted(model.vocab.items())))
    # The model may have further merges, but their pairs can never come about.
    needed = set(theirs.merges)
    if [merge for merge in model.merges if merge in needed] != theirs.merges:
        raise ValueError(
            "tiktoken merges in the order of the ids, which is not the order of these merges: "
            'use format="huggingface"'
        )
    if theirs.ignore_merges and not model.algorithm.ignore_merges:
        raise ValueError(
            'tiktoken would use a token that these merges never make: use format="huggingface"'
        )


def _advice(pipeline: TextPipeline) -> str:
    specials = {token.text: token.id for token in pipeline.added_tokens}
    pattern = pat_str(pipeline.pattern)
    advice = (
        "a rank file holds no pattern and no special tokens: give tiktoken.Encoding "
        f"pat_str={pattern!r} and special_tokens={specials!r}"
    )
    if pattern_for(pipeline.pattern).is_custom:
        advice += ". tiktoken drops what a pattern skips, so this one must match all of your text"
        if pattern != pipeline.pattern:
            advice += f". That spelling is for tiktoken: give tokkit pattern={pipeline.pattern!r}"
    return advice


def pat_str(pattern: PatternText) -> str:
    """The pattern as tiktoken must be given it."""
    from tokkit._formats.dialects.fancy_regex import to_fancy_regex  # loading doesn't need it

    if isinstance(pattern, tuple):
        raise ValueError('tiktoken takes one pattern, and not a chain: use format="huggingface"')
    if pattern is None:
        return r"[\s\S]+"
    return to_fancy_regex(pattern) if pattern_for(pattern).is_custom else pattern


def is_rank_file(data: bytes) -> bool:
    return bool(re.match(rb"\s*[\w+/=]+[ \t]+\d", data))


def parse(data: bytes, has_pattern: bool, special_tokens: SpecialTokens) -> Model:
    """A well-known file supplies what the user left out. `load` sets the user's own pattern."""
    known = None if has_pattern and special_tokens is not None else _recognised(data)
    vocab = read_plain_lines(data) or _read_any_lines(data)
    algorithm = replace(implied_by_ranks(vocab), from_ranks=True)
    pipeline = TextPipeline(None)
    if known:
        pipeline = TextPipeline(known.pattern.text, normalizers=known.normalizers)
    model = Model(vocab, algorithm, pipeline, special="raise")
    if known and special_tokens is None:
        return _with_roles(with_special_tokens(model, known.special_tokens()), dict(known.roles))
    if not isinstance(special_tokens, Mapping):  # They take the ids that the file leaves unused.
        unused = filterfalse(vocab.__contains__, count())
        special_tokens = dict(zip(special_tokens or (), unused, strict=False))
    model = with_special_tokens(model, special_tokens)
    roles = known.roles if known else ()
    return _with_roles(model, {role: text for role, text in roles if text in special_tokens})


def _recognised(data: bytes) -> "KnownFile":
    from tokkit._formats.known_ranks import recognise  # on first use, since it imports hashlib

    if (known := recognise(data)) is None:
        raise ValueError(
            "a tiktoken file holds no pattern and no special tokens, and this is not a well-known "
            "one, so give both: for example pattern='cl100k', "
            "special_tokens={'<|endoftext|>': 100257}, or special_tokens=[] for none "
            "(flags: --pattern, and --special, which may be empty)"
        )
    return known


def _with_roles(model: Model, roles: dict[str, str]) -> Model:
    """The template puts the BOS, if there is one, before each text."""
    bos = {t.id: t.text for t in model.added_tokens if t.text == roles.get("bos_token")}
    return replace(model, template=Template(processor_for(around([*bos], []), bos), roles))


def _read_any_lines(data: bytes) -> dict[int, bytes]:
    vocab: dict[int, bytes] = {}
    for number, line in enumerate(data.splitlines(), 1):
        try:
            encoded, rank = line.split()
            id = int(rank)
            token = b"" if encoded == _EMPTY else a2b_base64(encoded, strict_mode=True)
        except ValueError:
            if not line.strip():
                continue
            raise ValueError(f"line {number} is not `base64(token) rank`") from None
        if id in vocab:
            raise ValueError(f"line {number} repeats the rank {id}")
        vocab[id] = token
    return dict(sorted(vocab.items()))


def implied_by_ranks(vocab: dict[int, bytes]) -> BPE:
    """The BPE that gives the same ids as tiktoken does. `vocab` is in the order of its ids."""
    data, offsets = token_arrays(vocab.values())
    lengths = np.diff(offsets)
    ids = np.fromiter(vocab, object, len(vocab))  # the merges share these integer objects
    if len(too_long := ids[lengths > MAX_TOKEN_BYTES]):
        raise ValueError(f"the token {too_long[0]} is over {MAX_TOKEN_BYTES:,} bytes long")
    pairs = last_pairs(data, offsets)
    is_made = pairs[:, 0] >= 0
    lefts, rights = ids[pairs[is_made].T].tolist()
    with collector_paused():
        merges = list(zip(lefts, rights, ids[is_made].tolist(), strict=True))
    # tiktoken reaches a token that no pair makes only as a whole word.
    return BPE(merges, ignore_merges=bool((lengths[~is_made] > 1).any()))
