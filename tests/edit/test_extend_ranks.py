"""Extending a tokenizer from a rank file. tiktoken is the judge."""

import base64
import random
import warnings

import pytest
from samples import BYTES, END, corpus_sample, data_folder

from tokkit import Tokenizer, bpe

tiktoken = pytest.importorskip("tiktoken")


def write_ranks(path, tokens):
    path.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(t), n) for n, t in enumerate(tokens)))
    return path


def check(original, texts, new_tokens, tmp_path):
    with warnings.catch_warnings(action="error"):
        tok = bpe.extend(original, iter(texts), new_tokens, max_workers=1)
    assert original.vocab.items() <= tok.vocab.items()
    new_ids = range(original.vocab_size, original.vocab_size + new_tokens)
    parts = bpe.old_ids(tok, original)
    assert list(parts) == sorted(tok.vocab.keys() - original.vocab) == list(new_ids)
    assert all(original.decode_bytes(parts[id]) == tok.vocab[id] for id in new_ids)
    merges_alone = Tokenizer(tok.vocab, tok.merges, tok.special_tokens, None)
    assert all(merges_alone.encode(tok.vocab[id]) == [id] for id in new_ids)

    tok.save(tmp_path / "new.tiktoken", "tiktoken")
    lines = map(bytes.split, (tmp_path / "new.tiktoken").read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(id) for token, id in lines}
    theirs = tiktoken.Encoding("", pat_str=tok.pattern, mergeable_ranks=ranks, special_tokens={})
    for text in texts:
        assert tok.encode(text, special="text") == theirs.encode_ordinary(text)
    return tok


def test_llama3_extended_saves_as_ranks(tmp_path):
    original = Tokenizer.load(data_folder("TOKKIT_MODELS") / "llama3.tiktoken")
    tok = check(original, corpus_sample("multi", 700_000), 3_000, tmp_path)
    assert (tok.vocab_size, tok.special_tokens) == (131_256, original.special_tokens)
    assert len(tok.merges) > len(original.merges) + 3_000  # Some old tokens got a merge.


@pytest.mark.parametrize("seed", range(20))
def test_any_rank_file_extended_saves_as_ranks(seed, tmp_path):
    """Most of these tokens are made by no merge, until a new token is the half that they lack."""
    import tokenizers

    rng = random.Random(seed)
    words = sorted({bytes(rng.choices(b"abc", k=rng.randint(2, 6))) for _ in range(40)})
    path = write_ranks(tmp_path / "a.tiktoken", [*BYTES.values(), *rng.sample(words, len(words))])
    original = Tokenizer.load(path, pattern=r"\S+|\s", special_tokens=[END])
    texts = ["".join(rng.choices("aaabbbcc ", k=60)) for _ in range(60)]
    tok = check(original, texts, 40, tmp_path)
    tok.save(tmp_path / "a.json")
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "a.json"))
    assert [theirs.encode(text).ids for text in texts] == list(map(tok.encode, texts))
    shrunk = bpe.shrink(tok, original.vocab_size)
    assert list(map(shrunk.encode, texts)) == list(map(original.encode, texts))


def test_too_little_text_ends_the_rounds():
    original = Tokenizer(BYTES | {256: b"abc"}, [], ignore_merges=True)
    with pytest.warns(UserWarning, match="no pair is left"):
        tok = bpe.extend(original, iter(["ab", "ab", "abcd"]), 10)
    assert [len(tok.encode(text)) for text in ("ab", "abcd")] == [1, 1]
    assert tok.encode("abcabc") == [256, 256]


def test_a_rank_file_is_extended_only_once_its_special_tokens_are_stated(tmp_path):
    path = write_ranks(tmp_path / "a.tiktoken", BYTES.values())
    with pytest.raises(ValueError, match="special_tokens"):
        bpe.extend(Tokenizer.load(path, pattern="gpt2"), iter(["ab"]), 1)
    for specials, new_id in ([], 256), ([END], 257):
        tok = Tokenizer.load(path, pattern="gpt2", special_tokens=specials)
        assert bpe.extend(tok, iter(["ab"]), 1).encode("ab") == [new_id]
