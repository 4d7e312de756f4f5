"""The parts of a tokenizer.json that make a `Template`."""

import logging

import msgspec

from tokkit._formats.common import ids_by_name
from tokkit._model import Model, Template
from tokkit._model.layout import Layout, Slot, processor_for
from tokkit._model.settings import checked_settings, only_with_tokens
from tokkit._model.template import Json

logger = logging.getLogger("tokkit")


def parse_template(document: Json, model: Model) -> Template:
    processor, truncation, padding = (
        msgspec.convert(document.get(key), Json | None)
        for key in ("post_processor", "truncation", "padding")
    )
    if processor is not None and document.get("version") == "2.0":
        processor = _from_version_2(processor, model)
    settings = checked_settings(document["model"].get("tokkit", {}).get("settings", {}))
    settings, lost = only_with_tokens(settings, {token.text for token in model.added_tokens})
    for key in lost:
        logger.warning("the setting %s is left out, since the tokenizer lacks its token", key)
    return Template(processor, settings, truncation, padding)


def _from_version_2(processor: Json, model: Model) -> Json | None:
    """Version 2.0 writes a template with bare ids. tokkit saves version 1.0, which has names."""
    if processor["type"] != "TemplateProcessing" or "special_tokens" in processor:
        return processor
    layout = Layout(_slots(processor["single"]), _slots(processor["pair"]))
    names = {id: name for name, id in ids_by_name(model).items()}
    for slot in layout.single + layout.pair:
        if slot.text is None and slot.id not in names:
            logger.warning("the post_processor is left out, since no token has its id %s", slot.id)
            return None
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
