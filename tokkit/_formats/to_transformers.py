"""Hands a model to transformers."""

from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any

from tokkit._formats.saving import save
from tokkit._model import Model


def to_transformers(model: Model, allow_differences: bool) -> Any:
    """It goes through a saved folder, which transformers 4 and 5 both read in the same way."""
    try:
        transformers = import_module("transformers")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"to_transformers needs {error.name}: run `pip install transformers`"
        ) from None
    with TemporaryDirectory() as folder:
        try:
            save(model, folder, "huggingface", allow_differences)
        except ValueError as error:
            reason = str(error).partition(" as huggingface: ")[2] or str(error)
            raise ValueError(f"transformers can't run this tokenizer: {reason}") from None
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.name_or_path = ""
    for key in "name_or_path", "tokenizer_file", "vocab_file":  # They point into the folder.
        tokenizer.init_kwargs.pop(key, None)
    return tokenizer
