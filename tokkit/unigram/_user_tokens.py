"""The tokens that a user asks for: `required` and `suggested`."""

from collections.abc import Iterable

from tokkit._pretokenize.normalizers import normalize_text
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime.errors import warn
from tokkit.unigram._shapes import MAX_TOKEN_LENGTH

Tokens = Iterable[str | bytes]


def given_tokens(name: str, tokens: Tokens, splitter: Splitter) -> set[bytes]:
    """The tokens as bytes, with a warning if some can't occur in what `splitter` gives."""
    if isinstance(tokens, str | bytes):
        raise TypeError(f"{name} must be a list of tokens: write [{tokens!r}]")
    specials = {token.text.encode() for token in splitter.tokens}
    given: set[bytes] = set()
    for token in tokens:
        if not isinstance(token, str | bytes):
            raise TypeError(f"a {name} token must be str or bytes, not {token!r}")
        spelling = token.encode() if isinstance(token, str) else token
        if not 0 < len(spelling) <= MAX_TOKEN_LENGTH:
            raise ValueError(
                f"a {name} token must have 1 to {MAX_TOKEN_LENGTH} bytes, but {token[:20]!r} has "
                f"{len(spelling):,}: remove it from the list"
            )
        if spelling in specials:
            raise ValueError(f"{token!r} is both special and {name}: list it once")
        given.add(spelling)
    texts = (token.decode("utf-8", "ignore") for token in sorted(given))
    if unusable := [text for text in texts if not _survives(text, splitter)]:
        warn(
            f"the pattern splits, or a normalizer changes, {len(unusable):,} of the {name} tokens, "
            f"such as {unusable[0]!r}: encoding may never use them. pattern=None splits nothing"
        )
    return given


def _survives(text: str, splitter: Splitter) -> bool:
    return normalize_text(text, splitter.normalize) == text and len(splitter.words(text)) < 2
