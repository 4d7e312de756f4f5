"""Builds the Cython kernels. Everything else is declared in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# A user's CFLAGS replaces Python's own, so the optimization level is set here unless it has one.
CHOSEN = any(flag.startswith("-O") for flag in os.environ.get("CFLAGS", "").split())
OPTIMIZE = ["/O2"] if sys.platform == "win32" else [] if CHOSEN else ["-O3", "-g0"]
# One wheel serves Python 3.11 and later, except for free-threaded Python, which has no stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
HEADERS = sorted(Path("tokkit").rglob("*.h"))

kernels = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[header.parent.as_posix() for header in HEADERS],
        depends=[header.as_posix() for header in HEADERS],
        extra_compile_args=OPTIMIZE,
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )
    for source in sorted(Path("tokkit").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        kernels,
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ),
    options={
        "build_ext": {"parallel": True},
        "bdist_wheel": {"py_limited_api": STABLE_ABI and "cp311"},
    },
)
