"""A fragment: an added token in a single string, or the text between two of them."""

from typing import NamedTuple

from tokkit._runtime.arrays import Indices


class Fragment(NamedTuple):
    text: str
    token_id: int | None = None  # set if the fragment is an added token
    # A row for each character: the `(start, end)` that it came from in the user's string.
    # It is None unless offsets were asked for.
    origins: Indices | None = None

    def slice(self, start: int, end: int, token_id: int | None = None) -> "Fragment":
        origins = None if self.origins is None else self.origins[start:end]
        return Fragment(self.text[start:end], token_id, origins)
