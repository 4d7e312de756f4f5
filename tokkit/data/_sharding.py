"""`write_shards`, which encodes a corpus into files of ids.

The input is divided into *units*, and only the sizes of its files and `shard_tokens` decide how. A
unit's shards depend on nothing outside it. So any machine can write any unit, and a run that is
killed loses only the units that it had begun.
"""

import errno
import os
from itertools import islice
from numbers import Real
from typing import Any

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import (
    Corpus,
    CorpusLike,
    announced,
    as_it_is_now,
    files_of,
    stored_size,
    warn_of_bad_records,
)
from tokkit._corpus.files import File, is_url
from tokkit._corpus.metadata import BESIDE_SHARDS, SHARD_NAME
from tokkit._corpus.streams import first_bytes
from tokkit._encoding.encoding import SPECIAL_MODES
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import check_choice, check_integer, warn
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer, as_tokenizer
from tokkit.data import _fingerprints, _journal, _manifest, _tokens, _units, _version1
from tokkit.data._folder import Folder
from tokkit.data._layouts import Layout
from tokkit.data._manifest import VERSION, Job, Manifest
from tokkit.data._run import Run

MAX_SHARD_TOKENS = 2**31 - 1  # llm.c and Megatron store lengths as int32.
_USUAL_END = "<|endoftext|>"
_FILES_LOOKED_AT, _HEAD = 4, 1 << 18
_USUAL_LLMC_BATCH = 64 * 1024 * 8  # B × T × processes, for GPT-2 on eight GPUs


def write_shards(
    corpus: CorpusLike,
    tok: Tokenizer | StrPath,
    folder: StrPath,
    *,
    format: str = "raw",
    shard_tokens: int = 100_000_000,
    end_token: str | None = "auto",
    validation: float = 0.0,
    seed: int = 0,
    max_workers: int | None = None,
    client: Client | None = None,
    progress: ProgressOption = None,
    special: str = "text",
    begin_token: str | None = None,
) -> dict[str, Any]:
    """Encode a corpus into shards, which are `.bin` files of ids, and write their manifest.

    If a run is stopped, call this again with the same arguments. It keeps what was finished, and
    the result is byte for byte that of an uninterrupted run.

    Args:
        corpus: a path, a folder, a glob, a list of those, an iterator of documents or a `Corpus`.
        tok: a `Tokenizer`, or a path or name for `Tokenizer.load`.
        folder: the folder or fsspec URL to write into. It is made if it doesn't exist.
        format: `"raw"` for only the ids, `"llmc"` for llm.c, `"megatron"` for Megatron-LM, or
            `"nanogpt"` for nanoGPT's one `train.bin` and one `val.bin`.
        shard_tokens: the most tokens that a shard may hold. Most shards hold fewer.
        end_token: the special token to write after each document, or None for none. `"auto"` is
            `<|endoftext|>` if the tokenizer has it, and otherwise its EOS token. The end token also
            separates the documents of a plain-text file, unless the corpus has a `separator`.
        validation: the fraction of the documents to hold out. They go, whole, to the `val` shards.
            Of a large plain-text file without separators, that fraction of the text goes there.
        seed: chooses the documents that are held out.
        max_workers: as in `tokkit.bpe.train`. The shards don't depend on it.
        client: a `dask.distributed.Client`, whose workers then read, encode and write. They must
            all be able to reach the corpus and `folder`.
        progress: as in `tokkit.bpe.train`.
        special: what a special token in a record, or in a document in memory, becomes. With
            `"text"` it is ordinary text, and a warning gives the count. With `"match"` it becomes
            its id, and with `"raise"` it is an error. In a plain-text file it is always its id.
        begin_token: the special token to write before each document, or None for none.

    Returns:
        The content of `manifest.json`. It has the options, the `dtype` of the ids, the `tokens` and
            `documents` in each split, and the name, counts and SHA-256 of each of the `shards`.

    Raises:
        DataError: if the input is bad or changes during the run, if another job is using the
            folder, or if it holds shards from another tokenizer, other inputs or other options.
        ValueError: if `begin_token` or `end_token` is not one of the tokenizer's special tokens.

    Example:
        >>> tok = tokkit.bpe.train(iter(["a b"]), 257, special_tokens=["<|endoftext|>"])
        >>> manifest = tokkit.data.write_shards(iter(["One.", "Two."]), tok, "shards")
        >>> manifest["tokens"]
        {'train': 10, 'val': 0}
        >>> [shard["file"] for shard in manifest["shards"]]
        ['train-00000000-000000.bin']
    """
    tokenizer, source, target = as_tokenizer(tok), as_it_is_now(corpus), Folder.at(folder)
    if check_integer("shard_tokens", shard_tokens, 1) > MAX_SHARD_TOKENS:
        raise ValueError(f"shard_tokens must be at most {MAX_SHARD_TOKENS:,}")
    if not isinstance(validation, Real) or not 0 <= validation < 1:
        raise ValueError(f"validation must be at least 0 and below 1, not {validation!r}")
    if client is not None and any(file.size is None for file in files_of(source)):
        raise ValueError("a cluster's workers can't read a pipe: save the input to a file")
    check_choice("special", special, SPECIAL_MODES)
    if format == "nanogpt" and not validation:
        raise ValueError("nanoGPT needs a val.bin: give validation= (--validation), such as 0.01")
    end_token = _usual_end_token(tokenizer) if end_token == "auto" else end_token
    job = Job(
        version=VERSION,
        format=format,
        dtype=Layout.of(format, tokenizer.vocab_size).dtype,
        vocab_size=tokenizer.vocab_size,
        end_token_id=_special_id(tokenizer, end_token, "end"),
        shard_tokens=int(shard_tokens),
        validation=float(validation),
        seed=check_integer("seed", seed, 0),
        tokenizer=_fingerprints.of_tokenizer(tokenizer._model),
        inputs="",
        special=special,
        begin_token_id=_special_id(tokenizer, begin_token, "begin"),
    )
    resources = Resources(max_workers, client, progress=progress)
    try:
        with target.reserved():
            manifest = _write(job, source, tokenizer, end_token, target, resources)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        advice = f"{error.strerror}. The finished shards are kept: make room and run again"
        raise OSError(error.errno, advice, error.filename) from None
    _warn_of_result(manifest)
    return _manifest.as_document(manifest, manifest.version)


