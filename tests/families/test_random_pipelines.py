"""Any tokenizer that the judges can make gives their ids by every way in, or is refused.

For a long run, set TOKKIT_PIPELINES to the number of tokenizers of each kind, and pass `-rP`.
"""

import copy
import os
import random
import re
import shutil
from collections import Counter
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
import tokenizers
from families.families import open_judge
from families.random_pipelines import (
    random_sentencepiece_model,
    random_texts,
    random_tokenizer_json,
)
from samples import slow_after

from tokkit import Corpus, DataError, Tokenizer
from tokkit._encoding import strings
from tokkit.data import Shards, write_shards

GROUPS = 4
EACH = int(os.environ.get("TOKKIT_PIPELINES", "120")) // GROUPS
SEPARATOR = "|END|"


def judged_ids(judge, text):
    if isinstance(judge, tokenizers.Tokenizer):
        return judge.encode(text, add_special_tokens=False).ids
    return judge.encode(text)


def check_every_way_in(tok, judge, texts, folder):
    expected = [judged_ids(judge, text) for text in texts]
    for text, ids in zip(texts, expected, strict=True):
        assert tok.encode(text) == ids, text
        assert list(tok.encode_iterable(iter(text))) == ids, text
    assert list(map(tok.encode, texts * 2)) == expected * 2  # from the cache of fragments
    # With the first limits, masks split even the shortest string. With the others, blocks do.
    limits = ["BLOCK_FROM_WITH_MASKS", "BLOCK_FROM_WITHOUT_MASKS", "BLOCK_FROM_WITH_STEPS"]
    for changes in {"TINY_TEXT": 0}, dict.fromkeys(limits, 4):
        with patch.multiple(strings, **changes):
            assert list(map(copy.copy(tok).encode, texts)) == expected, changes
    ids, offsets = tok.encode_batch(texts, max_workers=1)
    for text, (start, end), judged in zip(texts, pairwise(offsets), expected, strict=True):
        assert ids[start:end].tolist() == judged, text

    documents = [text for text in texts if text.strip() and "\0" not in text]
    (folder / "corpus.txt").write_bytes(("x" + SEPARATOR).join(["x", *documents]).encode() + b"x")
    corpus = Corpus(folder / "corpus.txt", separator=SEPARATOR, format="text")
    ends = {"end_token": None, "begin_token": None, "special": tok._model.special}
    shutil.rmtree(folder / "shards", ignore_errors=True)
    if judged := [id for text in ["x", *documents] for id in judged_ids(judge, f"{text}x")]:
        write_shards(corpus, tok, folder / "shards", max_workers=2, **ends)
        assert np.concatenate(list(Shards(folder / "shards"))).tolist() == judged


def check_readers_agree(tok, text):
    """Two workers would lose text between them if a cut depended on where a search starts."""
    cutter, data = tok._encoding(None).splitter.cutter, text.encode()
    cuts = [0]
    while cut := cutter.find(data, cuts[-1] + 1, len(data)):
        cuts.append(cut)
    assert cuts[1:] == [at for at in range(1, len(data)) if cutter.find(data, at, at + 1)], text
    return len(cuts) - 1


def check_saved(tok, texts, path):
    """Returns whether it was saved."""
    try:
        tok.save(path)
    except ValueError as error:
        assert str(error).startswith("can't save")
        return False
    judge, loaded = open_judge(path), Tokenizer.load(path)
    for text in texts:
        ids = tok.encode(text, special=loaded._model.special)
        assert judged_ids(judge, text) == loaded.encode(text) == ids, (path.name, text)
    return True


@pytest.mark.sanitized
@pytest.mark.parametrize("group", slow_after(1, range(GROUPS)))
@pytest.mark.parametrize("suffix", [".json", ".model"])
def test_the_judges_ids_or_a_refusal(suffix, group, block_size, monkeypatch, tmp_path):
    block_size(16)
    monkeypatch.setattr("tokkit._encoding.streams._READ_AHEAD", 8)
    counts = Counter()
    make = random_tokenizer_json if suffix == ".json" else random_sentencepiece_model
    for seed in range(group * EACH, (group + 1) * EACH):
        rng, path = random.Random(seed), tmp_path / f"judged{suffix}"
        content, atoms = make(rng)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            tok = Tokenizer.load(path)
        except DataError as error:
            reason = re.sub(r"'.*?'", "…", str(error).partition(f"{suffix}: ")[2])
            counts.update(["refused", reason[:80]])
            continue
        texts = random_texts(rng, atoms, 12, 60)
        try:
            check_every_way_in(tok, open_judge(path), texts, tmp_path)
            counts["cuts"] += check_readers_agree(tok, "".join(texts)[:300])
            for other in ".json", ".model":
                counts[f"saved as {other}"] += check_saved(tok, texts, tmp_path / f"saved{other}")
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
        counts["exact"] += 1
    print(*(f"{count} {what}" for what, count in counts.most_common()), sep="\n")
    assert counts["exact"] > 0.6 * EACH and counts["cuts"] > 3 * EACH
