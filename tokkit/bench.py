"""`python -m tokkit.bench [FILE ...]` is `tokkit bench [FILE ...]`."""

import sys

from tokkit import _cli

__all__: list[str] = []

if __name__ == "__main__":
    sys.exit(_cli.main(["bench", *sys.argv[1:]]))
