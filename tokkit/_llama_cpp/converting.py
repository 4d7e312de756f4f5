"""Converts a model's folder with llama.cpp's own converter, and checks the result's ids.

That converter can't name the pattern of a vocabulary that it has never seen, and it gives equal
scores to the pieces of a SentencePiece model that has only a tokenizer.json. So it converts the
weights, and gets the tokenizer's keys from us.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from tokkit._formats.file_names import GGUF
from tokkit._formats.gguf import ACCEPTED, render
from tokkit._formats.loading import load
from tokkit._formats.shared.support import check_accepted
from tokkit._model import Model
from tokkit._model.token_rules import has_shape
from tokkit._runtime.errors import DataError
from tokkit._runtime.escaping import printable
from tokkit._tokenizer import Tokenizer

CONVERTER = "convert_hf_to_gguf.py"
_SAMPLE = (
    "It's 12345.6 km; they'll've said \"DON'T\" twice!\n\n\tdef f(x):\r\n    return x**2  # ok\n"
    "Größe, élève, Привет, мир, 日本語のテキスト, 한국어, हिन्दी, مرحبا 👍\n"
)
_SAMPLED_TOKENS = 2_000


def convert(
    folder: Path,
    output: Path,
    llama_cpp: Path,
    options: Sequence[str],
    allow_differences: bool,
) -> str:
    """Return a sentence that says how the result was checked."""
    script = llama_cpp / CONVERTER if llama_cpp.is_dir() else llama_cpp
    if not script.is_file():
        raise FileNotFoundError(
            f"there is no {script}: give the folder of llama.cpp's source, which has {CONVERTER}"
        )
    if not (folder / "config.json").is_file():
        raise FileNotFoundError(f"{folder} has no config.json: give the folder of a whole model")
    if output.exists():
        raise FileExistsError(f"{output} exists already: delete it, or name another file with -o")
    model = load(folder, "auto", None)
    try:
        check_accepted(model, ACCEPTED)
        files, _, difference = render(model)
        if difference and not allow_differences:
            raise ValueError(f"{difference}. To convert it anyway, give --allow-differences")
    except ValueError as error:
        raise DataError(f"can't convert the tokenizer in {folder}: {error}") from None
    with TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
        vocabulary, result = Path(scratch, "vocabulary.gguf"), Path(scratch, "model.gguf")
        vocabulary.write_bytes(files[GGUF])
        arguments: list[str | Path] = [vocabulary, script, folder, "--outfile", result, *options]
        _run([sys.executable, "-m", "tokkit._llama_cpp.run_converter", *arguments], script.name)

        text = _sample(model)
        expected = _encode(model, text)
        converted, written = (_encode(load(f, "auto", None), text) for f in (result, vocabulary))
        if converted != written:
            raise DataError(f"{output} was not written: the converter has changed its tokenizer")
        found = {"tokkit's reading of it": converted}
        places = os.pathsep.join([str(script.parent / "build" / "bin"), os.environ.get("PATH", "")])
        if program := shutil.which("llama-tokenize", path=places):
            Path(scratch, "sample.txt").write_bytes(text.encode())
            flags = [
                "--ids",
                "--no-bos",
                "--no-escape",
                "--log-disable",
                "-f",
                f"{scratch}/sample.txt",
            ]
            found["llama-tokenize"] = json.loads(_run([program, "-m", result, *flags], program))
        wrong = next((judge for judge, ids in found.items() if ids != expected), None)
        if wrong and not difference:
            raise DataError(
                f"{output} was not written, because {wrong} gives other ids than the tokenizer in "
                f"{folder}. If your llama.cpp is old, update it"
            )
        result.replace(output)
    if wrong:
        return f"On a sample, {wrong} gives other ids. You allowed this: {difference}"
    advice = "" if program else ". To have llama.cpp check that, put llama-tokenize on your PATH"
    return f"On a sample, {[*found][-1]} gives the tokenizer's ids{advice}"


def _encode(model: Model, text: str) -> list[int]:
    return Tokenizer._of(model).encode(text, special="match")


def _sample(model: Model) -> str:
    """Text that tries the pattern, and tokens from all over the vocabulary."""
    added = {token.id for token in model.added_tokens}
    tokens = [token for id, token in model.all_tokens().items() if id not in added]
    chosen = tokens[:: max(len(tokens) // _SAMPLED_TOKENS, 1)]
    words = (token.decode().strip() for token in chosen if has_shape(token, None))
    named = "x".join(token.text for token in model.added_tokens[-_SAMPLED_TOKENS:])
    return f"{_SAMPLE}{' '.join(word for word in words if word.isprintable())}.{named}"


def _run(command: Sequence[str | Path], name: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        last_words = printable(done.stderr.strip().rpartition("\n")[2][:500])
        advice = ". Install what it needs: pip install torch transformers sentencepiece"
        raise DataError(f"{name} failed: {last_words}{advice * ('No module named' in last_words)}")
    return done.stdout
