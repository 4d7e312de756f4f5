"""Plans a save into a folder, so that afterwards every reader finds the saved tokenizer there.

If the folder's tokenizer is replaced by one with the same ids, its settings stay where the new one
has no value. A file that would contradict the tokenizer is renamed, and nothing is deleted. If the
folder holds a model whose config files don't fit the tokenizer, the save is refused.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tokkit._formats import file_names as names
from tokkit._formats import huggingface
from tokkit._formats.file_names import kind_of
from tokkit._formats.loading import load, load_main_file, locate
from tokkit._formats.shared.files import errors_naming, is_unfinished, read_object
from tokkit._formats.transformers.classes import FORCED, PLAIN_CLASSES
from tokkit._formats.transformers.rebuilding import builds_pipeline
from tokkit._formats.transformers.settings import merged_settings, render_config
from tokkit._formats.transformers.side_files import chat_template_files, read_folder, settings_in
from tokkit._model import BPE, AddedToken, Model, Template
from tokkit._model.settings import LISTED_TOKENS, settings_of, with_true_flags
from tokkit._model.template import Json

_CONFIGS = (names.MODEL_CONFIG, names.GENERATION_CONFIG)
_SPARE_ROWS = 128


class Plan(NamedTuple):
    files: dict[Path, bytes]  # what to write
    stale: list[Path]  # what to rename
    notes: list[str]  # what to tell the user


def plan_folder(folder: Path, files: dict[str, bytes], model: Model, is_ours: bool = True) -> Plan:
    """`files` are those of the format, with the main one first.

    Unless the folder `is_ours`, a file such as vocab.txt may be anything, and is left alone.
    """
    old, has_same_json = _tokenizer_in(folder, model), has_json_for(folder, model)
    if old is not None and has_same_json and _needs_no_change(folder, old, model):
        # Writing its files again could only change what transformers makes of them.
        others = {folder / name: data for name, data in files.items() if name != names.HUGGINGFACE}
        return Plan(others, [], [])
    forced = forced_family(folder, model)
    check_ids_agree(folder, old, model)
    if has_same_json and names.HUGGINGFACE not in files:  # Readers prefer that file.
        files = files | huggingface.render(without_settings(model)).files
    plan = Plan({folder / name: content for name, content in files.items()}, [], [])
    if is_ours:
        plan.stale.extend(_other_vocabularies(folder, next(iter(files)), old, model))
    tekken = folder / names.TEKKEN
    if tekken not in plan.stale and _tekken_overrules(folder, old, model):
        plan.stale.append(tekken)
    for main in names.HUGGINGFACE, names.GPT2_VOCAB, names.WORDPIECE:
        if main in files:
            _plan_side_files(folder / main, old, model, forced, plan)
            break
    return plan


def _plan_side_files(
    main: Path, old: Model | None, model: Model, forced: str | None, plan: Plan
) -> None:
    folder = main.parent
    given = inherited = read_folder(folder).given
    if not _continues(folder, old, model):
        inherited = {key: value for key, value in given.items() if key == "processor_class"}
    settings, notes = merged_settings(model, inherited)
    if any(path.suffix == ".model" for path in plan.files):  # That file has no template.
        ends = "add_bos_token", "add_eos_token"
        flags = with_true_flags(settings | dict.fromkeys(ends), model)
        settings = dict.fromkeys(filter(flags.get, ends), True) | settings
    config = render_config(model, settings, main.name, plan.files[main], forced)
    plan.files[folder / names.CONFIG] = config
    plan.notes.extend(notes)
    if "auto_map" in read_object(folder / names.CONFIG):
        plan.notes.append("auto_map is left out, since its code would replace the tokenizer")
    plan.stale.extend(_contradicting_side_files(folder, model, settings))
    if settings.get("chat_template") != given.get("chat_template"):
        _plan_chat_templates(folder, settings.get("chat_template"), plan)


def without_settings(model: Model) -> Model:
    """A folder has its settings in tokenizer_config.json, so its tokenizer.json needs no copy."""
    return replace(model, template=replace(model.template, settings={}, tokenizer_class=None))


def has_json_for(folder: Path, model: Model) -> bool:
    """Whether the folder has a tokenizer.json with the model's ids."""
    return (path := folder / names.HUGGINGFACE).is_file() and _holds(path, model)


