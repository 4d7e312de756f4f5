"""Checks a tokenizer against the config files of the model in whose folder it is to be saved."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tokkit._formats import file_names as names
from tokkit._formats.classes import FORCED
from tokkit._formats.huggingface.built import builds_pipeline
from tokkit._formats.side_files import read_object
from tokkit._model import Model
from tokkit._model.settings import settings_of
from tokkit._model.template import Json

_CONFIGS = (names.MODEL_CONFIG, names.GENERATION_CONFIG)
_SPARE_ROWS = 128


def forced_family(folder: Path, model: Model) -> str | None:
    """The family whose class transformers 5 would use, which must then give the model's ids."""
    config = _read(folder / names.MODEL_CONFIG)
    family = FORCED.get(kind := str(config.get("model_type")))
    if family and not builds_pipeline(family, model):
        raise ValueError(
            f"its {names.MODEL_CONFIG} has the model_type {kind}, for which transformers 5 splits "
            f"text as {family}Tokenizer does, whatever the tokenizer's files say. Train like that "
            "model's tokenizer (train_like, --like), or save into a folder without the model"
        )
    return family


def check_ids_agree(folder: Path, old: Model | None, new: Model) -> None:
    """Refuse to put a tokenizer beside a model that has another one's ids."""
    numbers = {name: list(_numbers(_read(folder / name))) for name in _CONFIGS}
    rows = dict(numbers[names.MODEL_CONFIG]).get("vocab_size", 0)
    for name in _CONFIGS:
        for key, number in numbers[name]:
            is_id = key.endswith("_token_id")
            is_beyond = is_id and new.vocab_size <= number < rows
            if (old is None and is_beyond) or (old and _is_stale(key, number, old, new)):
                raise ValueError(
                    f"its {name} has {key}={number}, which is for another tokenizer. Move the "
                    "model to the new ids first (see map_ids) and save it there, or save the "
                    "tokenizer into another folder"
                )


def _is_stale(key: str, number: int, old: Model, new: Model) -> bool:
    if key == "vocab_size":  # A table may have a few spare rows.
        is_too_large = number == old.vocab_size or number - new.vocab_size >= _SPARE_ROWS
        return new.vocab_size < old.vocab_size <= number and is_too_large
    if not key.endswith("_token_id"):
        return False
    before, after = ({t.id: t.text for t in model.added_tokens}.get(number) for model in (old, new))
    in_role = settings_of(new).get(key.removesuffix("_id"))
    return before is not None and (after is None or after not in (before, in_role))


def _read(path: Path) -> Json:
    """A file that is no JSON object is another program's, or one that transformers can't open."""
    with suppress(ValueError, RecursionError):
        return read_object(path)
    return {}


def _numbers(config: Json) -> Iterator[tuple[str, int]]:
    """Each integer with its key, also from a list, and from the part for a model's text."""
    parts: list[Any] = [config, config.get("text_config"), config.get("decoder")]
    for key, value in (item for part in parts if isinstance(part, dict) for item in part.items()):
        values = value if isinstance(value, list) else [value]
        yield from ((key, each) for each in values if type(each) is int)
