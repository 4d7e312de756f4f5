"""`write_shards` and `write_chats`, which encode a corpus into files of ids.

The input is divided into *units*, and only the sizes of its files and `shard_tokens` decide how. A
unit's shards depend on nothing outside it. So any machine can write any unit, and a run that is
killed loses only the units that it had begun.
"""

import errno
from collections.abc import Iterable, Mapping
from datetime import datetime
from numbers import Real
from typing import Any

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import (
    Corpus,
    CorpusLike,
    as_corpus,
    files_of,
    finish_reading,
    of_chats,
    stored_size,
    warn_of_bad_records,
    without_chats,
)
from tokkit._corpus.files import File, RemoteFile
from tokkit._encoding.encoding import SPECIAL_MODES
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError, check_choice, check_integer, warn
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer, as_tokenizer
from tokkit.data import _manifest
from tokkit.data._folder import BESIDE_SHARDS, SHARD_NAME, Folder
from tokkit.data._manifest import VERSION, Job, Manifest
from tokkit.data._shard_formats import dtype_for
from tokkit.data._write import fingerprints, journal, special_tokens
from tokkit.data._write.run import Encode, Run, TextEncoding
from tokkit.data._write.units import unit_bytes, units_of

MAX_SHARD_TOKENS = 2**31 - 1  # llm.c and Megatron store lengths as int32.
_MIN_CHAT_BYTES_FOR_PROCESSES = 1 << 24  # Less is done before they would have started.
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
    special: str = "auto",
    begin_token: str | None = "auto",
) -> dict[str, Any]:
    """Encode a corpus into shards, which are `.bin` files of ids, and write their manifest.

    If a run is stopped, call this again with the same arguments. It keeps what was finished, and
    the result is byte for byte that of an uninterrupted run.

    In a `.txt` file or one without a suffix, `<|endoftext|>` separates the documents, unless the
    corpus has a `separator`. Any other plain-text file is one document.

    Args:
        corpus: a path, a folder, a glob, a list of those, an iterator of documents or a `Corpus`.
        tok: a `Tokenizer`, or a path or name for `Tokenizer.load`.
        folder: the folder or fsspec URL to write into. It is made if it doesn't exist.
        format: `"raw"` for only the ids, `"llmc"` for llm.c, `"megatron"` for Megatron-LM, or
            `"nanogpt"` for nanoGPT's one `train.bin` and one `val.bin`.
        shard_tokens: the most tokens that a shard may hold. Most shards hold fewer.
        end_token: the special token to write after each document, or None for none. `"auto"` is
            `<|endoftext|>` if the tokenizer has it, and otherwise its EOS token.
        validation: the fraction of the documents to hold out, for the `val` shards. A hash of each
            document's text chooses, so copies of a text stay together. Of a long plain-text file
            without separators, that fraction of the text goes there.
        seed: chooses the documents that are held out.
        max_workers: as in `tokkit.bpe.train`. The shards don't depend on it.
        client: a `dask.distributed.Client`, whose workers then read, encode and write. They must
            all be able to reach the corpus and `folder`.
        progress: as in `tokkit.bpe.train`.
        special: what a special token inside a document becomes. With `"text"` it is ordinary text,
            with `"match"` it becomes its id, and with `"raise"` it is an error. `"auto"` is like
            `"text"`, but stops if the documents look like rendered chats.
        begin_token: the special token to write before each document, or None for none. `"auto"` is
            the one that the model's template puts before a text, if there is one.

    Returns:
        The content of `manifest.json`. It has the options, the `dtype` of the ids, the `tokens` and
            `documents` in each split, and the name, counts and SHA-256 of each of the `shards`.

    Raises:
        DataError: if the input is bad or changes during the run, if a split would be empty, if
            another job is using the folder, or if it holds shards from an earlier tokkit, another
            tokenizer, other inputs or other options.
        ValueError: if `begin_token` or `end_token` is not one of the tokenizer's special tokens.

    Example:
        >>> tok = tokkit.bpe.train(iter(["a b"]), 257, special_tokens=["<|endoftext|>"])
        >>> manifest = tokkit.data.write_shards(iter(["One.", "Two."]), tok, "shards")
        >>> manifest["tokens"]
        {'train': 10, 'val': 0}
        >>> [shard["file"] for shard in manifest["shards"]]
        ['train-00000000-000000.bin']
    """
    tokenizer, source = as_tokenizer(tok), without_chats(as_corpus(corpus))
    check_choice("special", special, ("auto", *SPECIAL_MODES))
    job = _job(tokenizer, format, shard_tokens, validation, seed)
    if format == "nanogpt" and not validation:
        raise ValueError("nanoGPT needs a val.bin: give validation= (--validation), such as 0.01")
    job.special = "text" if special == "auto" else special
    job.end_token_id = special_tokens.end_token_id(tokenizer, end_token)
    job.begin_token_id = special_tokens.begin_token_id(tokenizer, begin_token)
    resources = Resources(max_workers, client, progress=progress)
    return _run(job, source, tokenizer, TextEncoding(special == "auto"), folder, resources)


