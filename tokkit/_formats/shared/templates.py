"""Reads a `Template` from a tokenizer.json, and keeps one in a file beside any other format."""

from dataclasses import fields, replace
from pathlib import Path

from tokkit._formats.shared.files import check_finished, errors_naming, read_object, to_json
from tokkit._formats.shared.vocabularies import ids_by_name
from tokkit._model import Model, Template
from tokkit._model.names import Names
from tokkit._model.settings import checked_settings, only_with_tokens
from tokkit._model.template import (
    Json,
    PostProcessor,
    Slot,
    processor_as_json,
    renumbered_processor,
)

VERSION = 1


def parse_template(document: Json, model: Model) -> Template:
    import msgspec

    processor, truncation, padding = (
        msgspec.convert(document.get(key), Json | None)
        for key in ("post_processor", "truncation", "padding")
    )
    if processor is not None and document.get("version") == "2.0":
        processor = _from_version_2(processor, model)
    settings = checked_settings(document["model"].get("tokkit", {}).get("settings", {}))
    settings, lost = only_with_tokens(settings, {token.text for token in model.added_tokens})
    if lost:
        raise ValueError(f"the setting {lost[0]} names a token that the file lacks: remove it")
    name = msgspec.convert(document["model"].get("tokkit", {}).get("tokenizer_class"), str | None)
    return Template(processor, settings, truncation, padding, name)


def _from_version_2(processor: Json, model: Model) -> Json | None:
    """Version 2.0 writes a template with bare ids. tokkit saves version 1.0, which has names."""
    if processor["type"] != "TemplateProcessing" or "special_tokens" in processor:
        return processor
    parsed = PostProcessor(_slots(processor["single"]), _slots(processor["pair"]))
    names = {id: name for name, id in ids_by_name(model).items()}
    for slot in parsed.single + parsed.pair:
        if slot.text is None and slot.id not in names:
            raise ValueError(f"no token has the id {slot.id} of its post_processor: correct that")
    return processor_as_json(parsed, names)


def _slots(pieces: list[Json]) -> tuple[Slot, ...]:
    slots = []
    for piece in pieces:
        type_id = piece.get("type_id", 0)
        if "seq" in piece:
            slots.append(Slot({"A": 0, "B": 1}[piece["seq"]], type_id=type_id))
        else:
            slots += [Slot(None, id, type_id) for id in piece["ids"]]
    return tuple(slots)


def settings_path(main: Path) -> Path:
    return main.with_name(f"{main.name}.settings.json")


def render_settings_file(model: Model) -> bytes:
    stored = {field.name: getattr(model.template, field.name) for field in fields(Template)}
    return to_json({"version": VERSION, **stored})


def with_settings_file(model: Model, main: Path) -> Model:
    """The model with the template that was saved beside its file, if any was."""
    if not (path := settings_path(main)).is_file():
        return model
    import msgspec  # on first use, since most rank files have no side file

    check_finished(path)
    with errors_naming(path, ". To load the tokenizer without its settings, remove this file"):
        document = read_object(path)
        if document["version"] > VERSION:
            raise ValueError("it was written by a later tokkit: upgrade")
        template, id_of = msgspec.convert(document, Template), Names(model).id_of
        # A rank file's special tokens are the user's choice, and need not be the saved ones.
        added = {token.text for token in model.added_tokens}
        settings, lost = only_with_tokens(checked_settings(template.settings), added)
        if lost and model.special != "raise":
            raise ValueError(f"its {lost[0]} is not a token of {main.name}")
        processor, padding = template.post_processor, template.padding
        try:
            processor = processor and renumbered_processor(processor, id_of)
            padding = padding and padding | {"pad_id": id_of(padding["pad_token"])}
            if padding and padding["pad_id"] is None:
                raise KeyError(padding["pad_token"])
        except KeyError as error:
            raise ValueError(f"its template needs the special token {error}") from None
    template = replace(template, post_processor=processor, settings=settings, padding=padding)
    return replace(model, template=template)
