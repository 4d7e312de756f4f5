"""tiktoken's rank files, which have `base64(token) rank` on each line. A rank is an id.

tiktoken has no list of merges. It joins any two neighbours that spell a token, the lowest id first.
And a word that is itself a token becomes that token. Even so, only one pair can ever make a given
token, because between the token's two ends the joins happen just as they would if it stood alone.
So encoding each token on its own finds a list of merges that gives the same ids.
"""

from binascii import a2b_base64, b2a_base64

import numpy as np

from tokkit._formats.accepted import BASICS
from tokkit._formats.common import Rendered
from tokkit._formats.file_names import TIKTOKEN
from tokkit._kernels.last_pairs import last_pairs
from tokkit._kernels.rank_lines import read_plain_lines
from tokkit._model import BPE, Model, TextPipeline
from tokkit._model.guards import Accepted
from tokkit._model.token_arrays import token_arrays
from tokkit._pretokenize.patterns import pattern_for
from tokkit._runtime.collector import collector_paused

MAX_TOKEN_BYTES = 4096
ACCEPTED: Accepted = {**BASICS, BPE: ("merges", "ignore_merges")}


def render(model: Model) -> Rendered:
    assert isinstance(model.algorithm, BPE)
    vocab = {id: token for id, token in sorted(model.vocab.items()) if token}
    theirs = _implied_by_ranks(vocab)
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
    lines = (b"%s %d\n" % (b2a_base64(token, newline=False), id) for id, token in vocab.items())
    return Rendered({TIKTOKEN: b"".join(lines)}, _advice(model.pipeline))


def _advice(pipeline: TextPipeline) -> str:
    if isinstance(pipeline.pattern, tuple):
        raise ValueError('tiktoken takes one pattern, and not a chain: use format="huggingface"')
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


def pat_str(pattern: str | None) -> str:
    """The pattern as tiktoken must be given it."""
    from tokkit._formats.dialects.fancy_regex import to_fancy_regex  # loading doesn't need it

    if pattern is None:
        return r"[\s\S]+"
    return to_fancy_regex(pattern) if pattern_for(pattern).is_custom else pattern


def parse(data: bytes) -> Model:
    vocab = read_plain_lines(data) or _read_any_lines(data)
    return Model(vocab, _implied_by_ranks(vocab), TextPipeline(None))


def _read_any_lines(data: bytes) -> dict[int, bytes]:
    vocab: dict[int, bytes] = {}
    for number, line in enumerate(data.splitlines(), 1):
        try:
            encoded, rank = line.split()
            id, token = int(rank), a2b_base64(encoded, strict_mode=True)
        except ValueError:
            if not line.strip():
                continue
            raise ValueError(f"line {number} is not `base64(token) rank`") from None
        if id in vocab:
            raise ValueError(f"line {number} repeats the rank {id}")
        vocab[id] = token
    return dict(sorted(vocab.items()))


def _implied_by_ranks(vocab: dict[int, bytes]) -> BPE:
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
