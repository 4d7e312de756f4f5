"""SentencePiece's `.model` files.

`messages.py` declares the file's structure. `reading.py` and `writing.py` convert it.
"""

from tokkit._formats.sentencepiece.reading import parse
from tokkit._formats.sentencepiece.writing import ACCEPTED, render

__all__ = ["ACCEPTED", "parse", "render"]
