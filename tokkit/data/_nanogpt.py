"""Joins a job's shards into the two files that nanoGPT reads, train.bin and val.bin."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from tokkit.data._folder import Folder
from tokkit.data._layouts import ENDS, Layout
from tokkit.data._manifest import SPLITS, Shard

FILES = [f"{split}.{suffix}" for split in SPLITS for suffix in ("bin", "ends")]
_LAYOUT = Layout("nanogpt", "uint16")


def joined(folder: Folder, shards: list[Shard], *, write: bool) -> list[Shard]:
    """The record of each split's one shard. Only with `write` are the files made."""
    result = []
    for split in SPLITS:
        own, name = [shard for shard in shards if shard.split == split], f"{split}.bin"
        ids = (data for shard in own for data in folder.chunks(shard.file))
        hashes = [
            _hashed(folder, name if write else None, ids),
            _hashed(folder, _LAYOUT.index_name(name) if write else None, _ends(folder, own)),
        ]
        tokens, documents = sum(s.tokens for s in own), sum(s.documents for s in own)
        result.append(Shard(name, split, tokens, documents, *hashes))
    return result


def _ends(folder: Folder, shards: list[Shard]) -> Iterator[bytes]:
    before = 0
    for shard in shards:
        ends = np.frombuffer(folder.read(_LAYOUT.index_name(shard.file)), ENDS)
        yield (ends + before).astype(ENDS).tobytes()
        before += shard.tokens


def _hashed(folder: Folder, name: str | None, parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    if name is None:
        for part in parts:
            digest.update(part)
    else:
        with folder.create(name) as file:
            for part in parts:
                digest.update(part)
                file.write(part)
    return digest.hexdigest()
