"""A fragment: an added token in a single string, or the text between two of them."""

from enum import Enum, auto
from typing import NamedTuple

from tokkit._runtime.arrays import Indices

# For each character of a fragment: the start, and the end, of what it came from in the user's text.
Origins = tuple[Indices, Indices]


class Start(Enum):
    """Where a fragment starts. That decides whether a space is put before it, for example."""

    DOCUMENT = auto()
    AFTER_TOKEN = auto()  # or after any other fragment
    AT_CUT = auto()  # It continues a text that has been divided.


class Fragment(NamedTuple):
    text: str
    token_id: int | None = None  # set if the fragment is an added token
    origins: Origins | None = None  # None unless spans were asked for
    start: Start = Start.DOCUMENT

    def slice(self, start: int, end: int, token_id: int | None = None) -> "Fragment":
        origins = self.origins and (self.origins[0][start:end], self.origins[1][start:end])
        where = Start.AFTER_TOKEN if start else self.start
        return Fragment(self.text[start:end], token_id, origins, where)
