"""Records what a run has finished so far, so that a later run can resume it.

The journal is a set of hidden files beside the shards: one for the job, and one for each finished
unit. At the end of the run, the manifest replaces them.
"""

import re

import msgspec

from tokkit._corpus.corpus import Corpus, no_documents
from tokkit._runtime.errors import DataError
from tokkit.data import _manifest
from tokkit.data._folder import BESIDE_SHARDS, MANIFEST, RUN, SHARD_NAME, TOKENS, Folder
from tokkit.data._manifest import SPLITS, VERSION, Job, Manifest, Shard, Unit
from tokkit.data._shard_formats import mask_name, mask_size
from tokkit.data._write import fingerprints, shard_writer

_JOB = ".job.json"
_UNIT = re.compile(r"\.unit-(\d{8})\.json")
# These are the temporary files that `atomic_write` leaves behind if the process is killed.
_OURS = "|".join([SHARD_NAME.pattern, _UNIT.pattern, _JOB, RUN, *BESIDE_SHARDS])
_PARTIAL = re.compile(rf"\.({_OURS})\.\w+\.partial")


def earlier_run(
    folder: Folder, job: Job, inputs: Corpus
) -> tuple[dict[int, Unit], Manifest | None]:
    """The units that an earlier run finished, and its manifest if it had finished them all.

    This raises an error if the folder holds another job. It changes no file, but `job` takes over
    that run's `time`.
    """
    names = folder.sizes()
    units: dict[int, Unit] = {}
    if MANIFEST in names:
        manifest = _manifest.read(folder, MANIFEST, Manifest)
        _check_version(folder, manifest, "Use the folder as it is")
        _check_same(folder, manifest, job, inputs)
        for shard in manifest.shards:
            if shard.unit is not None:
                units.setdefault(shard.unit, Unit([])).shards.append(shard)
        digests = dict(enumerate(manifest.units))  # A unit whose shards were joined is incomplete.
        return {n: unit for n, unit in units.items() if unit.digest == digests.get(n)}, manifest
    if _JOB in names:
        begun = _manifest.read(folder, _JOB, Job)
        _check_version(folder, begun, "Finish its job with that tokkit")
        for match in filter(None, map(_UNIT.fullmatch, names)):
            units[int(match[1])] = _manifest.read(folder, match[0], Unit)
        if units:
            _check_same(folder, begun, job, inputs)
    elif any(map(_is_numbered_shard, names)):
        raise DataError(f"{folder.location} holds shards without a manifest: use an empty folder")
    taken = [name for name in names if name == TOKENS or name in shard_writer.own_files(job)]
    if taken and not units:
        raise DataError(f"{folder.path(min(taken))} would be replaced: use another folder")
    return units, None


def begin(folder: Folder, job: Job, units: dict[int, Unit], is_new: bool) -> dict[int, Unit]:
    """Start or resume a job, and return those of its earlier run's units that are intact."""
    sizes = folder.sizes()
    if is_new:  # There is nothing to resume, so any job may start here.
        folder.write(_JOB, _manifest.encode(job))
    for name in filter(_PARTIAL.fullmatch, sizes):
        folder.remove(name)
    return {number: unit for number, unit in units.items() if are_intact(unit.shards, job, sizes)}


def record(folder: Folder, number: int, unit: Unit) -> None:
    folder.write(f".unit-{number:08}.json", _manifest.encode(unit))


def finish(
    folder: Folder, job: Job, units: list[Unit], before: Manifest | None, tokens_file: bytes
) -> Manifest:
    """Join the small shards, write the manifest, and remove all that it doesn't list.

    `before` is the manifest of an earlier run, if this one only wrote its damaged shards again.
    """
    if before and before.units != [unit.digest for unit in units]:
        raise changed(folder, "the inputs")
    shards = sorted((shard for unit in units for shard in unit.shards), key=lambda s: s.file)
    bad_records = sum(unit.bad_records for unit in units)
    if error := _empty_split(job, shards, bad_records):
        clear(folder, [])  # Otherwise the folder would refuse the corrected job.
        raise error
    shards = shard_writer.join_small_shards(folder, job, shards)
    tokens, documents = _manifest.totals(shards)
    text_bytes = {name: sum(unit.text_bytes.get(name, 0) for unit in units) for name in SPLITS}
    manifest = before or Manifest(
        **msgspec.structs.asdict(job),
        tokens=tokens,
        documents=documents,
        bad_records=bad_records,
        special_tokens_as_text=sum(unit.special_tokens_as_text for unit in units),
        tokens_sha256=_manifest.checksum(tokens_file),
        text_bytes=None if job.chat else text_bytes,
        units=[unit.digest for unit in units],
        shards=shards,
    )
    complete(folder, manifest, tokens_file)
    return manifest