def _write(
    job: Job,
    corpus: Corpus,
    tokenizer: Tokenizer,
    end_token: str | None,
    target: Folder,
    resources: Resources,
) -> Manifest:
    """Nothing is written until the job is known to fit, so a refused one disturbs no other."""
    job.version = _journal.version_to_use(target)
    corpus = announced(_version1.corpus(corpus) if job.version == 1 else corpus)
    corpus = _without_output(corpus, target)
    _warn_of_unused_separators(corpus, end_token)
    job.inputs = _fingerprints.of_inputs(corpus)
    job.input_files = _fingerprints.of_each_file(corpus) if job.version > 1 else ""
    earlier, manifest = _journal.earlier_run(target, job, corpus)

    splitter, trusted = tokenizer._encoding("match").splitter, _fingerprints.covers(corpus)
    tokens_file = _tokens.encode(tokenizer._model)
    if job.format == "nanogpt" and manifest and trusted and _journal.is_whole(target, manifest):
        target.write(_tokens.TOKENS, tokens_file)
        _journal.clear(target, [])  # A run may have been killed just after it joined its shards.
        return manifest
    unit_bytes = _units.unit_bytes(job.shard_tokens)
    workers = scheduling.for_sharding(corpus, splitter, resources, unit_bytes)
    with (
        resources.meter("writing shards", "bytes", stored_size(corpus), workers.count) as meter,
        target.held() as held,
    ):
        finished = _journal.begin(held, job, earlier, manifest, can_repair=trusted)
        units = _units.units(corpus, tokenizer, end_token, job)
        results = Run(job, tokenizer, held, workers, meter).all_units(units, finished, trusted)
        for file in files_of(corpus):
            if not is_url(file.location):  # Asking for each remote file again would take long.
                file.check_unchanged()
        return _journal.finish(held, job, results, manifest, tokens_file)


def _warn_of_unused_separators(corpus: Corpus, end_token: str | None) -> None:
    files = (file for file, options in corpus._sources if not options.separator)
    plain = (f for f in files if isinstance(f, File) and f.format == "text" and f.size)
    for file in islice(plain, _FILES_LOOKED_AT) if end_token != _USUAL_END else ():
        head = first_bytes(file, _HEAD)
        if _USUAL_END.encode() in head and not (end_token and end_token.encode() in head):
            warn(
                f"{file.path} holds {_USUAL_END}, but that is not the end token, so it separates "
                "no documents. If it should, set Corpus(separator=...) or --separator to it"
            )
            return


def _warn_of_result(manifest: Manifest) -> None:
    warn_of_bad_records(manifest.bad_records)
    if count := manifest.special_tokens_as_text:
        warn(
            f"the records hold {count:,} special token{'s' * (count != 1)}, now encoded as "
            "ordinary text. If they are meant as ids, as in a rendered chat, write the shards "
            'again into an empty folder, with special="match" (--on-special match)'
        )
    if not manifest.tokens["train"] or (manifest.validation and not manifest.tokens["val"]):
        warn(
            f"a split is empty (documents: {manifest.documents}). Give more text, or name the "
            "separator between its documents with Corpus(separator=...) or --separator"
        )
    smallest = min(manifest.shards, key=lambda shard: shard.tokens, default=None)
    if manifest.format == "llmc" and smallest and smallest.tokens <= _USUAL_LLMC_BATCH:
        warn(
            f"{smallest.file} has only {smallest.tokens:,} tokens, and llm.c stops at a shard that "
            f"is shorter than one batch. These shards serve a batch size of at most "
            f"{smallest.tokens - 1:,} tokens (B × T × processes). For more, raise shard_tokens or "
            "validation"
        )


def _without_output(corpus: Corpus, target: Folder) -> Corpus:
    """Leave the shards and the manifest out of the corpus, whose folder they may be inside."""
    ours = set()
    for file in files_of(corpus):
        folder, name = os.path.split(file.location)
        if (name in BESIDE_SHARDS or SHARD_NAME.fullmatch(name)) and target.is_at(folder):
            ours.add(file)
    return Corpus._of([entry for entry in corpus._sources if entry[0] not in ours])


def _usual_end_token(tokenizer: Tokenizer) -> str:
    eos = tokenizer.settings.get("eos_token")
    return _USUAL_END if _USUAL_END in tokenizer.special_tokens or not eos else str(eos)


def _special_id(tokenizer: Tokenizer, token: str | None, role: str) -> int | None:
    # Only a special token will do. Any other added token would also match inside a record.
    known = tokenizer.special_tokens
    if token is not None and token not in known:
        raise ValueError(
            f"the {role} token {token!r} is not among the tokenizer's special tokens "
            f"{list(known)[:8]}: name one of them with {role}_token= or --{role}-token, or write "
            f"no {role} token with {role}_token=None or --{role}-token none"
        )
    return None if token is None else known[token]
