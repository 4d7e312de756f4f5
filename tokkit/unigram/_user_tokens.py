"""The tokens that a user asks for: `required` and `suggested`."""

from collections.abc import Iterable
from dataclasses import replace

from tokkit._model import TextPipeline
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime.errors import warn
from tokkit.unigram._shapes import MAX_TOKEN_LENGTH

Tokens = Iterable[str | bytes]


def user_tokens(name: str, tokens: Tokens, pipeline: TextPipeline) -> set[bytes]:
    """Check the argument called `name`, and return its tokens as bytes.

    It warns of tokens that can't occur in any word that the pipeline makes.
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
    splitter = Splitter(replace(pipeline, added_tokens=()))
    if unusable := [text for text in texts if not _is_one_word(text, splitter)]:
        warn(
            f"the pattern splits, or a normalizer changes, {len(unusable):,} of the {name} tokens, "
            f"such as {unusable[0]!r}: encoding may never use them. To keep the text unsplit, "
            "use pattern=None"
        )
    return given


def _is_one_word(text: str, splitter: Splitter) -> bool:
    """Whether the text comes through the pipeline unchanged and unsplit."""
    normal = "".join(fragment.text for fragment in splitter.fragments(text))
    return normal == text and len(splitter.pattern.words(text)) < 2