def complete(folder: Folder, manifest: Manifest, tokens_file: bytes) -> None:
    """The last steps, which a run that was killed during them takes again."""
    if _manifest.checksum(tokens_file) == manifest.tokens_sha256:
        folder.write(TOKENS, tokens_file)
    if MANIFEST not in folder.sizes():
        folder.write(MANIFEST, _manifest.encode(manifest))
    clear(folder, manifest.shards)


def clear(folder: Folder, shards: list[Shard]) -> None:
    """Remove the journal, and every shard but these."""
    listed = {shard.file.removesuffix(".bin") for shard in shards}
    for name in sorted(folder.sizes(), reverse=True):  # The job's own file goes last.
        is_journal = name == _JOB or _UNIT.fullmatch(name) or _PARTIAL.fullmatch(name)
        if is_journal or (_is_numbered_shard(name) and name.rpartition(".")[0] not in listed):
            folder.remove(name)


def are_intact(shards: list[Shard], job: Job, sizes: dict[str, int]) -> bool:
    shard_format = job.shard_format
    return all(
        sizes.get(shard.file) == shard_format.size(shard.tokens)
        and sizes.get(shard_format.index_name(shard.file))
        in shard_format.index_sizes(shard.documents)
        and (not job.chat or sizes.get(mask_name(shard.file)) == mask_size(shard.tokens))
        for shard in shards
    )


def changed(folder: Folder, what: str, where: str | None = None) -> DataError:
    """The error for a folder whose job differs from this one in `what`."""
    return DataError(
        f"{folder.location} holds the shards of another job: {what} changed"
        f"{f' ({where})' if where else ''}. Go back to what that job used, or write into an empty "
        "folder, without even hidden files"
    )


def _is_numbered_shard(name: str) -> bool:
    """A file such as train.bin may be the user's own, but one with a unit's number is tokkit's."""
    return bool(SHARD_NAME.fullmatch(name)) and "-" in name


def _empty_split(job: Job, shards: list[Shard], bad_records: int) -> DataError | None:
    if not shards:
        return no_documents(bad_records)
    tokens, documents = _manifest.totals(shards)
    if not job.validation or all(tokens.values()):
        return None
    count = sum(documents.values())
    return DataError(
        f"the {'val' if tokens['train'] else 'train'} split would be empty, with {count:,} "
        f"document{'s' * (count != 1)} and validation={job.validation}: change validation, "
        + (
            "or give more chats"
            if job.chat
            else "give more text, or name the separator between its documents with "
            "Corpus(separator=...) or --separator"
        )
    )


def _check_version(folder: Folder, before: Job, advice: str) -> None:
    if before.version != VERSION:
        raise DataError(
            f"{folder.location} holds shards of version {before.version}, from an earlier tokkit, "
            f"and nothing is written there. {advice}, or name a new folder"
        )


def _check_same(folder: Folder, before: Job, job: Job, inputs: Corpus) -> None:
    # The fingerprints come first, because a new tokenizer also changes fields such as `vocab_size`.
    if before.tokenizer != job.tokenizer:
        raise changed(folder, "the tokenizer")
    if before.inputs != job.inputs:
        raise changed(folder, "the inputs", fingerprints.difference(before.input_files, inputs))
    if before.chat != job.chat:
        raise changed(folder, "the chat template or its options")
    job.time = before.time  # The dates in the shards stay those of the first run.
    for field in Job.__struct_fields__:
        if getattr(before, field) != getattr(job, field):
            raise changed(folder, field)
