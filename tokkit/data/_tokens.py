"""tokens.json, which says what each id in a folder of shards stands for."""

import msgspec

from tokkit._model import Model
from tokkit._runtime.errors import DataError
from tokkit.data._folder import TOKENS, Folder
from tokkit.data._manifest import Manifest, checksum, damaged


class Tokens(msgspec.Struct):
    """tokens.json, which says what each id stands for."""

    tokens: list[bytes]  # by id, in base64; an unused id has no bytes
    special: list[int]


def encode_tokens(model: Model) -> bytes:
    known = model.all_tokens()
    special = sorted(token.id for token in model.added_tokens if token.special)
    return msgspec.json.encode(
        Tokens([known.get(id, b"") for id in range(model.vocab_size)], special)
    )


def read_tokens(folder: Folder, manifest: Manifest) -> Tokens:
    if manifest.tokens_sha256 is None:
        raise DataError(
            f"{folder.location} doesn't say what its ids stand for, because an earlier tokkit "
            "wrote it: use the tokenizer's vocab, or write the shards again into an empty folder"
        )
    if (
        TOKENS not in folder.sizes()
        or checksum(data := folder.read(TOKENS)) != manifest.tokens_sha256
    ):
        raise damaged(folder, TOKENS)
    return msgspec.json.decode(data, type=Tokens)
