"""tiktoken's rank files, which have `base64(token) rank` on each line. A rank is an id.

tiktoken has no list of merges. It joins any two neighbours that spell a token, the lowest id first.
And a word that is itself a token becomes that token. Even so, only one pair can ever make a given
token, because between the token's two ends the joins happen just as they would if it stood alone.
So encoding each token on its own finds a list of merges that gives the same ids.
"""

import base64
from heapq import heappop, heappush

from tokkit._formats.common import Rendered
from tokkit._formats.guard import BASICS
from tokkit._model import BPE, Model, TextPipeline
from tokkit._model.guards import Accepted
from tokkit._pretokenize.patterns import pattern_for

FILE_NAME = "tokenizer.tiktoken"
MAX_TOKEN_BYTES = 4096
ACCEPTED: Accepted = {**BASICS, BPE: ("merges", "ignore_merges")}


def render(model: Model) -> Rendered:
    assert isinstance(model.algorithm, BPE)
    if isinstance(model.pipeline.pattern, tuple):
        raise ValueError('tiktoken takes one pattern, and not a chain: use format="huggingface"')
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
    lines = (b"%s %d\n" % (base64.b64encode(token), id) for id, token in vocab.items())
    return Rendered({FILE_NAME: b"".join(lines)}, _advice(model.pipeline))


def _advice(pipeline: TextPipeline) -> str:
    specials = {token.text: token.id for token in pipeline.added_tokens}
    pattern = r"[\s\S]+" if pipeline.pattern is None else pipeline.pattern
    advice = (
        "a rank file holds no pattern and no special tokens: give tiktoken.Encoding "
        f"pat_str={pattern!r} and special_tokens={specials!r}"
    )
    if pattern_for(pipeline.pattern).is_custom:
        advice += ". tiktoken drops what a pattern skips, so this one must match all of your text"
    return advice


def parse(data: bytes) -> Model:
    vocab: dict[int, bytes] = {}
    for number, line in enumerate(data.splitlines(), 1):
        if not line.strip():
            continue
        try:
            encoded, rank = line.split()
            id, token = int(rank), base64.b64decode(encoded, validate=True)
        except ValueError:
            raise ValueError(f"line {number} is not `base64(token) rank`") from None
        if id in vocab:
            raise ValueError(f"line {number} repeats the rank {id}")
        vocab[id] = token
    vocab = dict(sorted(vocab.items()))
    return Model(vocab, _implied_by_ranks(vocab), TextPipeline(None))


def _implied_by_ranks(vocab: dict[int, bytes]) -> BPE:
    """The BPE that gives the same ids as tiktoken does with this vocabulary."""
    ids = {token: id for id, token in vocab.items()}
    merges, ignore_merges = [], False
    for id, token in vocab.items():
        if len(token) > MAX_TOKEN_BYTES:
            raise ValueError(f"the token {id} is over {MAX_TOKEN_BYTES:,} bytes long")
        if len(token) > 1:
            if pair := _last_pair(token, ids):
                merges.append((*pair, id))
            else:
                ignore_merges = True  # tiktoken reaches this token only as a whole word
    return BPE(merges, ignore_merges)


def _last_pair(token: bytes, ids: dict[bytes, int]) -> tuple[int, int] | None:
    """The two tokens that tiktoken joins last, if it gets as far as the whole token."""
    size = len(token)
    # The part that starts at i ends at ends[i]; the part that ends at i starts at starts[i].
    ends, starts = list(range(1, size + 1)), list(range(-1, size))
    pairs = ((ids.get(token[at : at + 2]), at, at + 1, at + 2) for at in range(size - 1))
    heap = sorted((rank, a, b, c) for rank, a, b, c in pairs if rank is not None)
    while heap:
        _, start, middle, end = heappop(heap)
        if ends[start] != middle or ends[middle] != end:
            continue
        if end - start == size:
            left, right = token[:middle], token[middle:]
            return (ids[left], ids[right]) if left in ids and right in ids else None
        ends[start], ends[middle], starts[end] = end, 0, start
        if start and (rank := ids.get(token[starts[start] : end])) is not None:
            heappush(heap, (rank, starts[start], start, end))
        if end < size and (rank := ids.get(token[start : ends[end]])) is not None:
            heappush(heap, (rank, start, end, ends[end]))
    return None
