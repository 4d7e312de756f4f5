"""The template and settings: what goes around a text's ids, and what transformers is told."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Json = dict[str, Any]
IdOf = Callable[[str], int | None]  # from a token's name to its id, or to None if it has none

_WITH_CLS_AND_SEP = ("BertProcessing", "RobertaProcessing")


@dataclass(frozen=True)
class Template:
    """Nothing here changes the ids of a text itself. The dicts are never changed in place.

    `layout.py` reads the post-processor, and `settings.py` reads and changes the settings.
    """

    post_processor: Json | None = None  # as a tokenizer.json has it; it adds BOS and EOS
    # The settings that a file or the user gave, by their keys in tokenizer_config.json. A token is
    # written as its text, and None says that there is no value.
    settings: Json = field(default_factory=dict)
    # As a tokenizer.json has them. They are saved again, and never applied.
    truncation: Json | None = None
    padding: Json | None = None
    # The class in transformers that the model's files name. Saving keeps it if it still fits.
    tokenizer_class: str | None = field(default=None, compare=False)


# The fields, for the guards. None of them changes an id, so every format accepts them all.
TEMPLATE_FIELDS = ("post_processor", "settings", "truncation", "padding")


class Slot(NamedTuple):
    """One place in a template: for a text, or for one token."""

    text: int | None  # 0 is the first text and 1 the second. None means that this is a token.
    id: int = -1
    type_id: int = 0


class Layout(NamedTuple):
    single: tuple[Slot, ...] = (Slot(0),)
    pair: tuple[Slot, ...] = (Slot(0), Slot(1, type_id=1))
    # An entry for each step that trims spaces off the offsets. It says whether the step takes one
    # space at the start of a text for an added one, which it leaves alone.
    trims: tuple[bool, ...] = ()
    is_roberta: bool = False

    @property
    def before(self) -> list[int]:
        """The ids that come before a single text."""
        return [slot.id for slot in self.single[: self._text_at]]

    @property
    def after(self) -> list[int]:
        return [slot.id for slot in self.single[self._text_at + 1 :]]

    @property
    def _text_at(self) -> int:
        return [slot.text for slot in self.single].index(0)


def layout_of(processor: Json | None) -> Layout:
    """A post-processor that tokkit can't apply still loads, so the error comes only from here."""
    try:
        return _layout_of(list(_steps(processor)))
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        reason = f"it is damaged ({type(error).__name__}: {error})"
    except ValueError as error:
        reason = str(error)
    raise ValueError(
        f"the tokenizer's post_processor can't be applied: {reason}. Correct it in tokenizer.json, "
        "or use encode without add_special_tokens"
    )


def _layout_of(steps: list[Json]) -> Layout:
    trims = tuple(
        bool(step.get("add_prefix_space", True))
        for step in steps
        if step["type"] in ("ByteLevel", "RobertaProcessing") and step.get("trim_offsets", True)
    )
    adding = [step for step in steps if step["type"] != "ByteLevel"]
    if not adding:
        return Layout(trims=trims)
    if len(adding) > 1:
        raise ValueError("more than one of its steps adds tokens")
    [step] = adding
    if step["type"] in _WITH_CLS_AND_SEP:
        cls, sep = _token(step["cls"][1]), _token(step["sep"][1])
        single = (cls, Slot(0), sep)
        if step["type"] == "RobertaProcessing":
            return Layout(single, (*single, sep, Slot(1), sep), trims, is_roberta=True)
        return Layout(single, (*single, Slot(1, type_id=1), sep._replace(type_id=1)), trims)
    if step["type"] != "TemplateProcessing":
        raise ValueError(f"the type {step['type']!r} is not supported")
    layout = Layout(tuple(_slots(step, "single")), tuple(_slots(step, "pair")), trims)
    if [slot.text for slot in layout.single if slot.text is not None] != [0]:
        raise ValueError("its template for a single text must hold that text exactly once")
    return layout


