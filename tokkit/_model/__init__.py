"""What a tokenizer is, as plain data. Trainers and file formats make it, and encoders run it.

Start at `model.py`. A `Model` is a vocabulary and its parts, which are in `algorithms.py`,
`alphabet.py`, `pipeline.py`, `normalizers.py` and `template.py`. `building.py` makes and checks a
model, and `settings.py` reads and changes its settings. `names.py` looks tokens up by name, and
`token_rules.py` says which tokens training may learn.
"""

from tokkit._model.algorithms import BPE, Merge, Unigram, WordPiece
from tokkit._model.alphabet import BYTES, ByteAlphabet, PieceAlphabet
from tokkit._model.model import Model
from tokkit._model.pipeline import AddedToken, Spacing, Split, TextPipeline
from tokkit._model.template import Template

__all__ = [
    "BPE",
    "BYTES",
    "AddedToken",
    "ByteAlphabet",
    "Merge",
    "Model",
    "PieceAlphabet",
    "Spacing",
    "Split",
    "Template",
    "TextPipeline",
    "Unigram",
    "WordPiece",
]
