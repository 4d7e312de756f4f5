"""The tokenizer in a GGUF file, which is llama.cpp's format for a whole model.

`header.py` reads and writes a header's keys. `reading.py` and `writing.py` convert those, and
`pattern_names.py` says what llama.cpp means by each name of a pattern.
"""

from tokkit._formats.gguf.header import has_tensors
from tokkit._formats.gguf.reading import parse
from tokkit._formats.gguf.writing import ACCEPTED, holds_template, render

__all__ = ["ACCEPTED", "has_tensors", "holds_template", "parse", "render"]
