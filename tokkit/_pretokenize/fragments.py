"""A fragment: an added token in a single string, or the text between two of them."""

from typing import NamedTuple

from tokkit._runtime.arrays import Indices

# For each character of a fragment: the start, and the end, of what it came from in the user's text.
Origins = tuple[Indices, Indices]


class Fragment(NamedTuple):
    text: str
    token_id: int | None = None  # set if the fragment is an added token
    origins: Origins | None = None  # None unless spans were asked for

    def slice(self, start: int, end: int, token_id: int | None = None) -> "Fragment":
        origins = self.origins and (self.origins[0][start:end], self.origins[1][start:end])
        return Fragment(self.text[start:end], token_id, origins)
