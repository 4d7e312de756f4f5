"""Prepares the user's text for display: no control code reaches a terminal, and no secret a log."""

import re

_LOGIN = re.compile(r"(?<=://)([^/\s]*|[^/\s:@]*:(?!\d+/)[^\s@]*)@")
# Outside HTTP, a question mark without a value after it is a glob's wildcard.
_QUERY = re.compile(r"(https?://[^\s?]*|(?=\?\S*=))\?\S*?(?=[,:;'\")]*(\s|$))")


def printable(text: str) -> str:
    """`text`, with an escape such as `\\n` or `\\x1b` for each character that doesn't print."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def show_token(token: bytes) -> str:
    return printable(token.decode("utf-8", "backslashreplace"))


def without_secrets(text: str) -> str:
    """`text`, without the login and the query of any URL in it."""
    return _QUERY.sub(r"\1", _LOGIN.sub("", text)) if "://" in text else text


def for_display(message: str) -> str:
    return printable(without_secrets(message))
