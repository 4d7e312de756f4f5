"""One worker against all, and the share of the time that holds the GIL."""

import os
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from bench.table import print_table
from bench.texts import END, documents, other_text, title, warm
from bench.trials import CORES, Figures, Trial, medians, timed

JOBS = ("counting", "merging", "encoding")
SAMPLED_SECONDS = 4
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


def _prepare(job: str, path: str, tokenizer: str, workers: int) -> Callable[[], object]:
    """The call to measure. Counting still has to compile the pattern, to find cuts."""
    import tokkit

    loaded = tokkit.Tokenizer.load(tokenizer)
    loaded.encode_batch(other_text())
    if job == "counting":
        warm(path)
        return lambda: tokkit.count_words(path, special_tokens=[END], max_workers=workers)
    if job == "merging":
        counts = tokkit.count_words(path, special_tokens=[END])
        return lambda: tokkit.bpe.train(counts, 32_000, max_workers=workers)
    texts = list(documents(path))
    return lambda: loaded.encode_batch(texts, max_workers=workers)


def work(job: str, path: str, tokenizer: str, workers: int) -> Figures:
    seconds, _ = timed(_prepare(job, path, tokenizer, workers))
    return {"seconds": seconds}


def gil_share(job: str, path: str, tokenizer: str, folder: str) -> Figures:
    """Two py-spy processes sample one worker. One of them counts only while it holds the GIL."""
    record = [Path(sys.executable).with_name("py-spy"), "record", "--pid", str(os.getpid())]
    record += ["--nonblocking", "--rate", "400", "--format", "raw"]
    outputs = [Path(tempfile.mkdtemp(dir=folder), "samples") for _ in range(2)]
    spies = [
        subprocess.Popen([*record, which, "--output", output])
        for which, output in zip(["--gil", "--idle"], outputs, strict=True)
    ]
    seconds = 0.0
    while seconds < SAMPLED_SECONDS:
        seconds += timed(_prepare(job, path, tokenizer, 1))[0]
    for spy in spies:
        spy.send_signal(signal.SIGINT)
        spy.wait()
    held, total = (_samples_within("timed", output) for output in outputs)
    return {"seconds": seconds, "share": held / total}


def on_processes(path: str) -> Figures:
    """Counts as it would on many cores. What the main process does is not shared."""
    import resource

    import tokkit
    from tokkit._corpus import scheduling

    scheduling.MAX_THREADS, scheduling.MIN_BYTES_FOR_PROCESSES = 1, 0
    warm(path)
    started = time.process_time()
    seconds, _ = timed(lambda: tokkit.count_words(path, special_tokens=[END]))
    here = time.process_time() - started
    there = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return {"seconds": seconds, "share": here / (here + there)}


def _samples_within(function: str, output: Path) -> int:
    stacks = (line.rpartition(" ") for line in output.read_text().splitlines())
    return sum(int(count) for stack, _, count in stacks if f";{function} (" in stack)


def run(args: Namespace, folder: Path) -> None:
    titles = {title(path): path for path in args.corpora}
    trials = {
        (job, corpus, workers): Trial(work, job, path, args.tokenizer, workers)
        for job in JOBS
        for corpus, path in titles.items()
        for workers in (1, CORES)
    }
    seconds = {key: run["seconds"] for key, run in medians(trials, args.repeats).items()}
    rows = []
    for job in JOBS:
        gains = [seconds[job, corpus, 1] / seconds[job, corpus, CORES] for corpus in titles]
        rows.append([f"{job}: {CORES} workers' speed ÷ one's", *(f"{g:.2f}×" for g in gains)])
        if IS_FREE_THREADED or job == "merging":  # whose threads never wait for the GIL
            continue
        shares = [
            Trial(gil_share, job, path, args.tokenizer, folder).run()["share"]
            for path in titles.values()
        ]
        rows += [
            [f"{job}: time that holds the GIL", *(f"{share:.0%}" for share in shares)],
            [f"{job}: most that threads can gain", *(f"{1 / share:.1f}×" for share in shares)],
        ]
    if not IS_FREE_THREADED:
        runs = medians({corpus: Trial(on_processes, path) for corpus, path in titles.items()}, 1)
        gains = [seconds["counting", corpus, 1] / run["seconds"] for corpus, run in runs.items()]
        rows += [
            [f"counting: {CORES} processes' speed ÷ one thread's", *(f"{g:.2f}×" for g in gains)],
            ["counting: work left to their parent", *(f"{r['share']:.1%}" for r in runs.values())],
        ]
    print_table(f"Workers, {CORES} cores, median of {args.repeats}:", ["", *titles], rows)
