"""Runs the tests of the workflow's wheel job on a wheel, as cibuildwheel would.

`wheel_job.py WHEEL FOLDER` makes a clean environment and a copy of the tests in FOLDER.
"""

import os
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(wheel: str, folder: Path) -> None:
    job = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["cibuildwheel"]
    venv.create(environment := folder / "venv")
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", str(environment)]
    subprocess.run([*pip, "install", wheel, *job["test-requires"]], check=True)
    (work := folder / "work").mkdir()
    for name in job["test-sources"]:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, work / name)
    variables = {key: value for key, value in os.environ.items() if not key.startswith("TOKKIT_")}
    variables["PATH"] = f"{environment / 'bin'}{os.pathsep}{variables['PATH']}"
    subprocess.run(job["test-command"], shell=True, cwd=work, env=variables, check=True)


if __name__ == "__main__":
    run(sys.argv[1], Path(sys.argv[2]))
