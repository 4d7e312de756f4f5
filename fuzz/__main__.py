"""`python -m fuzz TARGET [libFuzzer's arguments]`. See docs/development.md."""

import importlib
import logging
import random
import sys
import warnings

import atheris

from fuzz.choices import Choices

TARGETS = ("loaders", "splitters", "patterns", "kernels")

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"name a target: {', '.join(TARGETS)}")
warnings.simplefilter("ignore", UserWarning)
logging.disable()
with atheris.instrument_imports(include=["tokkit", "fuzz"]):
    target = importlib.import_module(f"fuzz.{sys.argv.pop(1)}")
# Long inputs from the start, or all but the first few choices would be 0.
arguments = [
    sys.argv[0],
    "-max_len=1024",
    "-len_control=0",
    "-artifact_prefix=build/",
    *sys.argv[1:],
]
# gcc's sanitizers hide all coverage, and libFuzzer would then only ever vary its first, tiny input.
fresh = {"custom_mutator": lambda data, most, seed: random.Random(seed).randbytes(min(most, 16))}
options = fresh if target.__name__ == "fuzz.kernels" else {}
atheris.Setup(arguments, lambda data: target.check(Choices(data)), **options)
atheris.Fuzz()
