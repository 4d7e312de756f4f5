"""A script: `run_converter.py VOCABULARY.gguf convert_hf_to_gguf.py ARGUMENTS...`.

It runs llama.cpp's converter in this process, with some of its methods wrapped, so that the result
has the tokenizer of the first file. None of the converter's files is changed.
"""

import re
import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from tokkit._formats.gguf.header import Keys, read_keys
from tokkit._formats.gguf.reading import PREFIX
from tokkit._formats.sentencepiece.messages import PieceType

_TOKENS, _TYPES, _SCORES = (PREFIX + key for key in ("tokens", "token_type", "scores"))
_EMBEDDINGS = "token_embd.weight"
# The converter's keys that stay unless we have our own, such as the id that ends a turn.
_KEPT = re.compile(r"_token_id$|token_type_count|add_sep_token|suppress_tokens|chat_template")


def main() -> None:
    _, vocabulary, *sys.argv = sys.argv
    with open(vocabulary, "rb") as file:
        keys = {k: v for k, v in read_keys(file).items() if k.startswith("tokenizer.")}
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    converter = runpy.run_path(sys.argv[0], run_name="converter")
    gguf = import_module("gguf")  # The converter has chosen its own copy.

    base = converter.get("ModelBase") or converter["Model"]
    write = base.write

    def write_with_our_keys(model: Any) -> None:
        _wrap(model, keys, gguf)
        write(model)

    base.write = write_with_our_keys
    converter["main"]()


def _wrap(model: Any, keys: Keys, gguf: Any) -> None:
    writer = model.gguf_writer
    set_vocab, write_header = model.set_vocab, writer.write_header_to_file

    def try_to_set_vocab() -> None:
        try:
            set_vocab()
        except (FileNotFoundError, ValueError) as error:
            if not str(error).endswith(".model"):  # For some models, it reads only such a file.
                raise

    def write_our_header(*args: Any, **options: Any) -> None:
        # llama.cpp wants a token for each row, which the converter doesn't always see to.
        tables = (part[_EMBEDDINGS] for part in writer.tensors if _EMBEDDINGS in part)
        rows = next((table.shape[0] for table in tables), len(keys[_TOKENS]))
        _put(keys, writer.kv_data[0], rows, gguf)
        write_header(*args, **options)

    model.get_vocab_base_pre = lambda *_: keys[PREFIX + "pre"].decode()
    model.set_vocab, writer.write_header_to_file = try_to_set_vocab, write_our_header


def _put(keys: Keys, theirs: dict[str, Any], rows: int, gguf: Any) -> None:
    if rows < (count := len(keys[_TOKENS])):
        sys.exit(f"the model has rows for {rows:,} tokens, and its tokenizer has {count:,}")
    types = np.append(keys[_TYPES], [PieceType.UNUSED] * (rows - count)).astype(np.int32)
    if _TYPES in theirs:  # For some models, it chooses which added tokens a chat is to show.
        given = np.array([*theirs[_TYPES].value, *[PieceType.UNUSED] * rows][:rows])
        added = PieceType.CONTROL, PieceType.USER_DEFINED
        types = np.where(np.isin(types, added) & np.isin(given, added), given, types)
    spare = [b"[PAD%d]" % id for id in range(count, rows)]
    keys = keys | {_TOKENS: keys[_TOKENS] + spare, _TYPES: types.astype(np.int32)}
    if _SCORES in keys:
        keys[_SCORES] = np.pad(keys[_SCORES], (0, rows - count), constant_values=-10_000)
    for key in [key for key in theirs if key.startswith("tokenizer.") and not _KEPT.search(key)]:
        del theirs[key]
    kinds = gguf.GGUFValueType
    for key, value in keys.items():
        if isinstance(value, np.ndarray):
            items = value.tobytes() if value.dtype == np.uint8 else value.tolist()
            theirs[key] = gguf.GGUFValue(items, kinds.ARRAY)
        else:
            kind = {bytes: kinds.STRING, list: kinds.ARRAY, bool: kinds.BOOL, int: kinds.UINT32}
            theirs[key] = gguf.GGUFValue(value, kind[type(value)])


if __name__ == "__main__":
    main()
