"""The parts of a tokenizer.json that make a `Template`."""

import msgspec

from tokkit._formats.common import ids_by_name
from tokkit._model import Model, Template
from tokkit._model.layout import Layout, Slot, processor_for
from tokkit._model.settings import checked_settings, only_with_tokens
from tokkit._model.template import Json


def parse_template(document: Json, model: Model) -> Template:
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
    layout = Layout(_slots(processor["single"]), _slots(processor["pair"]))
    names = {id: name for name, id in ids_by_name(model).items()}
    for slot in layout.single + layout.pair:
        if slot.text is None and slot.id not in names:
            raise ValueError(f"no token has the id {slot.id} of its post_processor: correct that")
    return processor_for(layout, names)


def _slots(pieces: list[Json]) -> tuple[Slot, ...]:
    slots = []
    for piece in pieces:
        type_id = piece.get("type_id", 0)
        if "seq" in piece:
            slots.append(Slot({"A": 0, "B": 1}[piece["seq"]], type_id=type_id))
        else:
            slots += [Slot(None, id, type_id) for id in piece["ids"]]
    return tuple(slots)
