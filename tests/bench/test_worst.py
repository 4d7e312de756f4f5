"""The worst cases all run, are as large as the table says, and end with their largest ratio."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

# Each trial runs in this one process, and reports seconds that give a known ratio.
SCRIPT = """
import argparse, sys
from bench import worst

def medians(trials, repeats):
    for job, name, model, size in trials:
        assert 0.99 * size < len(worst.CASES[name].text(size)) < 1.01 * size, name
        if size == 2000:
            assert worst.measure(job, model, name, size, sys.argv[1])["seconds"] > 0
    power = lambda key: 2 if key[:3] == ("encoding", "digits", "custom") else 1
    return {key: {"seconds": key[3] ** power(key)} for key in trials}

worst.medians, worst.SAMPLE_BYTES = medians, 2000
options = argparse.Namespace(mb=0.002, only=worst.JOBS, models=["custom"], repeats=1)
worst.run(options, sys.argv[1])
"""


def test_every_case_runs_and_the_largest_ratio_comes_last(tmp_path):
    command = [sys.executable, "-c", SCRIPT, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("(10.0)") == 30
    assert done.stdout.endswith("The largest ratio is 100.0: encoding, digits, custom.\n")
