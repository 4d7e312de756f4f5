"""tiktoken's rank files: one `base64(token) rank` a line.

tiktoken has no merge list. It joins any two neighbours that spell a token, the lowest id first,
and takes a word that is a token whole. Still, only one pair can ever make a given token: between
the token's two ends, the joins happen just as they would if it stood alone. So encoding each token
on its own finds a merge list that gives the same ids.
"""

import base64
from dataclasses import replace
from heapq import heappop, heappush

from tokkit._formats.common import Rendered, refuse_extras
from tokkit._model import Model
from tokkit._pretokenize.patterns import KNOWN

FILE_NAME = "tokenizer.tiktoken"
MAX_TOKEN_BYTES = 4096


def render(model: Model) -> Rendered:
    refuse_extras(model, whole_words=True)
    vocab = {token: spelling for token, spelling in sorted(model.vocab.items()) if spelling}
    implied = _with_merges(vocab)
    needed = set(implied.merges)
    # Any other merge is one whose pair never comes about.
    if [merge for merge in model.merges if merge in needed] != implied.merges:
        raise ValueError(
            "tiktoken merges in the order of the ids, which is not the order of these merges: "
            'use format="huggingface"'
        )
    if implied.whole_words and not model.whole_words:
        raise ValueError(
            'tiktoken would use a token that these merges never make: use format="huggingface"'
        )
    lines = (b"%s %d\n" % (base64.b64encode(spelling), token) for token, spelling in vocab.items())
    specials = {token.text: token.id for token in model.added}
    pattern = r"[\s\S]+" if model.pattern is None else model.pattern
    advice = (
        "a rank file holds no pattern and no special tokens: give tiktoken.Encoding "
        f"pat_str={pattern!r} and special_tokens={specials!r}"
    )
    if model.pattern is not None and model.pattern not in KNOWN:
        advice += ". tiktoken drops what a pattern skips, so this one must match all of your text"
    return Rendered({FILE_NAME: b"".join(lines)}, advice)


def parse(data: bytes) -> Model:
    vocab: dict[int, bytes] = {}
    for number, line in enumerate(data.splitlines(), 1):
        if not line.strip():
            continue
        try:
            spelling, rank = line.split()
            token, decoded = int(rank), base64.b64decode(spelling, validate=True)
        except ValueError:
            raise ValueError(f"line {number} is not `base64(token) rank`") from None
        if token in vocab:
            raise ValueError(f"line {number} repeats the rank {token}")
        vocab[token] = decoded
    return _with_merges(dict(sorted(vocab.items())))


def _with_merges(vocab: dict[int, bytes]) -> Model:
    ids = {spelling: token for token, spelling in vocab.items()}
    model = Model(vocab, [], None)
    for token, spelling in vocab.items():
        if len(spelling) > MAX_TOKEN_BYTES:
            raise ValueError(f"the token {token} is over {MAX_TOKEN_BYTES:,} bytes long")
        if len(spelling) > 1:
            if pair := _last_pair(spelling, ids):
                model.merges.append((*pair, token))
            elif not model.whole_words:
                model = replace(model, whole_words=True)
    return model


def _last_pair(spelling: bytes, ids: dict[bytes, int]) -> tuple[int, int] | None:
    """The two tokens that tiktoken joins last, if it gets as far as the whole spelling."""
    size = len(spelling)
    # The part that starts at i ends at ends[i]; the part that ends at i starts at starts[i].
    ends, starts = list(range(1, size + 1)), list(range(-1, size))
    pairs = ((ids.get(spelling[at : at + 2]), at, at + 1, at + 2) for at in range(size - 1))
    heap = sorted((rank, a, b, c) for rank, a, b, c in pairs if rank is not None)
    while heap:
        _, start, seam, end = heappop(heap)
        if ends[start] != seam or ends[seam] != end:
            continue
        if end - start == size:
            left, right = spelling[:seam], spelling[seam:]
            return (ids[left], ids[right]) if left in ids and right in ids else None
        ends[start], ends[seam], starts[end] = end, 0, start
        if start and (rank := ids.get(spelling[starts[start] : end])) is not None:
            heappush(heap, (rank, starts[start], start, end))
        if end < size and (rank := ids.get(spelling[start : ends[end]])) is not None:
            heappush(heap, (rank, start, end, ends[end]))
    return None
