"""Plans a save into a folder, so that afterwards every reader finds the saved tokenizer there.

The folder's settings stay, unless the tokenizer has a value of its own. A file that would
contradict the tokenizer is renamed, and nothing is deleted.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tokkit._formats import file_names as names
from tokkit._formats import huggingface
from tokkit._formats.huggingface.config import can_describe, merged_settings, render_config
from tokkit._formats.loading import load_main_file
from tokkit._formats.locating import kind_of
from tokkit._formats.reading import errors_naming
from tokkit._formats.side_files import (
    chat_template_files,
    read_folder,
    read_object,
    settings_in,
)
from tokkit._model import BPE, AddedToken, Model, Template
from tokkit._model.settings import LISTED_TOKENS
from tokkit._model.template import Json
from tokkit._runtime.atomic_files import old_name


class Plan(NamedTuple):
    files: dict[Path, bytes]  # what to write
    stale: list[Path]  # what to rename
    notes: list[str]  # what to tell the user
    has_all: bool = False  # whether there will be a tokenizer.json, which holds the whole template


def plan_folder(folder: Path, files: dict[str, bytes], model: Model) -> Plan:
    """`files` are those of the format, with the main one first."""
    main = next(iter(files))
    plan = Plan({folder / name: content for name, content in files.items()}, [], [])
    plan = plan._replace(has_all=main == names.HUGGINGFACE)
    plan.stale.extend(_other_vocabularies(folder, main, model))
    other = folder / names.HUGGINGFACE
    if main != names.HUGGINGFACE and other.exists() and other not in plan.stale:
        # It has the same vocabulary. Readers prefer that file, so the side files are its own.
        if not _has_template(other, model):
            preferred = huggingface.render(without_settings(model)).files
            return plan_folder(folder, preferred | files, model)
        return plan._replace(has_all=True)
    has_side_files = any((folder / name).exists() for name in names.SIDE_FILES)
    wants_config = main != names.GPT2_VOCAB or model.template.settings or has_side_files
    if can_describe(main) and wants_config:
        existing = read_folder(folder).given
        settings, notes = merged_settings(model, existing)
        plan.files[folder / names.CONFIG] = render_config(model, settings, main, files[main])
        plan.notes.extend(notes)
        if "auto_map" in read_object(folder / names.CONFIG):
            plan.notes.append("auto_map is left out, since its code would replace the tokenizer")
        plan.stale.extend(_contradicting_side_files(folder, model, settings, existing))
    return plan


def without_settings(model: Model) -> Model:
    """A folder has its settings in tokenizer_config.json, so its tokenizer.json needs no copy."""
    return replace(model, template=replace(model.template, settings={}))


def _has_template(path: Path, model: Model) -> bool:
    """Whether a tokenizer.json and its side files already hold the model's template."""
    ours, given = model.template, read_folder(path.parent).given
    theirs = load_main_file(path, model).template
    has_settings = all(given.get(key) == value for key, value in ours.settings.items())
    return has_settings and ours.post_processor in (None, theirs.post_processor)


def set_aside(path: Path) -> Path:
    return path.rename(old_name(path))


def _other_vocabularies(folder: Path, main: str, model: Model) -> Iterator[Path]:
    """The files of another tokenizer that `load` or transformers might take for the saved one."""
    saved = kind_of(main)
    assert saved is not None
    for kind in names.MAIN_FILES:
        is_preferred = names.MAIN_FILES.index(kind) < names.MAIN_FILES.index(saved)
        is_rival = is_preferred or (kind.of_transformers and saved.of_transformers)
        paths = [folder / name for name in (kind.name, *kind.needs)]
        present = [path for path in paths if path.is_file()]
        if kind != saved and is_rival and present == paths and not _holds(paths[0], model):
            yield from paths


def _holds(path: Path, model: Model) -> bool:
    """Whether a file has the model's vocabulary. It need not list all of the added tokens."""
    try:
        other = load_main_file(path, model)
    except ValueError:
        return False
    if path.name == names.HUGGINGFACE:  # It says everything, so everything must be the same.
        return _essence(other) == _essence(model)
    theirs, ours = (each.all_tokens() | each.vocab for each in (other, model))
    words = model.vocab.keys() - {token.id for token in model.added_tokens}
    # Programs that derive merges from scores don't agree on the order of those that score alike.
    order = sorted if isinstance(other.algorithm, BPE) and other.algorithm.scores else list
    has_words = order(other.merges) == order(model.merges) and words <= theirs.keys()
    return has_words and theirs.items() <= ours.items()


def _essence(model: Model) -> tuple[Model, set[AddedToken]]:
    return replace(model.with_added_tokens(()), template=Template()), set(model.added_tokens)


def _contradicting_side_files(
    folder: Path, model: Model, settings: Json, existing: Json
) -> Iterator[Path]:
    """Readers let these files overrule tokenizer_config.json, which now holds all that is kept."""
    with errors_naming(path := folder / names.SPECIAL_TOKENS_MAP):
        older = settings_in(read_object(path))
    listed = set(older.pop(LISTED_TOKENS, ())) <= set(settings.get(LISTED_TOKENS, ()))
    if not listed or any(settings.get(key) != value for key, value in older.items()):
        yield path
    ids = {token.text: token.id for token in model.added_tokens}
    with errors_naming(path := folder / names.ADDED_TOKENS):
        numbered = read_object(path)
    if any(ids.get(text) != id for text, id in numbered.items()):
        yield path
    if settings.get("chat_template") != existing.get("chat_template"):
        yield from chat_template_files(folder).values()
