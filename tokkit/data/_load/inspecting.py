"""The lines that `tokkit inspect` prints about a folder of shards, and its check of their files."""

import hashlib
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from tokkit._runtime.errors import DataError
from tokkit._runtime.escaping import printable
from tokkit._runtime.resources import Resources
from tokkit.data import _manifest
from tokkit.data._folder import TOKENS, Folder
from tokkit.data._load.stream import Stream
from tokkit.data._manifest import SPLITS
from tokkit.data._shard_formats import mask_name

_PERCENTILES = {"least": 0, "10%": 10, "median": 50, "90%": 90, "99%": 99, "most": 100}
_RUNS, _RUN = 64, 1 << 16  # A large split is sampled, in 64 runs of this many documents.
_SAMPLES, _SAMPLE_TOKENS = 3, 40
_RUNS_SHOWN = 6  # at each end of a chat
_TRAINED = "  trained    "


def describe(folder: Folder, colour: bool = False) -> Iterator[str]:
    """The lines that `tokkit inspect` prints about a folder of shards. They are safe to print."""
    for line in map(printable, _lines(folder)):
        is_trained = colour and line.startswith(_TRAINED)
        yield f"{_TRAINED}\x1b[32m{line.removeprefix(_TRAINED)}\x1b[0m" if is_trained else line


def _lines(folder: Folder) -> Iterator[str]:
    manifest, _ = _manifest.read_finished(folder)
    try:
        stored = _manifest.read_tokens(folder, manifest)
        tokens, special = stored.tokens, set(stored.special)
    except DataError as error:
        tokens, special = None, set()
        yield f"only ids     {error}"

    def shown(ids: list[int]) -> str:
        if tokens is None or max(ids, default=0) >= len(tokens):
            return " ".join(map(str, ids))
        return b"".join(tokens[id] for id in ids).decode(errors="replace")

    yield f"format       {manifest.format}, {manifest.dtype}, version {manifest.version}"
    yield f"vocabulary   {manifest.vocab_size:,} tokens, fingerprint {manifest.tokenizer[:16]}"
    ends = ("begin token", manifest.begin_token_id), ("end token", manifest.end_token_id)
    for name, id in () if manifest.chat else ends:
        text = "none" if id is None else f"{shown([id])}={id}" if tokens else str(id)
        yield f"{name:13}{text}"
    if manifest.bad_records:
        yield f"bad records  {manifest.bad_records:,} were skipped"
    for split in SPLITS:
        shards = sum(shard.split == split for shard in manifest.shards)
        yield ""
        yield (
            f"{split:13}{manifest.tokens[split]:,} tokens, {manifest.documents[split]:,} "
            f"{'chats' if manifest.chat else 'documents'}, {shards:,} shard{'s' * (shards != 1)}"
        )
        try:
            stream = Stream(folder, split, with_documents=True)
        except DataError as error:
            yield f"unreadable   {error}"
            continue
        if shards:
            yield f"lengths      {_percentiles(stream)}"
        if shards and manifest.chat:
            trained = sum(shard.trained or 0 for shard in manifest.shards if shard.split == split)
            yield f"trained      {trained:,} tokens, or {trained / stream.size:.1%}"
            yield from _first_chat(stream, shown, special)
        elif shards:
            for number in sorted({n * stream.documents // _SAMPLES for n in range(_SAMPLES)}):
                start, end = stream.edges(number, number + 1).tolist()
                ids = stream.read(start, min(end, start + _SAMPLE_TOKENS)).tolist()
                yield f"{f'#{number}':13}{shown(ids)}{'...' * (len(ids) < end - start)}"


def _first_chat(
    stream: Stream, shown: Callable[[list[int]], str], special: set[int]
) -> Iterator[str]:
    """A line for each run of ids that are all trained, or all not. A long one loses its middle."""
    span = stream.edges(0, 1).tolist()
    ids, mask = stream.read(*span).tolist(), stream.mask(*span)
    edges = [0, *(np.flatnonzero(np.diff(mask)) + 1).tolist(), len(ids)]
    names = " ".join(shown([id]) for id in dict.fromkeys(ids) if id in special)
    yield f"#0           {len(ids):,} tokens, of which these are special: {names or 'none'}"
    for n, (start, stop) in enumerate(pairwise(edges)):
        if _RUNS_SHOWN <= n < len(edges) - 1 - _RUNS_SHOWN:
            yield from ["  ..."] * (n == _RUNS_SHOWN)
            continue
        text = shown(ids[start:stop])
        if stop - start > 3 * _SAMPLE_TOKENS:
            head, tail = ids[start : start + _SAMPLE_TOKENS], ids[stop - _SAMPLE_TOKENS : stop]
            text = f"{shown(head)} [...] {shown(tail)}"
        yield (_TRAINED if mask[start] else "  context    ") + text


def _percentiles(stream: Stream) -> str:
    total = stream.documents
    firsts = range(0, total, max(_RUN, total // _RUNS))
    lengths = np.concatenate([np.diff(stream.edges(n, min(n + _RUN, total))) for n in firsts])
    values = np.percentile(lengths, list(_PERCENTILES.values()), method="lower").tolist()
    spread = ", ".join(f"{name} {n:,}" for name, n in zip(_PERCENTILES, values, strict=True))
    return spread + f" (in a sample of {len(lengths):,})" * (len(lengths) < total)


def verify(folder: Folder, resources: Resources) -> int:
    """Compare every file with its checksum, and return how many files there are."""
    manifest, sizes = _manifest.read_finished(folder)
    shard_format = manifest.shard_format
    stated = {shard.file: shard.sha256 for shard in manifest.shards}
    stated |= {
        shard_format.index_name(s.file): s.index_sha256 for s in manifest.shards if s.index_sha256
    }
    stated |= {mask_name(s.file): s.mask_sha256 for s in manifest.shards if s.mask_sha256}
    stated |= {TOKENS: manifest.tokens_sha256} if manifest.tokens_sha256 else {}
    workers, total = resources.threads(), sum(sizes.get(name, 0) for name in stated)
    with resources.meter("verifying", "bytes", total, workers.count) as meter:

        def fault(name: str) -> str | None:
            digest = hashlib.sha256()
            for data in folder.chunks(name, sizes[name]) if name in sizes else ():
                digest.update(data)
                meter.add(len(data))
            return None if name in sizes and digest.hexdigest() == stated[name] else name

        damaged = list(filter(None, workers.map(fault, stated, while_waiting=meter.add)))
    if damaged:
        raise DataError(
            f"{folder.location} has {len(damaged):,} missing or damaged of {len(stated):,} files: "
            f"{', '.join(damaged)}. Copy them again, or delete them and run tokkit shard again"
        )
    return len(stated)
