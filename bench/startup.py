"""What tokkit costs before the first id: its import, and loading a tokenizer."""

import compileall
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from bench.encoders import export
from bench.table import print_table
from bench.trials import ROOT, Figures, Trial, medians

_IMPORT = "from tokkit import Tokenizer"


def time_statement(setup: str, statement: str) -> Figures:
    """In a bare interpreter, since a trial's own imports would do some of the statement's work."""
    clock = "time.perf_counter()"
    program = f"import time; {setup}; start = {clock}; {statement}; print({clock} - start)"
    return {"seconds": float(subprocess.check_output([sys.executable, "-c", program]))}


def run(args: Namespace, folder: Path) -> None:
    Trial(export, args.tokenizer, folder).run()
    # As pip does on installing; a checkout may have no bytecode, and numpy has.
    compileall.compile_dir(ROOT / "tokkit", quiet=1)
    load = f"Tokenizer.load({str(folder / 'tokenizer.json')!r})"
    first_line = f"{load}.encode('Hello there')"
    statements = {
        "`import numpy`": ("pass", "import numpy"),
        "`import tokkit`, after numpy": ("import numpy", "import tokkit"),
        "importing `Tokenizer`, after numpy": ("import numpy", _IMPORT),
        f"loading {args.tokenizer} from a file": (_IMPORT, load),
        "loading it and encoding a first line": (_IMPORT, first_line),
        "all of that, after numpy": ("import numpy", f"{_IMPORT}; {first_line}"),
    }
    trials = {name: Trial(time_statement, *both) for name, both in statements.items()}
    got = medians(trials, args.repeats)
    rows = [[name, f"{1000 * got[name]['seconds']:.0f}"] for name in trials]
    print_table(f"Starting up, median of {args.repeats}:", ["", "ms"], rows)
