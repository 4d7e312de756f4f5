import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def run(source):
    """This returns only when the workers have ended too, because they hold the pipes open."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)


def test_ctrl_c_while_the_workers_start_leaves_none_behind():
    result = run("""
        import multiprocessing, os, signal, threading, time
        from loky.backend.process import LokyProcess
        from tokkit._runtime.workers import Workers

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()  # takes the signal
        start = LokyProcess.start

        def start_and_interrupt(process):
            start(process)
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.1)

        LokyProcess.start = start_and_interrupt
        try:
            list(Workers(2, processes=True).map(abs, range(10)))
        except KeyboardInterrupt:
            print("interrupted", multiprocessing.active_children(), flush=True)
    """)
    assert (result.stdout, result.stderr) == ("interrupted []\n", "")


def test_workers_end_when_their_parent_is_killed():
    result = run("""
        import os
        from tokkit._runtime.workers import Workers

        for _ in Workers(2, processes=True).map(abs, range(10)):
            os.kill(os.getpid(), 9)
    """)
    assert result.returncode == -9
