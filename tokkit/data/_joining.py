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

LEAST_TOKENS = 1 << 22  # GPT-3's largest batch has 3.2 million.


def own_files(job: Job) -> list[str]:
    """The names of a job's files that are not made from the numbers of its units."""
    names = [f"{split}.{suffix}" for split in SPLITS for suffix in ("bin", "ends")]
    return names if job.format == "nanogpt" else []


def joined(folder: Folder, job: Job, shards: list[Shard]) -> list[Shard]:
    """Write the joined shards, and return the final list. The units' own files stay."""
    if job.format == "raw":
        return shards
    result = []
    for split in SPLITS:
        own = [shard for shard in shards if shard.split == split]
        if job.format == "nanogpt":
            result += _written(folder, job, own, f"{split}.bin", np.inf)
            continue
        for group in _groups(own, min(LEAST_TOKENS, job.shard_tokens // 2)):
            name = group[0].file.replace(".", "-{}.")
            result += _written(folder, job, group, name, job.shard_tokens) if group[1:] else group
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


def _written(folder: Folder, job: Job, group: list[Shard], name: str, most: float) -> list[Shard]:
    """Write the group as one shard, or as two halves if it has more than `most` tokens."""
    starts = np.cumsum([0, *(shard.tokens for shard in group)]).tolist()
    ends = np.concatenate(
        [_ends(folder, job, s) + at for s, at in zip(group, starts, strict=False)]
    )
    total = starts[-1]
    cuts = [0, total] if total <= most else [0, _middle(ends, total, int(most)), total]
    with ExitStack() as cleanup:
        writer = ShardWriter(job, folder, group[0].split, name, cleanup)
        for start, stop in pairwise(cuts):
            for shard, at in zip(group, starts, strict=False):
                for data in _ids(folder, job, shard, start - at, stop - at):
                    writer.write(np.frombuffer(data, job.dtype))
            writer.end_shard(ends[(ends > start if start else ends >= 0) & (ends <= stop)] - start)
        return writer.shards


def _middle(ends: Indices, total: int, most: int) -> int:
    """The end of a document near the middle, or the middle itself if none is near enough."""
    distances = np.abs(2 * ends - total)
    if not len(ends) or distances.min() > min(total // 2, 2 * most - total):
        return total // 2
    return int(ends[distances.argmin()])


def _ends(folder: Folder, job: Job, shard: Shard) -> Indices:
    return job.layout.ends_in(folder.read(job.layout.index_name(shard.file)))[: shard.documents]


def _ids(folder: Folder, job: Job, shard: Shard, start: int, stop: int) -> Iterator[bytes]:
    start, stop = max(start, 0), min(stop, shard.tokens)
    if start < stop:
        yield from folder.chunks(shard.file, job.layout.size(stop), job.layout.size(start))
