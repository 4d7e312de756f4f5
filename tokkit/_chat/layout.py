"""Where each message lies in a template's text, and which of that text is the template's own.

The template's outermost loops divide the text into *sections*: one for each pass, and one for what
lies before, between or after the loops. A message belongs to the section that has its text. With
`|` between sections, Llama 3 writes:

    BOS | header user Hi EOT | header assistant Hello EOT | header assistant
"""

from tokkit._chat.messages import Kind, Messages
from tokkit._chat.pieces import (
    LOOP_END,
    LOOP_START,
    EmptyMessage,
    Field,
    Literal,
    Mark,
    Mixed,
    Whole,
)
from tokkit._chat.sandbox import Output

BLANK = "\0"
# An enum's look-up is slow.
_CONTENT, _NAME, _RESULT, _ROLE = Kind.CONTENT, Kind.NAME, Kind.RESULT, Kind.ROLE


class Place:
    """Where an assistant's message is. Gemma 4 writes the results of tools in the middle of one."""

    __slots__ = ("end", "interrupted", "resumed", "section")

    def __init__(self, section: int, end: int) -> None:
        self.section = section
        self.end = end  # of its last field
        self.interrupted = 0  # where another message's text starts in the section, if there is one
        self.resumed = 0  # where its own content goes on after that


class Layout:
    """`shadow` is the text with `BLANK` for each character that is not the template's own."""

    def __init__(self, output: Output, messages: Messages) -> None:
        self.text, pieces, self.sought = output
        self.messages = messages
        self.bounds = bounds = [0]  # Section i is `text[bounds[i] : bounds[i + 1]]`.
        self.outside = {0}  # the sections that are no pass of a loop
        self.found: list[tuple[Field, int, int]] = []  # each field's piece, section and start
        self.mixed: list[Mixed] = []
        self.empty: dict[int, list[int]] = {}  # the passes for each message that has no text
        shadow: list[str] = []
        at = depth = 0
        append, found = shadow.append, self.found.append
        for piece in pieces:
            if type(piece) is Literal:
                append(piece)
                at += len(piece)
            elif not isinstance(piece, Mark):
                if isinstance(piece, Field):
                    found((piece, len(bounds) - 1, at))
                elif type(piece) is Mixed:
                    self.mixed.append(piece)
                append(BLANK * len(piece))
                at += len(piece)
            elif piece is LOOP_START:
                depth += 1
            elif depth != 1:
                depth -= piece is LOOP_END
            else:
                if piece is LOOP_END:
                    self.outside.add(len(bounds))
                    depth = 0
                elif type(piece) is EmptyMessage:
                    self.empty.setdefault(piece._index, []).append(len(bounds))
                bounds.append(at)
        bounds.append(at)
        self.shadow = "".join(shadow)

    def places(self) -> tuple[dict[int, Place], list[int]]:
        """The place of each assistant's message that has one, and how much each field kept."""
        answers, fields = self.messages.answers, self.messages.fields
        places: dict[int, Place] = {}
        kept = [0] * len(fields)
        current: Place | None = None  # that of the last assistant
        other_section = -1  # the last one that had the text of any other role
        for piece, section, start in self.found:
            index, kind, text = fields[number := piece._number]
            kept[number] += len(piece) or (len(text) if isinstance(piece, Whole) else 0)
            if kind is _ROLE:
                continue
            if kind is _RESULT or index not in answers:
                other_section = section
                if current and current.section == section and (piece or text):
                    current.interrupted = current.interrupted or start
            elif (place := places.get(index)) is None:
                is_shared = section == other_section or (current and current.section == section)
                if is_shared or section in self.outside:
                    raise NoMask("it doesn't give each message a pass of a `for` loop")
                current = places[index] = Place(section, start + len(piece))
            elif place.section != section:
                if kind is not _NAME:  # The result of a call may repeat its name.
                    raise NoMask("it writes one message in several passes of its `for` loops")
            elif not place.interrupted:
                place.end = start + len(piece)
            elif kind is _CONTENT and piece:
                place.resumed, place.end = place.resumed or start, start + len(piece)
        for index, sections in self.empty.items():
            for section in filter(self.has_text, sections):
                if index in answers:
                    places.setdefault(index, Place(section, self.bounds[section]))
        return places, kept

    def has_text(self, section: int) -> bool:
        return self.bounds[section] < self.bounds[section + 1]

    def last_pass(self, before: int) -> int | None:
        """The last pass before this section that wrote anything."""
        passes = (n for n in reversed(range(before)) if n not in self.outside)
        return next(filter(self.has_text, passes), None)


class NoMask(ValueError):
    """The template writes this conversation in a way that tokkit can't follow."""

    def __str__(self) -> str:
        return (
            f"tokkit can't tell exactly what the model writes under this chat template, because "
            f"{self.args[0]}. Give another with tok.with_settings(chat_template=...)"
        )
