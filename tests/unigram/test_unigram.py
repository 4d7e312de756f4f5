"""Training Unigram tokenizers, by function and by command."""

import json
import math
import pickle
import random
from collections import Counter
from itertools import pairwise

import pytest
import reference
import regex
from hypothesis import given
from hypothesis import strategies as st
from samples import END, python_sources, random_text, texts

from tokkit import Corpus, DataError, Tokenizer, bpe, count_words, unigram
from tokkit._model.token_rules import SHAPES, TokenRules
from tokkit.unigram import _passes

SOURCES = python_sources(5)
CODE = Corpus.from_texts(SOURCES)


@pytest.fixture(scope="module")
def tok():
    return unigram.train(CODE, 1000, special_tokens=[END], required=["qqq"])


def learned(tok):
    return {tok.vocab[token] for token in tok.scores if token >= 256}


def size_of(tok, documents=SOURCES):
    return len(tok.encode_batch(documents)[0])


@pytest.mark.parametrize("pattern", ["code", "gpt2", r"\S+", None])
@pytest.mark.parametrize("size", [257, 258, 700])
def test_the_vocabulary_has_exactly_the_size_asked_for(pattern, size):
    corpus = Corpus.from_texts(SOURCES[:2])
    tok = unigram.train(corpus, size, special_tokens=[END], pattern=pattern, max_workers=1)
    assert list(tok.vocab) == list(range(size))
    assert [tok.vocab[byte] for byte in range(256)] == reference.single_bytes(range(256))
    assert tok.special_tokens == {END: size - 1}
    assert sum(map(math.exp, tok.scores.values())) == pytest.approx(1, abs=0.01)
    assert all((score * 256).is_integer() for score in tok.scores.values())


@pytest.mark.parametrize("options", [{}, {"dropout": 0.1}, {"allow": "word"}, {"pattern": None}])
def test_workers_batches_and_document_order_change_nothing(monkeypatch, options):
    def trained(documents, workers):
        corpus = Corpus.from_texts(documents)
        tok = unigram.train(corpus, 500, max_workers=workers, **options)
        return tok._model, unigram.merge(tok, corpus, 600, max_workers=workers)._model

    alone = trained(SOURCES[:3], 1)
    monkeypatch.setattr(_passes, "BATCH_BYTES", 700)
    assert trained(SOURCES[2::-1], 3) == alone


@given(st.one_of(st.binary(), texts().map(str.encode)))
def test_any_bytes_round_trip(tok, data):
    assert tok.decode_bytes(tok.encode(data)) == data


@given(texts([*"self_ =(\n\té", "in", "re", END], max_size=7))
def test_encoding_equals_brute_force(tok, text):
    scores = {tok.vocab[token]: score for token, score in tok.scores.items()}
    wanted = []
    for fragment, is_special in reference.cut_out(text, [END]):
        for word in [] if is_special else reference.split(fragment, "code"):
            wanted += reference.best_segmentation(word, scores)
        wanted += [END.encode()] * is_special
    assert [tok.vocab[token] for token in tok.encode(text)] == wanted


@pytest.mark.parametrize("normalize", [[], ["crlf", "nfc"], ["nfkd"]])
def test_all_ways_of_encoding_agree(block_size, normalize):
    rng = random.Random(1)
    documents = [random_text(rng, 60) for _ in range(150)] + ["<\u0338!a<\u0338 " * 40]
    tok = unigram.train(Corpus.from_texts(documents), 600, normalize=normalize)
    ids = [token for text in documents for token in tok.encode(text)]
    assert tok.decode(ids) == "".join(reference.normalized(text, normalize) for text in documents)
    assert len(tok.spans(documents[0])) == len(tok.encode(documents[0]))
    assert list(tok.encode_iterable(documents)) == tok.encode("".join(documents))
    block_size(8)
    assert pickle.loads(pickle.dumps(tok)).encode_batch(documents)[0].tolist() == ids


