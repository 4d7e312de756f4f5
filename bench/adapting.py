"""The part of `vocabularies` that adapts Llama 3 and Mistral 7B."""

import re
from argparse import Namespace
from pathlib import Path

from bench.real_files import locate
from bench.table import print_table
from bench.texts import documents
from bench.trials import Figures, Trial, timed

_SWAPPED = 8000
# A document counts as in the language if over a tenth of its characters are of this script.
_SCRIPTS = {"Japanese": "[\u3041-\u30ff]", "Russian": "[\u0410-\u044f]"}


def _divided(path: str, script: str | None) -> tuple[list[str], list[str]]:
    """The training documents, and the tenth that is held out."""
    texts = [t for t in documents(path) if not script or len(re.findall(script, t)) > len(t) / 10]
    return [text for index, text in enumerate(texts) if index % 10], texts[::10]


def adapted(file: str, path: str, script: str | None, other: str) -> Figures:
    """Swap tokens for the documents in a script. Without a script, remove half of the tokens."""
    import tokkit

    (train, test), original = _divided(path, script), tokkit.Tokenizer.load(file)
    if not train:
        return {}
    add, remove = (_SWAPPED, _SWAPPED) if script else (0, original.vocab_size // 2)
    seconds, new = timed(lambda: tokkit.adapt(original, iter(train), add, remove))

    def change(texts: list[str]) -> float:
        before, after = (len(each.encode_batch(texts)[0]) for each in (original, new))
        return after / before - 1

    return {"seconds": seconds, "there": change(test), "other": change(_divided(other, None)[1])}


def run(args: Namespace, folder: Path) -> None:
    first, rows = args.corpora[0], []
    llama, mistral = (locate(name, str(folder)) for name in args.models)
    jobs = [("Llama 3 without half of its tokens", llama, first, None)]
    jobs += [
        (f"{model} with {_SWAPPED:,} swapped for {language}", file, path, script)
        for model, file in [("Llama 3", llama), ("Mistral 7B", mistral)]
        for path in args.corpora[1:2]
        for language, script in _SCRIPTS.items()
    ]
    for name, file, path, script in jobs:
        if "seconds" in (got := Trial(adapted, file, path, script, first).run()):
            figures = f"{got['there']:+.2%}", f"{got['other']:+.2%}", f"{got['seconds']:.1f} s"
            rows.append([name, path.stem, *figures])
    caption = "The change in tokens on a held-out tenth, after `adapt`:"
    print_table(caption, ["", "adapted to", "there", f"on {first.stem}", "adapting"], rows)
