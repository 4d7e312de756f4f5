"""Escapes the user's text and tokens for display, so that no control code reaches a terminal."""


def printable(text: str) -> str:
    """`text`, with an escape such as `\\n` or `\\x1b` for each character that doesn't print."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def show_token(token: bytes) -> str:
    return printable(token.decode("utf-8", "backslashreplace"))