def test_a_batch_that_is_shared_among_workers_keeps_its_order(tok):
    ids, offsets = tok.encode_batch(python_sources(), max_workers=3)
    assert [ids[a:b].tolist() for a, b in pairwise(offsets)] == [*map(tok.encode, python_sources())]


def test_code_tokens_hold_operators_with_spaces_and_newlines_with_indents(tok):
    assert b" = " in learned(tok)
    assert any(regex.fullmatch(rb"\n {2,}", token) for token in learned(tok))


def test_it_compresses_unseen_code_better_than_with_gpt2s_split():
    seen, unseen = Corpus.from_texts(python_sources()[::2]), python_sources()[1::2]
    code, gpt2 = (unigram.train(seen, 3000, pattern=pattern) for pattern in ("code", "gpt2"))
    assert size_of(code, unseen) < size_of(gpt2, unseen)


def test_a_model_trained_with_the_code_pattern_gives_the_same_ids_unsplit(tok, tmp_path):
    tok.save(tmp_path)
    text = python_sources(7)[-1] + random_text(random.Random(2), 500)
    assert Tokenizer.load(tmp_path, pattern=None).encode(text) == tok.encode(text)


def test_word_counts_stand_in_for_the_corpus(tok):
    counts = count_words(CODE, pattern="code", special_tokens=[END])
    assert unigram.train(counts, 1000, special_tokens=[END], required=["qqq"])._model == tok._model


def test_train_is_generate_and_prune():
    staged = unigram.prune(unigram.generate(CODE, 3000), CODE, 600)
    assert size_of(staged) == pytest.approx(size_of(unigram.train(CODE, 600)), rel=0.01)
    assert size_of(staged) < 0.9 * size_of(unigram.generate(CODE, 600))


def test_a_seed_with_room_for_every_word_prunes_about_as_well():
    staged = unigram.prune(unigram.generate(CODE, 25_000), CODE, 1500)
    assert size_of(staged) < 1.03 * size_of(unigram.train(CODE, 1500))


def test_very_long_lines_give_finite_scores():
    rng = random.Random(3)
    documents = ["".join(rng.choices("ACGT", k=60_000)), " " * 40_000]
    tok = unigram.train(Corpus.from_texts(documents), 300)
    assert all(map(math.isfinite, tok.scores.values()))
    assert size_of(tok, documents) < 30_000


@pytest.mark.parametrize("documents", [["a"], ["ab"]])
def test_a_tiny_corpus_warns_with_the_size_reached(documents):
    size = 256 + (documents == ["ab"])
    with pytest.warns(UserWarning, match=f"has {size} tokens, not 300"):
        tok = unigram.train(Corpus.from_texts(documents), 300)
    with pytest.warns(UserWarning, match="no pair is left"):
        assert unigram.merge(tok, Corpus.from_texts(documents), 300).vocab_size == size


def test_no_token_holds_a_piece_of_a_special_token():
    with pytest.warns(UserWarning, match="no substring"):
        tok = unigram.train(iter([f"ab{END}cd"] * 100), 300, special_tokens=[END], pattern=None)
    assert learned(tok) == {b"ab", b"cd"}


def test_max_token_length():
    tok = unigram.train(CODE, 600, max_token_length=4)
    assert max(map(len, learned(unigram.merge(tok, CODE, 700, max_token_length=4)))) == 4


def test_allow_admits_only_full_matches():
    allow = ["space-lowercase-word", r"(_)\1", r"(?i)(s)elf"]
    tok = unigram.merge(unigram.train(CODE, 500, allow=allow), CODE, 600, allow=allow)
    assert tok.vocab_size == 600
    assert {b"__", b"self", b" the"} <= learned(tok)
    assert all(regex.fullmatch(rb" [a-z]+|__|(?i:self)", token) for token in learned(tok))


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_admits_its_examples_and_not_everything(name):
    rules = TokenRules.of(name, 32)
    assert all(rules.admit(example.encode()) for example in SHAPES[name].examples)
    assert not rules.admit(b"a1234 b")