def _tokenizer_in(folder: Path, like: Model) -> Model | None:
    with suppress(FileNotFoundError, ValueError):
        if is_unfinished(folder / names.CONFIG):
            return load_main_file(locate(folder, None, None).path, like)
        return load(folder, "auto", None)
    return None


def _needs_no_change(folder: Path, old: Model, new: Model) -> bool:
    if is_unfinished(folder / names.CONFIG) or not _is_same(old, new):
        return False
    if read_folder(folder).class_name not in (None, *PLAIN_CLASSES):
        return True  # It is a model's own folder.
    is_overruled = forced_family(folder, new) or _tekken_overrules(folder, old, new)
    return (folder / names.CONFIG).exists() and not is_overruled


def _tekken_overrules(folder: Path, old: Model | None, new: Model) -> bool:
    """transformers 5 prefers that file to all others, and then ignores the settings."""
    if not (path := folder / names.TEKKEN).is_file():
        return False
    with suppress(ValueError):
        return not (old and _is_same(old, new) and load_main_file(path, new).vocab == new.vocab)
    return True


def _is_same(old: Model, new: Model) -> bool:
    templates = [replace(each.template, settings=settings_of(each)) for each in (old, new)]
    return _essence(old) == _essence(new) and templates[0] == templates[1]


def _continues(folder: Path, old: Model | None, new: Model) -> bool:
    """Whether the folder's settings are meant for the new tokenizer, and not for another one."""
    if old is not None:
        return old.vocab.items() <= new.vocab.items()
    return not any((folder / kind.name).exists() for kind in names.MAIN_FILES)


def _other_vocabularies(folder: Path, main: str, old: Model | None, model: Model) -> Iterator[Path]:
    """The files of another tokenizer that `load` or transformers might take for the saved one."""
    saved = kind_of(main)
    assert saved is not None
    has_old_words = old is not None and (old.vocab, old.merges) == (model.vocab, model.merges)
    if main == names.HUGGINGFACE and (folder / main).exists() and has_old_words:
        return  # They fit as well as they did, even if they number the tokens in another way.
    for kind in names.MAIN_FILES:
        is_preferred = names.MAIN_FILES.index(kind) < names.MAIN_FILES.index(saved)
        is_rival = is_preferred or (kind.of_transformers and saved.of_transformers)
        paths = [folder / name for name in (kind.name, *kind.needs)]
        is_there = kind != saved and is_rival and all(path.is_file() for path in paths)
        if is_there and not _holds(paths[0], model):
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


def _contradicting_side_files(folder: Path, model: Model, settings: Json) -> Iterator[Path]:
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


def _plan_chat_templates(folder: Path, template: str | dict[str, str] | None, plan: Plan) -> None:
    """The old templates' files make way. A processor doesn't read tokenizer_config.json."""
    old = [*chat_template_files(folder).values(), folder / names.PROCESSOR_CHAT_TEMPLATE]
    plan.stale.extend(path for path in old if path.is_file())
    if not any((folder / name).exists() for name in names.PROCESSOR_FILES):
        return
    by_name = {"default": template} if isinstance(template, str) else template or {}
    for name, text in by_name.items():
        if Path(name).name != name:
            raise ValueError(f"the name of the chat template {name!r} can't be that of a file")
        file = names.CHAT_TEMPLATE if name == "default" else f"{names.CHAT_TEMPLATES}/{name}.jinja"
        plan.files[folder / file] = text.encode()
    with errors_naming(path := folder / names.PROCESSOR_CONFIG):
        config = read_object(path)
    if config.pop("chat_template", None):
        plan.files[path] = json.dumps(config, ensure_ascii=False, indent=2).encode() + b"\n"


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
                    "model to the new ids first (see move_model) and save it there, or save the "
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
