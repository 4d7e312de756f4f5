"""Every family gives its judge's ids, decoded text and offsets, by every way in."""

import random
from itertools import pairwise

import numpy as np
import pytest
import tokenizers
from families.families import (
    JSON_FILES,
    MODEL_FILES,
    generated,
    judge_of,
    judged_ids,
    ours,
    special_for,
)
from samples import corpus_sample, slow_if_large

from tokkit import Corpus
from tokkit.data import write_shards

FILES = JSON_FILES + MODEL_FILES
TEXTS = generated(500)


def rows(batch):
    ids, offsets = batch
    return [ids[start:end].tolist() for start, end in pairwise(offsets)]


@pytest.mark.parametrize("name", slow_if_large(FILES))
def test_strings_and_batches(name):
    tok, special = ours(name), special_for(name)
    expected = [judged_ids(judge_of(name), text) for text in TEXTS]
    for text, ids in zip(TEXTS, expected, strict=True):
        assert tok.encode(text, special=special) == ids, text
        assert tok.count(text, special=special) == len(ids)
    assert rows(tok.encode_batch(TEXTS, special=special)) == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_real_text(name):
    texts = [text[:3000] for text in corpus_sample("multi", 400_000)]
    expected = [judged_ids(judge_of(name), text) for text in texts]
    assert rows(ours(name).encode_batch(texts, special=special_for(name))) == expected


@pytest.mark.parametrize("name", slow_if_large(FILES))
def test_no_cut_changes_an_id(name, block_size, monkeypatch):
    monkeypatch.setattr("tokkit._encoding.streams._READ_AHEAD", 8)
    tok, special, rng = ours(name), special_for(name), random.Random(0)
    texts = ["".join(rng.sample(TEXTS, 4)) for _ in range(12)]
    expected = [judged_ids(judge_of(name), text) for text in texts]
    block_size(12)
    assert rows(tok.encode_batch(texts, special=special, max_workers=1)) == expected
    for text, ids in zip(texts, expected, strict=True):
        assert list(tok.encode_iterable(iter(text), special=special)) == ids, text


@pytest.mark.parametrize("name", ["llama2", "mistral-v1-json", "t5", "bert", "spiece.model"])
def test_each_document_of_a_shard_is_encoded_as_if_alone(name, block_size, tmp_path):
    tok, judge = ours(name), judge_of(name)
    texts = [f"{text}x" for text in TEXTS[:150] if not any(map(text.count, tok.special_tokens))]
    (tmp_path / "corpus.txt").write_bytes("|END|".join(texts).encode())
    block_size(64)
    corpus = Corpus(tmp_path / "corpus.txt", separator="|END|", format="text")
    end = next(iter(tok.special_tokens))
    manifest = write_shards(
        corpus, tok, tmp_path / "shards", end_token=end, begin_token=None, special="match"
    )
    files = sorted((tmp_path / "shards").glob("*.bin"))
    ids = np.concatenate([np.fromfile(file, manifest["dtype"]) for file in files]).tolist()
    ends = [tok.special_tokens[end]]
    assert ids == [id for text in texts for id in judged_ids(judge, text) + ends]


@pytest.mark.parametrize("name", FILES)
def test_special_tokens_as_text_never_get_their_ids(name):
    tok = ours(name)
    special = {id for text, id in tok.special_tokens.items() if text.lower()[1:4] != "unk"}
    assert special.isdisjoint(tok.encode(" ".join(tok.special_tokens), special="text"))


@pytest.mark.parametrize("name", JSON_FILES)
def test_offsets_and_words(name):
    batch = ours(name)(TEXTS, return_offsets_mapping=True)
    for row, (text, judged) in enumerate(
        zip(TEXTS, judge_of(name).encode_batch(TEXTS), strict=True)
    ):
        assert batch["input_ids"][row] == judged.ids, text
        assert batch["offset_mapping"][row] == judged.offsets, text
        assert batch.word_ids(row) == judged.word_ids, text


def judged_text(name, ids, skip):
    judge = judge_of(name)
    if not isinstance(judge, tokenizers.Tokenizer):
        return judge.decode(ids)
    if skip:  # tokenizers fails to skip a special token that its normalizer changes.
        ids = [id for id in ids if id not in ours(name).special_tokens.values()]
    text = judge.decode(ids, skip_special_tokens=False)
    # CLIP's file leaves its suffix in the text, and transformers's class then replaces it.
    return text.removesuffix("</w>").replace("</w>", " ") if name == "clip" else text


@pytest.mark.parametrize("name", slow_if_large(FILES))
def test_decoding(name):
    tok, rng = ours(name), random.Random(0)
    texts = [text for text in TEXTS if name != "clip" or "</w>" not in text]
    all_ids = [tok.encode(text) for text in texts]
    seen = sorted({id for ids in all_ids for id in ids})
    all_ids += [rng.choices(rng.sample(seen, 4), k=rng.randint(1, 6)) for _ in range(300)]
    for skip in [True] if name in MODEL_FILES else [False, True]:
        expected = [judged_text(name, ids, skip) for ids in all_ids]
        for ids, text in zip(all_ids, expected, strict=True):
            assert tok.decode(ids, skip) == text, ids
            assert "".join(tok.decode_stream(ids, skip)) == text, ids
        assert tok.decode_batch(all_ids, skip_special_tokens=skip) == expected


@pytest.mark.parametrize("name", FILES)
def test_names(name):
    tok, judge = ours(name), judge_of(name)
    name_of = judge.id_to_piece if name in MODEL_FILES else judge.id_to_token
    assert tok.vocab_size == (len(judge) if name in MODEL_FILES else judge.get_vocab_size())
    for id in range(0, tok.vocab_size, 1 + tok.vocab_size // 3000):
        if (token := tok.id_to_token(id)) not in tok.special_tokens:
            assert token == name_of(id)
        assert tok.token_to_id(token) == (id if name in MODEL_FILES else judge.token_to_id(token))


@pytest.mark.parametrize("name", FILES)
def test_truncating(name):
    tok, special, rng = ours(name), special_for(name), random.Random(0)
    for _ in range(30):
        text, limit = " ".join(rng.sample(TEXTS, 20)), rng.randrange(60)
        prefix = tok.truncate(text, limit, special=special)
        assert text.startswith(prefix) and len(judged_ids(judge_of(name), prefix)) <= limit
        if prefix != text:
            assert tok.count(text[: len(prefix) + 100], special=special) > limit


@pytest.mark.parametrize("name", ["mistral-v1-json", "mistral-v1.model", "unigram-fallback"])
def test_dropout_gives_other_tokens_for_the_same_text(name):
    tok, text = ours(name), "def the other (self): return ü 好"
    samples = {tuple(tok.encode(text, dropout=0.3, seed=seed)) for seed in range(20)}
    assert len(samples) > 5 and {tok.decode(ids) for ids in samples} == {text}


@pytest.mark.parametrize("name", ["llama2", "t5", "bert"])
def test_the_commands_go_on_across_reads(name, cli, monkeypatch):
    monkeypatch.setattr("tokkit._cli.commands.decode._READ_SIZE", 7)
    tok, text = ours(name), "Tokenizers aren't hard, they're fiddly. " * 5
    tok.save("tokenizer.json")
    ids = cli("encode", stdin=text.encode()).out
    assert list(map(int, ids.split())) == judged_ids(judge_of(name), text)
    assert cli("decode", stdin=ids).out.decode() == judged_text(name, tok.encode(text), False)
