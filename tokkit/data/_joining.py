"""Joins the shards of several units, for the readers that need long files.

nanoGPT reads one file for each split. llm.c and Megatron stop at a shard that is shorter than one
batch or one sample, and each unit's share of a small validation split may be that short.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise

import numpy as np

from tokkit._runtime.arrays import Indices
from tokkit.data._folder import Folder
from tokkit.data._manifest import SPLITS, Job, Shard
from tokkit.data._shard_writer import ShardWriter

_MIN_JOINED_TOKENS = 1 << 22  # GPT-3's largest batch has 3.2 million.


def own_files(job: Job) -> list[str]:
    """The names of a job's files that are not made from the numbers of its units."""
    names = [f"{split}.{suffix}" for split in SPLITS for suffix in ("bin", "ends")]
    return names if job.format == "nanogpt" else []


def join_small_shards(folder: Folder, job: Job, shards: list[Shard]) -> list[Shard]:
    """Join the shards of several units, and return the final list. The units' own files stay.

    nanoGPT reads one file for each split. llm.c and Megatron stop at a shard that is shorter than
    one batch or one sample, and each unit's part of a small validation split may be that short.
    """
    if job.format == "raw":
        return shards
    result = []
    for split in SPLITS:
        own = [shard for shard in shards if shard.split == split]
        if job.format == "nanogpt":
            result += _write_joined(folder, job, own, f"{split}.bin", np.inf)
            continue
        for group in _groups(own, min(_MIN_JOINED_TOKENS, job.shard_tokens // 2)):
            name = group[0].file.replace(".", "-{}.")
            result += (
                _write_joined(folder, job, group, name, job.shard_tokens) if group[1:] else group
            )
    return result


def _groups(shards: list[Shard], least: int) -> list[list[Shard]]:
    """Runs of shards with at least `least` tokens. Each fits in two shards, and most fit in one."""
    groups: list[list[Shard]] = [[]]
    size = 0
    for shard in shards:
        groups[-1].append(shard)
        if (size := size + shard.tokens) >= least:
            groups.append([])
            size = 0
    rest = groups.pop()
    return [*groups[:-1], groups[-1] + rest] if groups else [rest] * bool(rest)


def _write_joined(
    folder: Folder, job: Job, group: list[Shard], name: str, limit: float
) -> list[Shard]:
    """Write the group as one shard, or as two halves if it has more than `limit` tokens."""
    starts = np.cumsum([0, *(shard.tokens for shard in group)]).tolist()
    ends = np.concatenate(
        [_ends(folder, job, s) + at for s, at in zip(group, starts, strict=False)]
    )
    total = starts[-1]
    cuts = [0, total] if total <= limit else [0, _middle(ends, total, int(limit)), total]
    with ExitStack() as cleanup:
        writer = ShardWriter(job, folder, group[0].split, name, cleanup)
        for start, stop in pairwise(cuts):
            for shard, at in zip(group, starts, strict=False):
                for data in _ids(folder, job, shard, start - at, stop - at):
                    writer.write(np.frombuffer(data, job.dtype))
            writer.end_shard(ends[(ends > start if start else ends >= 0) & (ends <= stop)] - start)
        return writer.shards


def _middle(ends: Indices, total: int, limit: int) -> int:
    """The end of a document near the middle, or the middle itself if none is near enough."""
    distances = np.abs(2 * ends - total)
    if not len(ends) or distances.min() > min(total // 2, 2 * limit - total):
        return total // 2
    return int(ends[distances.argmin()])


def _ends(folder: Folder, job: Job, shard: Shard) -> Indices:
    index = folder.read(job.shard_format.index_name(shard.file))
    return job.shard_format.ends_in(index, shard.documents)


def _ids(folder: Folder, job: Job, shard: Shard, start: int, stop: int) -> Iterator[bytes]:
    start, stop = max(start, 0), min(stop, shard.tokens)
    if start < stop:
        yield from folder.chunks(
            shard.file, job.shard_format.size(stop), job.shard_format.size(start)
        )