def _slots(step: Json, which: str) -> Iterator[Slot]:
    for piece in step[which]:
        if text := piece.get("Sequence"):
            yield Slot({"A": 0, "B": 1}[text["id"]], type_id=text["type_id"])
        else:
            token = piece["SpecialToken"]
            for id in step["special_tokens"][token["id"]]["ids"]:
                yield _token(id, token["type_id"])


def _token(id: object, type_id: int = 0) -> Slot:
    if type(id) is not int or not 0 <= id < 2**31:
        raise ValueError(f"{id!r} is not an id")
    return Slot(None, id, type_id)


def _steps(processor: Json | None) -> Iterator[Json]:
    if processor is not None and processor["type"] == "Sequence":
        for step in processor["processors"]:
            yield from _steps(step)
    elif processor is not None:
        yield processor


def processor_for(layout: Layout, names: dict[int, str]) -> Json | None:
    """A post-processor with this layout. `names` has the name of each token in it."""
    steps: list[Json] = [
        {"type": "ByteLevel", "add_prefix_space": spare, "trim_offsets": True, "use_regex": True}
        for spare in layout.trims
    ]
    if ids := sorted({slot.id for slot in layout.single + layout.pair if slot.text is None}):
        tokens = {names[id]: {"id": names[id], "ids": [id], "tokens": [names[id]]} for id in ids}
        single, pair = _pieces(layout.single, names), _pieces(layout.pair, names)
        steps.append(
            {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": tokens}
        )
    return {"type": "Sequence", "processors": steps} if len(steps) > 1 else next(iter(steps), None)


def _pieces(slots: Sequence[Slot], names: dict[int, str]) -> list[Json]:
    return [
        {"SpecialToken": {"id": names[slot.id], "type_id": slot.type_id}}
        if slot.text is None
        else {"Sequence": {"id": "AB"[slot.text], "type_id": slot.type_id}}
        for slot in slots
    ]


def around(before: Sequence[int], after: Sequence[int]) -> Layout:
    """The layout that puts these ids around a text, and around each text of a pair."""
    single = (*map(_token, before), Slot(0), *map(_token, after))
    second = (Slot(None if slot.text is None else 1, slot.id, 1) for slot in single)
    return Layout(single, (*single, *second))


def with_other_tokens(processor: Json, others: dict[int, tuple[str, int]]) -> Json:
    """The post-processor with another token, as (name, id), in place of each of these ids."""
    if processor["type"] == "Sequence":
        steps = [with_other_tokens(step, others) for step in processor["processors"]]
        return processor | {"processors": steps}
    if processor["type"] in _WITH_CLS_AND_SEP:
        ends = {key: processor[key] for key in ("cls", "sep")}
        return processor | {key: list(others.get(end[1], end)) for key, end in ends.items()}
    if processor["type"] != "TemplateProcessing":
        return processor
    tokens = {}
    for key, token in processor["special_tokens"].items():  # The pieces refer to these by key.
        old = zip(token["tokens"], token["ids"], strict=True)
        new = [others.get(id, (name, id)) for name, id in old]
        tokens[key] = token | {"tokens": [name for name, _ in new], "ids": [id for _, id in new]}
    return processor | {"special_tokens": tokens}


def renumbered_processor(processor: Json, id_of: IdOf) -> Json:
    """The post-processor with the ids that its tokens' names now have.

    A name that has no id is a KeyError.
    """

    def new_id(name: str) -> int:
        if (id := id_of(name)) is None:
            raise KeyError(name)
        return id

    if processor["type"] == "Sequence":
        steps = [renumbered_processor(step, id_of) for step in processor["processors"]]
        return processor | {"processors": steps}
    if processor["type"] in _WITH_CLS_AND_SEP:
        names = {key: processor[key][0] for key in ("cls", "sep")}
        return processor | {key: [name, new_id(name)] for key, name in names.items()}
    if processor["type"] == "TemplateProcessing":
        tokens = {
            key: token | {"ids": list(map(new_id, token["tokens"]))}
            for key, token in processor["special_tokens"].items()
        }
        return processor | {"special_tokens": tokens}
    if processor["type"] != "ByteLevel":
        raise KeyError(processor["type"])  # it may hold ids anywhere
    return processor
