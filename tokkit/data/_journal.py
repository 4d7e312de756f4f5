"""Records what a run has finished so far, so that a later run can resume it.

The journal is a set of hidden files beside the shards: one for the job, and one for each finished
unit. At the end of the run, the manifest replaces them.
"""

import re

import msgspec

from tokkit._corpus.corpus import Corpus
from tokkit._corpus.metadata import BESIDE_SHARDS, SHARD_NAME
from tokkit._runtime.errors import DataError
from tokkit.data import _fingerprints, _manifest, _nanogpt
from tokkit.data._folder import Folder
from tokkit.data._layouts import Layout
from tokkit.data._manifest import MANIFEST, SPLITS, Job, Manifest, Shard, Unit
from tokkit.data._tokens import TOKENS

_JOB = ".job.json"
_UNIT = re.compile(r"\.unit-(\d{8})\.json")
# These are the temporary files that `atomic_write` leaves behind if the process is killed.
_OURS = "|".join([SHARD_NAME.pattern, _UNIT.pattern, _JOB, *BESIDE_SHARDS])
_PARTIAL = re.compile(rf"\.({_OURS})\.\w+\.partial")


def version_to_use(folder: Folder) -> int:
    """A job goes on under the rules of the version that began it."""
    names = folder.sizes()
    if MANIFEST in names:
        return _manifest.read(folder, MANIFEST, Job).version
    if _JOB in names and any(map(_UNIT.fullmatch, names)):
        return _manifest.read(folder, _JOB, Job).version
    return _manifest.VERSION


def earlier_run(
    folder: Folder, job: Job, inputs: Corpus
) -> tuple[dict[int, Unit], Manifest | None]:
    """The units that an earlier run finished, and its manifest if it had finished them all.

    This raises an error if the folder holds another job, and it changes nothing.
    """
    names = folder.sizes()
    units: dict[int, Unit] = {}
    if MANIFEST in names:
        manifest = _manifest.read(folder, MANIFEST, Manifest)
        _check_same(folder, manifest, job, inputs)
        for shard in manifest.shards if job.format != "nanogpt" else ():  # Those are joined.
            units.setdefault(shard.unit, Unit([])).shards.append(shard)
        return units, manifest
    if _JOB in names and any(map(_UNIT.fullmatch, names)):
        _check_same(folder, _manifest.read(folder, _JOB, Job), job, inputs)
        for match in filter(None, map(_UNIT.fullmatch, names)):
            units[int(match[1])] = _manifest.read(folder, match[0], Unit, job.version)
    elif _JOB not in names and any(map(SHARD_NAME.fullmatch, names)):
        raise DataError(f"{folder.location} holds shards without a manifest: use an empty folder")
    elif _JOB not in names:
        ours = [TOKENS, *(_nanogpt.FILES if job.format == "nanogpt" else ())]
        if taken := names.keys() & ours:
            raise DataError(f"{folder.path(min(taken))} would be replaced: use another folder")
    return units, None


def begin(
    folder: Folder, job: Job, units: dict[int, Unit], manifest: Manifest | None, can_repair: bool
) -> dict[int, Unit]:
    """Start or resume a job, and return those of its earlier run's units that are intact.

    A unit with a missing or damaged shard is left out, so that it is written again. In a job that
    had finished, that is allowed only with `can_repair`, which says that the inputs are surely the
    same.
    """
    sizes = folder.sizes()
    if not units and manifest is None:  # There is nothing to resume, so any job may start here.
        folder.write(_JOB, _manifest.encode(job, job.version))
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
    return intact


def record(folder: Folder, job: Job, number: int, unit: Unit) -> None:
    folder.write(f".unit-{number:08}.json", _manifest.encode(unit, job.version))


