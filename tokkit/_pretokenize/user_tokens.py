"""The tokens that a user asks for: `required` and `suggested`."""

from collections.abc import Iterable

from tokkit._model import TextPipeline
from tokkit._model.token_rules import MAX_TOKEN_LENGTH
from tokkit._pretokenize.splitter import Splitter

Tokens = Iterable[str | bytes]


def user_tokens(name: str, tokens: Tokens, pipeline: TextPipeline) -> set[bytes]:
    """Check the argument called `name`, and return its tokens as bytes.

    Encoding can never use a token that the pipeline doesn't leave as one word. That is an error for
    a required token. A suggested one is left out, as pruning would leave it out.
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
    splitter = Splitter(pipeline)
    usable = {token for token in given if is_one_word(token.decode("utf-8", "ignore"), splitter)}
    if usable != given and (name == "required" or not usable):
        raise ValueError(
            f"the pattern splits, or a normalizer changes, {len(given - usable):,} of the {name} "
            f"tokens, such as {min(given - usable).decode('utf-8', 'ignore')!r}: remove them, or "
            "choose a pattern that keeps them whole"
        )
    return usable


def is_one_word(text: str, splitter: Splitter) -> bool:
    """Whether the text comes through the pipeline unchanged and unsplit."""
    fragments = [fragment.text for fragment in splitter.fragments(text)]
    return (
        fragments in ([text], [])
        and "".join(fragments) == text
        and len(splitter.pattern.words(text)) < 2
    )
