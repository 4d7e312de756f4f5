"""The normalizers: changes to the text, made before it is split."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from tokkit._runtime.errors import check_choice

NORMALIZERS = ("crlf", "nfc", "nfd", "nfkc", "nfkd")


def check_normalizers(names: Iterable[str] | None) -> tuple[str, ...]:
    checked = (names,) if isinstance(names, str) else tuple(names or ())
    for name in checked:
        check_choice("a normalizer", name, NORMALIZERS)
    return checked


def normalize_text(text: str, names: tuple[str, ...]) -> str:
    for name in names:
        form: Any = name.upper()
        text = text.replace("\r\n", "\n") if name == "crlf" else unicodedata.normalize(form, text)
    return text


def normalize_block(data: bytearray, names: tuple[str, ...]) -> bytearray:
    for name in names:
        if name == "crlf":
            data = data.replace(b"\r\n", b"\n")
        else:  # gaps pass through as surrogates, which combine with nothing
            text = data.decode("utf-8", "surrogateescape")
            normal = normalize_text(text, (name,))
            if normal is not text:
                data = bytearray(normal, "utf-8", "surrogateescape")
    return data