def test_required_tokens_stay_and_suggested_ones_must_earn_it():
    options = {"required": ["qqq", b"\xff\xfe"], "suggested": ["zzz", " = "], "allow": "word"}
    seeds = unigram.generate(CODE, 1500, **options)
    assert seeds.vocab_size == 1500
    assert {b"qqq", b"\xff\xfe", b"zzz", b" = "} <= learned(seeds)
    for tok in unigram.prune(seeds, CODE, 400), unigram.train(CODE, 400, **options):
        assert {b"qqq", b"\xff\xfe", b" = "} <= learned(tok) and b"zzz" not in learned(tok)
        assert learned(unigram.filter(unigram.merge(tok, CODE, 420), 258)) == {b"qqq", b"\xff\xfe"}


def test_a_given_token_that_the_pattern_splits():
    with pytest.raises(ValueError, match="1 of the required tokens, such as 'if x'"):
        unigram.generate(CODE, 300, required=["if x", " if"])
    with pytest.raises(ValueError, match="1 of the suggested tokens, such as 'if x'"):
        unigram.generate(CODE, 300, suggested=["if x"])
    tokens = unigram.generate(CODE, 300, suggested=["if x", " zebra"]).vocab.values()
    assert b" zebra" in tokens and b"if x" not in tokens


def test_the_seed_of_dropout_matters():
    first, second = (unigram.train(CODE, 400, dropout=0.2, seed=seed) for seed in (1, 2))
    assert first.scores != second.scores


def test_merge_adds_the_commonest_pair_first(tok):
    pairs = Counter()
    for word, count in reference.count_words(SOURCES, "code").items():
        ids = tok.encode(word)
        for at in range(len(ids) - 1):
            pairs[tok.vocab[ids[at]], tok.vocab[ids[at + 1]]] += count
    new = {a + b: n for (a, b), n in pairs.most_common()[::-1] if a + b not in learned(tok)}
    (added,) = learned(unigram.merge(tok, CODE, 1001)) - learned(tok)
    assert new[added] == max(new.values())
    grown = unigram.merge(tok, CODE, 1400)
    assert learned(tok) < learned(grown) and grown.special_tokens == {END: 1399}
    assert size_of(grown) < size_of(tok)


def test_filter_drops_the_lowest_scores(tok):
    scores = {tok.vocab[token]: score for token, score in tok.scores.items()}
    smaller = unigram.filter(tok, 600)
    kept = learned(smaller) - {b"qqq"}
    assert smaller.vocab_size == 600
    assert max(map(scores.get, learned(tok) - learned(smaller))) <= min(map(scores.get, kept))
    assert all(scores[smaller.vocab[token]] == score for token, score in smaller.scores.items())
    above = {token for token in learned(tok) if scores[token] >= -7} | {b"qqq"}
    assert learned(unigram.filter(tok, min_score=-7)) == above
    assert learned(unigram.filter(tok, 258, min_score=-7)) == above
    assert unigram.filter(tok, 990, min_score=-7).vocab_size == 990


@pytest.mark.parametrize("workers", [1, 2])
def test_mine_lists_the_commonest_matches(block_size, workers):
    block_size(20_000)
    shape = r"(?<=\.)(\w)+\(| {2,}"
    counts = Counter(match[0] for text in SOURCES for match in regex.finditer(shape, text))
    ranked = sorted(counts, key=lambda text: (-counts[text], text))
    wanted = [text for text in ranked if len(text) <= 32 and counts[text] > 1][:30]
    assert unigram.mine(CODE, shape, 30, max_workers=workers) == wanted


def test_mine_looks_across_no_special_token_or_document_end():
    documents = [f"ab{END}ab", "ab", "cd", "a\r\n", "a\n"]
    found = unigram.mine(iter(documents), "(?s).*", special_tokens=[END], normalize=["crlf"])
    assert found == ["ab", "a\n"]