def write_chats(
    sources: CorpusLike,
    tok: Tokenizer | StrPath,
    folder: StrPath,
    *,
    shard_tokens: int = 100_000_000,
    validation: float = 0.0,
    seed: int = 0,
    max_workers: int | None = None,
    client: Client | None = None,
    progress: ProgressOption = None,
    on_bad: str | None = None,
    drop: str | Iterable[str] = (),
    variables: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Encode conversations into shards, with a mask of the tokens that a model is to learn.

    Each conversation is encoded as by `Tokenizer.encode_chat`. If the template drops the reasoning
    of earlier turns, each such turn gets a sample of its own, and is trained only there. A run that
    is stopped resumes as one of `write_shards` does.

    A record holds `messages`, ShareGPT's `conversations`, Alpaca's `instruction`, `input` and
    `output`, or `prompt` and `completion`. It may also have `system`, `tools` and
    `chat_template_kwargs`. With `Corpus(text_key=...)`, you can name another field of messages, or
    the two fields of a question and its answer. Contents and the arguments of calls are given to
    the template in the form that it takes.

    Args:
        sources: a path, a folder, a glob, a list of those, a table, a `Corpus`, or the
            conversations themselves, each as a record or a list of messages.
        tok: a `Tokenizer` with a chat template, or a path or name for `Tokenizer.load`.
        folder: the folder or fsspec URL to write into. It is made if it doesn't exist.
        shard_tokens: the most tokens that a shard may hold.
        validation: the fraction of the conversations to hold out, for the `val` shards. A hash of
            each one's contents chooses.
        seed: chooses the conversations that are held out.
        max_workers: as in `write_shards`.
        client: as in `write_shards`.
        progress: as in `write_shards`.
        on_bad: what to do with a conversation that is broken, or that the template refuses or
            leaves a part of out. `"raise"` raises `DataError`. `"skip"` leaves it out, and warns of
            how many there were. None follows the `Corpus`, whose default is `"raise"`.
        drop: `"reasoning"`, `"tools"` or both, if you accept that the template has no place for
            them. Otherwise, a conversation that has them is a bad one.
        variables: other variables for the template, as in `Tokenizer.render_chat`.

    Returns:
        The content of `manifest.json`, as for `write_shards`. Its `documents` count the samples,
            and each of the `shards` says how many of its tokens are `trained`.

    Raises:
        DataError: as for `write_shards`, or if a conversation is bad.
        ValueError: if the tokenizer has no chat template, or one that gives no exact mask.

    Example:
        >>> tok = tokkit.bpe.train(iter(["Hi"]), 257, special_tokens=["<end>"])
        >>> loop = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}"
        >>> prompt = "{% if add_generation_prompt %}assistant:{% endif %}"
        >>> tok = tok.with_settings(chat_template=loop + prompt)
        >>> records = [{"prompt": "Hi", "completion": "Yes?"}]
        >>> [shard] = tokkit.data.write_chats(records, tok, "chats")["shards"]
        >>> shard["tokens"], shard["trained"]
        (25, 6)
    """
    from tokkit.data._write.chats import ChatEncoding  # It loads Jinja.

    tokenizer, source = as_tokenizer(tok), of_chats(sources, on_bad)
    encode = ChatEncoding(
        dict(variables or {}), frozenset([drop] if isinstance(drop, str) else drop)
    )
    job = _job(tokenizer, "raw", shard_tokens, validation, seed)
    encode.check(tokenizer)
    job.chat = encode.digest(tokenizer)
    if encode.reads_the_clock(tokenizer):
        job.time = datetime.now().isoformat(timespec="seconds")
    resources = Resources(max_workers, client, progress=progress)
    return _run(job, source, tokenizer, encode, folder, resources)


def _job(tokenizer: Tokenizer, format: str, shard_tokens: int, validation: float, seed: int) -> Job:
    if check_integer("shard_tokens", shard_tokens, 1) > MAX_SHARD_TOKENS:
        raise ValueError(f"shard_tokens must be at most {MAX_SHARD_TOKENS:,}")
    if not isinstance(validation, Real) or not 0 <= validation < 1:
        raise ValueError(f"validation must be at least 0 and below 1, not {validation!r}")
    return Job(
        version=VERSION,
        format=format,
        dtype=dtype_for(format, tokenizer.vocab_size),
        vocab_size=tokenizer.vocab_size,
        end_token_id=None,
        shard_tokens=int(shard_tokens),
        validation=float(validation),
        seed=check_integer("seed", seed, 0),
        tokenizer=fingerprints.of_tokenizer(tokenizer._model),
        inputs="",
    )


def _run(
    job: Job,
    corpus: Corpus,
    tokenizer: Tokenizer,
    encode: Encode,
    folder: StrPath,
    resources: Resources,
) -> dict[str, Any]:
    target = Folder.at(folder)
    if resources.client is not None and any(map(_is_pipe, files_of(corpus))):
        raise ValueError("a cluster's workers can't read a pipe: save the input to a file")
    try:
        with target.reserved():
            manifest = _write(job, corpus, tokenizer, encode, target, resources)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        advice = f"{error.strerror}. The finished shards are kept: make room and run again"
        raise OSError(error.errno, advice, error.filename) from None
    _warn_of_result(manifest)
    return _manifest.as_document(manifest)


def _write(
    job: Job,
    corpus: Corpus,
    tokenizer: Tokenizer,
    encode: Encode,
    target: Folder,
    resources: Resources,
) -> Manifest:
    """Nothing is written until the job is known to fit, so a refused one disturbs no other."""
    corpus = _without_output(corpus, target)
    job.inputs, job.input_files = fingerprints.of_inputs(corpus)
    earlier, manifest = journal.earlier_run(target, job, corpus)
    is_unchanged = fingerprints.covers(corpus)
    is_intact = manifest is not None and journal.are_intact(manifest.shards, job, target.sizes())
    if manifest and not (is_intact or is_unchanged):
        raise DataError(
            f"{target.location} has a damaged shard, and tokkit can't tell whether these inputs "
            "are the same as before: write into an empty folder"
        )
    splitter = tokenizer._encoding(job.special).splitter
    tokens_file = _manifest.encode_tokens(tokenizer._model)
    is_long_chat_job = (
        bool(job.chat) and (stored_size(corpus) or 0) >= _MIN_CHAT_BYTES_FOR_PROCESSES
    )
    holds_the_gil = splitter.holds_the_gil or is_long_chat_job
    size = unit_bytes(job.shard_tokens)
    workers = scheduling.workers_for(corpus, resources, size, holds_the_gil=holds_the_gil)
    with (
        resources.meter("writing shards", "bytes", stored_size(corpus), workers.count) as meter,
        target.held() as held,
    ):
        finished = journal.begin(held, job, earlier, is_new=not (earlier or manifest))
        units = units_of(corpus, tokenizer, job, encode == TextEncoding(detects_chats=True))
        run = Run(job, tokenizer, encode, held, workers, meter)
        if manifest and is_intact:
            if not is_unchanged:
                run.check_units(units, manifest.units)
            journal.complete(held, manifest, tokens_file)
            return manifest
        results = run.write_units(units, finished, is_unchanged)
        for file in files_of(corpus):
            file.check_unchanged()
        finish_reading(corpus, 0)
        return journal.finish(held, job, results, manifest, tokens_file)


def _is_pipe(file: File) -> bool:
    return file.size is None and not isinstance(file, RemoteFile)


def _warn_of_result(manifest: Manifest) -> None:
    warn_of_bad_records(manifest.bad_records)
    smallest = min(manifest.shards, key=lambda shard: shard.tokens)
    if manifest.format == "llmc" and smallest.tokens <= _USUAL_LLMC_BATCH:
        warn(
            f"{smallest.file} has only {smallest.tokens:,} tokens, and llm.c stops at a shard that "
            f"is shorter than one batch. These shards serve a batch size of at most "
            f"{smallest.tokens - 1:,} tokens (B × T × processes). For more, give more text, or "
            "raise shard_tokens or validation"
        )


def _without_output(corpus: Corpus, target: Folder) -> Corpus:
    """Leave the shards and the manifest out of the corpus, whose folder they may be inside."""
    ours = set()
    for file in files_of(corpus):
        name = file.name.rpartition("/")[2]
        if (name in BESIDE_SHARDS or SHARD_NAME.fullmatch(name)) and target.holds(file):
            ours.add(file)
    return corpus._of([entry for entry in corpus._sources if entry[0] not in ours])
