"""Finds what a model uses beyond a given list of parts and fields.

Code that stores or fingerprints a model lists what it handles, and refuses the rest. So a new
part or field can't be dropped unnoticed: a model that uses it is refused until the list names it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from typing import Any, NamedTuple

Accepted = Mapping[type, Collection[str]]  # for each kind of part, the names of its fields


class Feature(NamedTuple):
    part: Any
    field: str | None  # None stands for the whole part

    def __str__(self) -> str:
        kind = type(self.part).__name__
        return f"{kind}.{self.field}" if self.field else kind


def unaccepted(part: Any, accepted: Accepted) -> Iterator[Feature]:
    """What `part`, and the parts inside it, use beyond `accepted`.

    A field that has its default value is not in use, so it need not be listed. Nor need one
    that comparisons ignore, since it is only a note on where the part came from.
    """
    if type(part) not in accepted:
        yield Feature(part, None)
        return
    for field in fields(part):
        value = getattr(part, field.name)
        if value == _default(field) or not field.compare:
            continue
        if field.name not in accepted[type(part)]:
            yield Feature(part, field.name)
            continue
        for inner in filter(is_dataclass, value if isinstance(value, tuple) else [value]):
            yield from unaccepted(inner, accepted)


def _default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()
