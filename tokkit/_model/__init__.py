"""What a tokenizer is, as plain data. Trainers and file formats make it, and encoders run it."""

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
