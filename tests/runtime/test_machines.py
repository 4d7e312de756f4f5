"""Processes that are killed or forked, and machines with quotas or many cores."""

import os
import platform
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from samples import BYTES, NEEDS_MALLOC

from tokkit import Corpus, Tokenizer, count_words
from tokkit._runtime import machine
from tokkit._runtime.atomic_files import atomic_write
from tokkit._runtime.workers import Workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc, fork and signals")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(script, **options):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_workers_exit_with_a_job_that_is_killed(how):
    script = """
        import os, time
        from tokkit._runtime.workers import Workers
        def work(_):
            os.write(1, b"%d\\n" % os.getpid())
            time.sleep(600)
        list(Workers(2, processes=True).map(work, range(2)))
    """
    with python(script, stderr=subprocess.DEVNULL) as job:
        workers = [int(job.stdout.readline()) for _ in range(2)]
        job.send_signal(how)
    for _ in range(200):
        if not any(map(is_alive, workers)):
            return
        time.sleep(0.1)
    pytest.fail("the workers live on")


def test_a_worker_that_is_killed_gives_one_line():
    with pytest.raises(MemoryError, match=r"\Aa worker process was killed.*--workers.*\Z") as error:
        list(Workers(2, processes=True).map(lambda _: os.kill(os.getpid(), 9), range(2)))
    assert error.value.__cause__ is None


def test_the_next_save_clears_what_a_killed_one_left():
    script = """
        import os, tokkit
        os.fsync = lambda _: os.kill(os.getpid(), 9)
        tokkit.Tokenizer({0: b"a"}, []).save("t.json")
    """
    python(script).communicate()
    [leftover] = os.listdir()
    assert leftover.endswith(".partial")
    with atomic_write("t.json") as slower:  # This save is still going, so its file must stay.
        slower.write(b"last")
        Tokenizer(BYTES, []).save("t.json")
    assert (os.listdir(), Path("t.json").read_text()) == (["t.json"], "last")


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["gpt2", r"\w+|\W"])
def test_a_fork_during_another_threads_first_call(pattern):
    """The thread stops in one function after another, and each child makes the same call."""
    script = f"""
        import os, signal, sys, threading, warnings, tokkit
        warnings.simplefilter("ignore")
        tok = tokkit.Tokenizer({{n: bytes([n]) for n in range(256)}}, [], ["<s>"], {pattern!r})
        def call():
            return tok.decode(tok.encode("é a<s>" * 1000)), tok.encode_batch(["a"])
        stopped, resumed, seen = threading.Semaphore(0), threading.Semaphore(0), set()
        def stop(frame, event, _):
            code = frame.f_code
            # Other code, such as a finder of modules, may hold a lock that `fork` waits for.
            is_ours = code.co_filename.startswith(tokkit.__path__[0] + os.sep)
            if event == "call" and is_ours and code not in seen:
                seen.add(code)
                stopped.release()
                resumed.acquire()
        def first_call():
            sys.setprofile(stop)
            call()
            sys.setprofile(None)
            seen.add("done")
            stopped.release()
        threading.Thread(target=first_call, daemon=True).start()
        stuck = []
        while stopped.acquire() and "done" not in seen and not stuck:
            if len(seen) % 4 == 1:
                if not (child := os.fork()):
                    signal.alarm(20)
                    call()
                    os._exit(0)
                stuck += [len(seen)] * bool(os.waitpid(child, 0)[1])
            resumed.release()
        print(len(seen) > 40, stuck)
    """
    assert python(script).communicate()[0] == "True []\n"


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is a setting of glibc")
@NEEDS_MALLOC
def test_the_hosts_allocator_keeps_its_settings():
    script = """
        import tokkit
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * 4096
        tokkit.bpe.train(iter(["a b"]), 257)
        before = resident()
        large = [b"x" * 1_000_000 for _ in range(100)]
        del large[:-1]
        print(resident() - before < 20_000_000)
    """
    job = python(script, env=os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"})
    assert job.communicate()[0] == "True\n"


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("4:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "50", "cpu/cpu.cfs_period_us": "100"}, 1),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64),
    ],
)
def test_a_cpu_quota_counts(groups, files, cores, monkeypatch):
    for name, text in (files | {"own": groups}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_OWN_GROUPS", "own")
    monkeypatch.setattr(machine, "_ALL_GROUPS", ".")
    monkeypatch.setattr(machine, "_cpu_quota", machine._cpu_quota.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert machine.usable_cores() == cores


@pytest.mark.parametrize("source", ["file", "iterator"])
def test_more_cores_never_refuse_a_long_document(source):
    word = "a" * 25_000_000  # With 1 GB, one worker may hold 92 MB, and each of seven only 13.
    Path("a.txt").write_text(f"{word} b")
    corpus = "a.txt" if source == "file" else Corpus.from_texts(iter(["c", f"{word} b", "c"]))
    assert count_words(corpus, max_memory="1GB", max_workers=64)[word.encode()] == 1
