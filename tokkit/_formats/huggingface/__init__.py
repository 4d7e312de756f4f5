"""Hugging Face's files, which are also tokkit's own saved form. Start at `tokenizer_json.py`."""

from tokkit._formats.huggingface.tokenizer_json import ACCEPTED, parse, render

__all__ = ["ACCEPTED", "parse", "render"]
