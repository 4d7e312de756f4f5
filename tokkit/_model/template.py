"""The template and settings: what goes around a text's ids, and what transformers is told."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokkit._runtime.forks import cached_property

Json = dict[str, Any]
IdOf = Callable[[str], int | None]  # from a token's name to its id, or to None if it has none

_TRIMMING = ("ByteLevel", "RobertaProcessing")
_WITH_CLS_AND_SEP = ("BertProcessing", "RobertaProcessing")


class Slot(NamedTuple):
    """One place in a template: for a text, or for one token."""

    text: int | None  # 0 is the first text and 1 the second. None means that this is a token.
    id: int = -1
    type_id: int = 0


class PostProcessor(NamedTuple):
    """Which tokens go around one text, and around a pair of texts."""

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


@dataclass(frozen=True)
class Template:
    """Nothing here changes the ids of a text itself. The dicts are never changed in place.

    `settings.py` reads and changes the settings.
    """

    # It adds tokens such as BOS and EOS. It is kept as a tokenizer.json has it, so that saving
    # loses nothing. Code that applies it uses `processor`.
    post_processor: Json | None = None
    # The settings that a file or the user gave, by their keys in tokenizer_config.json. A token is
    # written as its text, and None says that there is no value.
    settings: Json = field(default_factory=dict)
    # As a tokenizer.json has them. They are saved again, and never applied.
    truncation: Json | None = None
    padding: Json | None = None
    # The class in transformers that the model's files name. Saving keeps it if it still fits.
    tokenizer_class: str | None = field(default=None, compare=False)

    @cached_property
    def processor(self) -> PostProcessor:
        """A post-processor that tokkit can't apply still loads, so the error comes only here."""
        try:
            return _parsed(list(_steps(self.post_processor)))
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            reason = f"it is damaged ({type(error).__name__}: {error})"
        except ValueError as error:
            reason = str(error)
        raise ValueError(
            f"the tokenizer's post_processor can't be applied: {reason}. Correct it in "
            "tokenizer.json, or use encode without add_special_tokens"
        )


# The fields, for the guards. None of them changes an id, so every format accepts them all.
TEMPLATE_FIELDS = ("post_processor", "settings", "truncation", "padding")


def _parsed(steps: list[Json]) -> PostProcessor:
    trims = tuple(
        bool(step.get("add_prefix_space", True))
        for step in steps
        if step["type"] in _TRIMMING and step.get("trim_offsets", True)
    )
    adding = [step for step in steps if step["type"] != "ByteLevel"]
    if not adding:
        return PostProcessor(trims=trims)
    if len(adding) > 1:
        raise ValueError("more than one of its steps adds tokens")
    [step] = adding
    if step["type"] in _WITH_CLS_AND_SEP:
        cls, sep = _token(step["cls"][1]), _token(step["sep"][1])
        single = (cls, Slot(0), sep)
        if step["type"] == "RobertaProcessing":
            return PostProcessor(single, (*single, sep, Slot(1), sep), trims, is_roberta=True)
        return PostProcessor(single, (*single, Slot(1, type_id=1), sep._replace(type_id=1)), trims)
    if step["type"] != "TemplateProcessing":
        raise ValueError(f"the type {step['type']!r} is not supported")
    processor = PostProcessor(tuple(_slots(step, "single")), tuple(_slots(step, "pair")), trims)
    if [slot.text for slot in processor.single if slot.text is not None] != [0]:
        raise ValueError("its template for a single text must hold that text exactly once")
    return processor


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


def with_spared_prefix(processor: Json | None, spared: bool) -> Json | None:
    """A copy in which trimming offsets spares the dummy prefix, or doesn't."""
    processor = deepcopy(processor)
    for step in _steps(processor):
        if step["type"] in _TRIMMING and step.get("trim_offsets", True):
            step["add_prefix_space"] = spared
    return processor


def processor_as_json(processor: PostProcessor, names: dict[int, str]) -> Json | None:
    """The JSON of a post-processor. `names` has the name of each token in it."""
    steps: list[Json] = [
        {"type": "ByteLevel", "add_prefix_space": spare, "trim_offsets": True, "use_regex": True}
        for spare in processor.trims
    ]
    if ids := sorted({slot.id for slot in processor.single + processor.pair if slot.text is None}):
        tokens = {names[id]: {"id": names[id], "ids": [id], "tokens": [names[id]]} for id in ids}
        single, pair = _pieces(processor.single, names), _pieces(processor.pair, names)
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


def around(before: Sequence[int], after: Sequence[int]) -> PostProcessor:
    """The post-processor that puts these ids around a text, and around each text of a pair."""
    single = (*map(_token, before), Slot(0), *map(_token, after))
    second = (Slot(None if slot.text is None else 1, slot.id, 1) for slot in single)
    return PostProcessor(single, (*single, *second))


def with_other_tokens(processor: Json, other: Callable[[str, int], tuple[str, int]]) -> Json:
    """The post-processor with each of its tokens replaced by `other(name, id)`.

    A type of step that tokkit doesn't know may hold ids anywhere, so it is a KeyError.
    """
    if processor["type"] == "Sequence":
        steps = [with_other_tokens(step, other) for step in processor["processors"]]
        return processor | {"processors": steps}
    if processor["type"] in _WITH_CLS_AND_SEP:
        return processor | {key: list(other(*processor[key])) for key in ("cls", "sep")}
    if processor["type"] == "TemplateProcessing":
        tokens = {}
        for key, token in processor["special_tokens"].items():  # The pieces refer to these by key.
            new = [other(*old) for old in zip(token["tokens"], token["ids"], strict=True)]
            tokens[key] = token | {"tokens": [n for n, _ in new], "ids": [id for _, id in new]}
        return processor | {"special_tokens": tokens}
    if processor["type"] != "ByteLevel":
        raise KeyError(processor["type"])
    return processor


def renumbered_processor(processor: Json, id_of: IdOf) -> Json:
    """The post-processor with the ids that its tokens' names now have, or else a KeyError."""

    def renumbered(name: str, _: int) -> tuple[str, int]:
        if (id := id_of(name)) is None:
            raise KeyError(name)
        return name, id

    return with_other_tokens(processor, renumbered)