def finish(
    folder: Folder, job: Job, units: dict[int, Unit], before: Manifest | None, tokens_file: bytes
) -> Manifest:
    """Write the manifest, and remove the journal and the shards that it doesn't list.

    `before` is the manifest of an earlier run, if there is one. It stays, with every shard, and the
    new one must match.
    """
    shards = [shard for unit in units.values() for shard in unit.shards]
    shards.sort(key=lambda shard: shard.file)
    is_joined = job.format == "nanogpt"
    if is_joined:
        shards = _joined(folder, shards, before)
    tokens, documents = _manifest.totals(shards)
    counted: list[Manifest] | list[Unit] = [before] if before else list(units.values())
    manifest = Manifest(
        **msgspec.structs.asdict(job),
        tokens=tokens,
        documents=documents,
        bad_records=sum(each.bad_records for each in counted),
        special_tokens_as_text=sum(each.special_tokens_as_text for each in counted),
        tokens_sha256=_manifest.checksum(tokens_file) if job.version > 1 else None,
        shards=shards,
    )
    if job.version > 1 and before in (None, manifest):
        folder.write(TOKENS, tokens_file)
    if before is None:
        folder.write(MANIFEST, _manifest.encode(manifest, job.version))
    clear(folder, shards if before is None or is_joined else None)
    if before is not None and manifest != before:
        raise changed(folder, "the inputs", f"or else {MANIFEST} is damaged")
    return manifest


def clear(folder: Folder, shards: list[Shard] | None) -> None:
    """Remove the journal. If `shards` are given, remove the units' other shards too."""
    listed = {shard.file.removesuffix(".bin") for shard in shards or ()}
    for name in sorted(folder.sizes(), reverse=True):  # The job's own file goes last.
        is_unlisted = SHARD_NAME.fullmatch(name) and name.rpartition(".")[0] not in listed
        is_journal = name == _JOB or _UNIT.fullmatch(name) or _PARTIAL.fullmatch(name)
        if is_journal or (is_unlisted and shards is not None):
            folder.remove(name)


def _joined(folder: Folder, shards: list[Shard], before: Manifest | None) -> list[Shard]:
    """The files of an earlier run are replaced only by the same bytes."""
    if before and (joined := _nanogpt.joined(folder, shards, write=False)) != before.shards:
        return joined
    if empty := [split for split in SPLITS if all(shard.split != split for shard in shards)]:
        clear(folder, [])  # Otherwise the folder would refuse the corrected job.
        raise DataError(
            f"{empty[0]}.bin would be empty, and nanoGPT needs both files: give more text, change "
            "validation, or name the separator between the documents"
        )
    return _nanogpt.joined(folder, shards, write=True)


def is_whole(folder: Folder, manifest: Manifest) -> bool:
    sizes, layout = folder.sizes(), Layout(manifest.format, manifest.dtype)
    return all(_has_its_size(shard, layout, sizes) for shard in manifest.shards)


def changed(folder: Folder, what: str, where: str | None = None) -> DataError:
    """The error for a folder whose job differs from this one in `what`."""
    return DataError(
        f"{folder.location} holds the shards of another job: {what} changed"
        f"{f' ({where})' if where else ''}. Go back to what that job used, or write into an empty "
        "folder, without even hidden files"
    )


def _has_its_size(shard: Shard, layout: Layout, sizes: dict[str, int]) -> bool:
    return sizes.get(shard.file) == layout.size(shard.tokens) and (
        shard.index_sha256 is None
        or sizes.get(layout.index_name(shard.file)) in layout.index_sizes(shard.documents)
    )


def _check_same(folder: Folder, before: Job, job: Job, inputs: Corpus) -> None:
    # The fingerprints come first, because a new tokenizer also changes fields such as `vocab_size`.
    if before.tokenizer != job.tokenizer:
        raise changed(folder, "the tokenizer")
    if before.inputs != job.inputs:
        raise changed(folder, "the inputs", _fingerprints.difference(before.input_files, inputs))
    for field in Job.__struct_fields__:
        if getattr(before, field) != getattr(job, field):
            raise changed(folder, field)
