"""Records what a run has finished so far, so that a later run can resume it.

The journal is a set of hidden files beside the shards: one for the job, and one for each finished
unit. At the end of the run, the manifest replaces them.
"""

import re

import msgspec

from tokkit._runtime.errors import DataError
from tokkit.data import _manifest
from tokkit.data._folder import Folder
from tokkit.data._layouts import Layout
from tokkit.data._manifest import MANIFEST, SHARD_NAME, SPLITS, Job, Manifest, Shard, Unit

_JOB = ".job.json"
_UNIT = re.compile(r"\.unit-(\d{8})\.json")
# These are the temporary files that `atomic_write` leaves behind if the process is killed.
_PARTIAL = re.compile(rf"\.({SHARD_NAME.pattern}|{_UNIT.pattern}|{_JOB}|{MANIFEST})\.\w+\.partial")


def version_to_use(folder: Folder) -> int:
    """A job goes on under the rules of the version that began it."""
    names = folder.sizes()
    if MANIFEST in names:
        return _manifest.read(folder, MANIFEST, Job).version
    if _JOB in names and any(map(_UNIT.fullmatch, names)):
        return _manifest.read(folder, _JOB, Job).version
    return _manifest.VERSION


def begin(folder: Folder, job: Job, can_repair: bool) -> tuple[dict[int, Unit], Manifest | None]:
    """Start or resume a job. Return its intact units, and its manifest if it had finished before.

    A unit with a missing or damaged shard is left out, so that it is written again. In a job that
    had finished, that is allowed only with `can_repair`, which says that the inputs are surely the
    same.
    """
    sizes = folder.sizes()
    units: dict[int, Unit] = {}
    manifest = None
    if MANIFEST in sizes:
        manifest = _manifest.read(folder, MANIFEST, Manifest)
        _check_same(folder, manifest, job)
        for shard in manifest.shards:
            units.setdefault(shard.unit, Unit([])).shards.append(shard)
    elif _JOB in sizes and any(map(_UNIT.fullmatch, sizes)):
        _check_same(folder, _manifest.read(folder, _JOB, Job), job)
        for match in filter(None, map(_UNIT.fullmatch, sizes)):
            units[int(match[1])] = _manifest.read(folder, match[0], Unit)
    elif _JOB not in sizes and any(map(SHARD_NAME.fullmatch, sizes)):
        raise DataError(f"{folder.location} holds shards without a manifest: use an empty folder")
    else:  # No unit is finished, so there is nothing to resume, and any job may start here.
        folder.write(_JOB, _manifest.encode(job))

    for name in filter(_PARTIAL.fullmatch, sizes):
        folder.remove(name)
    layout = Layout(job.format, job.dtype)
    intact = {
        number: unit
        for number, unit in units.items()
        if all(_has_its_size(shard, layout, sizes) for shard in unit.shards)
    }
    if manifest and not can_repair and len(intact) < len(units):
        raise DataError(
            f"{folder.location} has a damaged shard, and tokkit can't tell whether these inputs "
            "are the same as before: write into an empty folder"
        )
    return intact, manifest


def record(folder: Folder, number: int, unit: Unit) -> None:
    folder.write(f".unit-{number:08}.json", _manifest.encode(unit))


def finish(folder: Folder, job: Job, units: dict[int, Unit], before: Manifest | None) -> Manifest:
    """Write the manifest, and remove the journal and any shards that the manifest doesn't list.

    `before` is the manifest of an earlier run, if there is one. It stays, and the new one must
    match.
    """
    shards = [shard for unit in units.values() for shard in unit.shards]
    shards.sort(key=lambda shard: shard.file)
    manifest = Manifest(
        **msgspec.structs.asdict(job),
        tokens={name: sum(s.tokens for s in shards if s.split == name) for name in SPLITS},
        documents={name: sum(s.documents for s in shards if s.split == name) for name in SPLITS},
        bad_records=before.bad_records if before else sum(u.bad_records for u in units.values()),
        shards=shards,
    )
    if before is None:
        folder.write(MANIFEST, _manifest.encode(manifest))
    listed = {shard.file.removesuffix(".bin") for shard in (before or manifest).shards}
    for name in folder.sizes():
        is_stray = SHARD_NAME.fullmatch(name) and name[:-4] not in listed
        if is_stray or name == _JOB or _UNIT.fullmatch(name) or _PARTIAL.fullmatch(name):
            folder.remove(name)
    if before is not None and manifest != before:
        raise changed(folder, "the inputs")
    return manifest


def changed(folder: Folder, what: str) -> DataError:
    """The error for a folder whose job differs from this one in `what`."""
    return DataError(
        f"{folder.location} holds the shards of another job: {what} changed. "
        "Go back to what that job used, or write into an empty folder, without even hidden files"
    )


def _has_its_size(shard: Shard, layout: Layout, sizes: dict[str, int]) -> bool:
    # An index may have one more entry, for a document that goes on in the next shard.
    of_index = layout.index_size(shard.documents), layout.index_size(shard.documents + 1)
    return sizes.get(shard.file) == layout.size(shard.tokens) and (
        shard.index_sha256 is None or sizes.get(shard.file.replace(".bin", ".idx")) in of_index
    )


def _check_same(folder: Folder, before: Job, job: Job) -> None:
    # The fingerprints come first, because a new tokenizer also changes fields such as `vocab_size`.
    for field in ("tokenizer", "inputs", *Job.__struct_fields__):
        if getattr(before, field) != getattr(job, field):
            raise changed(folder, f"the {field}" if field in ("tokenizer", "inputs") else field)