@pytest.mark.parametrize("phase", ["finding substrings", "pruning"])
def test_an_interrupt_in_a_phase_reaches_the_caller(phase):
    def progress(report):
        if report.phase == phase:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        unigram.train(CODE, 400, progress=progress)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocab_size": 255}, "at least 256"),
        ({"vocab_size": 257, "required": ["ab", "cd"]}, "at least 258"),
        ({"allow": ["wrod"]}, "no shape is named 'wrod'"),
        ({"allow": ["("]}, "not a valid regex"),
        ({"allow": []}, "allow is empty"),
        ({"required": "ab"}, r"write \['ab'\]"),
        ({"required": [""]}, "1 to 255 bytes"),
        ({"suggested": [1]}, "str or bytes"),
        ({"required": [END], "special_tokens": [END]}, "both special and required"),
        ({"max_token_length": 256}, "at most 255"),
        ({"shrink_factor": 1}, "shrink_factor"),
        ({"em_iterations": 0}, "em_iterations"),
        ({"dropout": 2}, "dropout"),
    ],
)
def test_bad_options_are_refused_before_the_corpus_is_read(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        unigram.train("no such file", **{"vocab_size": 300} | options)


def test_stages_refuse_what_they_cannot_do(tok):
    for call, message in [
        (lambda: unigram.prune(tok, CODE, 1001), "only 1,000 tokens"),
        (lambda: unigram.merge(tok, CODE, 999), "already has 1,000"),
        (lambda: unigram.filter(tok, 257), "at least 258"),
        (lambda: unigram.filter(tok), "say what to drop"),
        (lambda: unigram.filter(bpe.train(CODE, 300), 280), "BPE, not Unigram"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(DataError, match="no documents"):
        unigram.prune(tok, Corpus([]), 500)


def test_the_commands_give_what_the_functions_give(cli, tmp_path):
    (tmp_path / "a.py").write_bytes("".join(SOURCES[:3]).encode())
    for command in [
        "mine a.py --regex operator --count 9 -o idioms.json",
        f"generate a.py --vocab-size 2000 --required idioms.json -o 1.json --special {END}",
        "prune a.py -t 1.json --vocab-size 500 --dropout 0.1 --seed 3 -o 2.json",
        "merge a.py -t 2.json --vocab-size 550 --allow word --allow indent -o 3.json",
        "filter -t 3.json --vocab-size 520 -o 4.json",
        "train a.py --vocab-size 400 --pattern none --format tokengeex -o 5.json",
    ]:
        result = cli("unigram", *command.split(), "--quiet")
        assert (result.code, result.out, result.err) == (0, b"", ""), command
    idioms = unigram.mine("a.py", "operator", 9)
    assert json.loads((tmp_path / "idioms.json").read_text()) == idioms
    tok = unigram.generate("a.py", 2000, required=idioms, special_tokens=[END])
    tok = unigram.prune(tok, "a.py", 500, dropout=0.1, seed=3)
    tok = unigram.filter(unigram.merge(tok, "a.py", 550, allow=["word", "indent"]), 520)
    assert Tokenizer.load("4.json")._model == tok._model
    assert Tokenizer.load("5.json")._model == unigram.train("a.py", 400, pattern=None)._model


def test_the_command_lists_the_shapes(cli):
    lines = cli("unigram", "shapes").out.decode().splitlines()
    assert [line.split()[0] for line in lines] == list(SHAPES)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train a.txt --format tokengeex", "--pattern none"),
        ("train a.txt --required a.txt", "1 of the required tokens"),
        ("prune a.txt -o b.json", "--vocab-size"),
        ("", "STAGE"),
    ],
)
def test_a_mistake_is_one_line(cli, tmp_path, command, message):
    (tmp_path / "a.txt").write_text("some text")
    result = cli("unigram", *command.split())
    assert result.code and message in result.err and result.err.count("\n") == 1
