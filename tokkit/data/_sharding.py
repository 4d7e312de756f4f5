"""`write_shards`: a corpus as files of token ids.

The input is divided into *units*, by the sizes of its files and `shard_tokens` alone. A unit's
shards depend on nothing outside it. So any machine can write any unit, and a run that is killed
loses only the units that it had begun.
"""

import errno
import os
from numbers import Real
from typing import Any

import msgspec

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import (
    Corpus,
    CorpusLike,
    as_corpus,
    files_of,
    stored_size,
    warn_of_bad_records,
)
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import check_integer, warn
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer, as_tokenizer
from tokkit.data import _fingerprints, _journal, _units
from tokkit.data._folder import Folder
from tokkit.data._layouts import Layout
from tokkit.data._manifest import MANIFEST, SHARD_NAME, VERSION, Job
from tokkit.data._run import Run

MAX_SHARD_TOKENS = 2**31 - 1


def write_shards(
    corpus: CorpusLike,
    tok: Tokenizer | StrPath,
    folder: StrPath,
    *,
    format: str = "raw",
    shard_tokens: int = 100_000_000,
    end_token: str | None = "<|endoftext|>",
    validation: float = 0.0,
    seed: int = 0,
    max_workers: int | None = None,
    client: Client | None = None,
    progress: ProgressOption = None,
) -> dict[str, Any]:
    """Encode a corpus into `.bin` files and a manifest, which is also returned.

    Called again after it was stopped, it goes on from there.

    Args:
        corpus, max_workers, client, progress: as for `tokkit.bpe.train`.
        tok: a `Tokenizer`, or what `Tokenizer.load` takes.
        folder: a folder or an fsspec URL.
        format: `"raw"` (nanoGPT), `"llmc"` or `"megatron"`.
        shard_tokens: the most tokens that a shard may have.
        end_token: the special token that follows each document, or None.
        validation: the share of the documents that goes to the `val` shards.
        seed: chooses those documents.
    """
    tokenizer, source, target = as_tokenizer(tok), as_corpus(corpus), Folder.at(folder)
    if check_integer("shard_tokens", shard_tokens, 1) > MAX_SHARD_TOKENS:
        raise ValueError(f"shard_tokens must be at most {MAX_SHARD_TOKENS:,}")
    if not isinstance(validation, Real) or not 0 <= validation < 1:
        raise ValueError(f"validation must be at least 0 and below 1, not {validation!r}")
    if client is not None and any(file.size is None for file in files_of(source)):
        raise ValueError("a cluster's workers can't read a pipe: save the input to a file")
    end_token_id = _end_token_id(tokenizer, end_token)
    source = _without_output(source, target)
    resources = Resources(max_workers, client, progress=progress)
    splitter, unit_bytes = tokenizer._encoding("match").splitter, _units.unit_bytes(shard_tokens)
    workers = scheduling.for_sharding(source, splitter, resources, unit_bytes)
    units = _units.units(source, tokenizer, end_token, shard_tokens)
    job = Job(
        version=VERSION,
        format=format,
        dtype=Layout.of(format, tokenizer.vocab_size).dtype,
        vocab_size=tokenizer.vocab_size,
        end_token_id=end_token_id,
        shard_tokens=int(shard_tokens),
        validation=float(validation),
        seed=check_integer("seed", seed, 0),
        tokenizer=_fingerprints.of_tokenizer(tokenizer._model),
        inputs=_fingerprints.of_inputs(source),
    )

    trusted = _fingerprints.covers(source)
    with resources.meter("writing shards", "bytes", stored_size(source), workers.count) as meter:
        try:
            with target.held() as held:
                finished, manifest = _journal.begin(held, job, can_repair=trusted)
                run = Run(job, tokenizer, held, workers, meter)
                results = run.all_units(units, finished, trusted)
                manifest = _journal.finish(held, job, results, manifest)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            advice = f"{error.strerror}. The finished shards are kept: make room and run again"
            raise OSError(error.errno, advice, error.filename) from None
    warn_of_bad_records(manifest.bad_records)
    if not manifest.tokens["train"] or (validation and not manifest.tokens["val"]):
        warn(
            f"a split is empty (documents: {manifest.documents}). A plain-text file is one "
            "document, unless Corpus(separator=...) or --separator says where to cut it"
        )
    described: dict[str, Any] = msgspec.to_builtins(manifest)
    return described


def _without_output(corpus: Corpus, target: Folder) -> Corpus:
    """The shards may lie inside the corpus's own folder."""
    ours = set()
    for file in files_of(corpus):
        folder, name = os.path.split(file.location)
        if folder == target.location and (name == MANIFEST or SHARD_NAME.fullmatch(name)):
            ours.add(file)
    return Corpus._of([entry for entry in corpus._sources if entry[0] not in ours])


def _end_token_id(tokenizer: Tokenizer, end_token: str | None) -> int | None:
    known = tokenizer.special_tokens  # other added tokens would match inside a record too
    if end_token is not None and end_token not in known:
        raise ValueError(
            f"the end token {end_token!r} is not among the tokenizer's special tokens "
            f"{list(known)[:8]}: name one of them with end_token= or --end-token, or use none"
        )
    return None if end_token is None else known[end_token]
