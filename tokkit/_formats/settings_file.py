"""The side file for a format that has no place for a template: `model.tiktoken.settings.json`."""

from dataclasses import replace
from pathlib import Path

from tokkit._formats.common import ids_by_name, to_json
from tokkit._formats.reading import check_finished, errors_naming
from tokkit._formats.side_files import read_object
from tokkit._model import Model, Template
from tokkit._model.layout import renumbered_processor
from tokkit._model.settings import checked_settings, only_with_tokens

VERSION = 1


def path_for(main: Path) -> Path:
    return main.with_name(f"{main.name}.settings.json")


def render(model: Model) -> bytes:
    return to_json({"version": VERSION, **vars(model.template)})


def applied(model: Model, main: Path) -> Model:
    """The model with the template that was saved beside its file, if any was."""
    if not (path := path_for(main)).is_file():
        return model
    import msgspec  # on first use, since most rank files have no side file

    check_finished(path)
    with errors_naming(path, ". To load the tokenizer without its settings, remove this file"):
        document = read_object(path)
        if document["version"] > VERSION:
            raise ValueError("it was written by a later tokkit: upgrade")
        template, ids = msgspec.convert(document, Template), ids_by_name(model)
        # A rank file's special tokens are the user's choice, and need not be the saved ones.
        added = {token.text for token in model.added_tokens}
        settings, lost = only_with_tokens(checked_settings(template.settings), added)
        if lost and model.special != "raise":
            raise ValueError(f"its {lost[0]} is not a token of {main.name}")
        processor, padding = template.post_processor, template.padding
        try:
            processor = processor and renumbered_processor(processor, ids.get)
            padding = padding and padding | {"pad_id": ids[padding["pad_token"]]}
        except KeyError as error:
            raise ValueError(f"its template needs the special token {error}") from None
    template = replace(template, post_processor=processor, settings=settings, padding=padding)
    return replace(model, template=template)
