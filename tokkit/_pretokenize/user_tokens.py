"""The tokens that a user asks for: `required` and `suggested`."""

from collections.abc import Iterable
from dataclasses import replace

from tokkit._model import TextPipeline
from tokkit._model.shapes import MAX_TOKEN_LENGTH
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime.errors import warn

Tokens = Iterable[str | bytes]


def user_tokens(
    name: str, tokens: Tokens, pipeline: TextPipeline, *, strict: bool = False
) -> set[bytes]:
    """Check the argument called `name`, and return its tokens as bytes.

    Tokens that the pipeline would not leave as one word get a warning, or if `strict`, an error.
    """
    if isinstance(tokens, str | bytes):
        raise TypeError(f"{name} must be a list of tokens: write [{tokens!r}]")
    specials = {token.text.encode() for token in pipeline.added_tokens}
    given: set[bytes] = set()
    for token in tokens:
        if not isinstance(token, str | bytes):
            raise TypeError(f"a {name} token must be str or bytes, not {token!r}")
        token_bytes = token.encode() if isinstance(token, str) else token
        if not 0 < len(token_bytes) <= MAX_TOKEN_LENGTH:
            raise ValueError(
                f"a {name} token must have 1 to {MAX_TOKEN_LENGTH} bytes, but {token[:20]!r} has "
                f"{len(token_bytes):,}: remove it from the list"
            )
        if token_bytes in specials:
            raise ValueError(f"{token!r} is both special and {name}: list it once")
        given.add(token_bytes)
    texts = (token.decode("utf-8", "ignore") for token in sorted(given))
    splitter = Splitter(pipeline if strict else replace(pipeline, added_tokens=()))
    if unusable := [text for text in texts if not is_one_word(text, splitter)]:
        fault = (
            f"the pattern splits, or a normalizer changes, {len(unusable):,} of the {name} tokens, "
            f"such as {unusable[0]!r}"
        )
        if strict:
            raise ValueError(f"{fault}: remove them, or choose a pattern that keeps them whole")
        warn(f"{fault}: encoding may never use them. To keep the text unsplit, use pattern=None")
    return given


def is_one_word(text: str, splitter: Splitter) -> bool:
    """Whether the text comes through the pipeline unchanged and unsplit."""
    fragments = [fragment.text for fragment in splitter.fragments(text)]
    return (
        fragments in ([text], [])
        and "".join(fragments) == text
        and len(splitter.pattern.words(text)) < 2
    )
