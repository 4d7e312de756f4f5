"""Tokenizers on which it is easy to give other ids than their own tools do, or to refuse."""

import json
import shutil
import unicodedata

import pytest
import sentencepiece
import tokenizers
from families.families import (
    beside,
    generated,
    judge_of,
    judged_ids,
    open_judge,
    ours,
    path_of,
    training_texts,
)
from families.test_random_pipelines import check_every_way_in, check_readers_agree
from judges import TRANSFORMERS, in_transformers_5
from samples import BYTES, END, data_folder
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, decoders, models, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from tokkit import DataError, Tokenizer, bpe, count_words, train_like
from tokkit._encoding import streams
from tokkit._runtime import limits
from tokkit.data import Shards, write_shards

TEXTS = generated(60)
NAMES = pre.ByteLevel(add_prefix_space=False, use_regex=False)
GPT2 = pre.ByteLevel(add_prefix_space=False)


@pytest.fixture
def check(block_size, monkeypatch, tmp_path):
    """Compares with the judge by every way in, with tiny blocks, and again after saving."""

    def run(path, texts, save=True):
        tok, judge = Tokenizer.load(path), open_judge(path)
        block_size(24)
        monkeypatch.setattr(streams, "_READ_AHEAD", 8)
        check_every_way_in(tok, judge, [*texts, *TEXTS], tmp_path)
        if save:
            tok.save(again := tmp_path / f"again{path.suffix}")
            for text in texts:
                ids = judged_ids(judge, text)
                assert (
                    judged_ids(open_judge(again), text) == Tokenizer.load(again).encode(text) == ids
                )
        return tok

    return run


def trained_json(folder, normalizer=None, steps=(), tokens=(), texts=(), **options):
    judge = tokenizers.Tokenizer(models.BPE(unk_token="<unk>", **options))
    judge.normalizer, judge.pre_tokenizer = normalizer, pre.Sequence(list(steps))
    is_bytes = any(isinstance(step, pre.ByteLevel) for step in steps)
    judge.decoder = decoders.ByteLevel() if is_bytes else None
    trainer = trainers.BpeTrainer(
        vocab_size=600,
        special_tokens=["<unk>", "</s>"],
        initial_alphabet=pre.ByteLevel.alphabet() * is_bytes,
        show_progress=False,
        **{key: value for key, value in options.items() if key == "end_of_word_suffix"},
    )
    judge.train_from_iterator([*training_texts()[::4], *texts * 50], trainer)
    judge.add_tokens(list(tokens))
    judge.save(str(path := folder / "judged.json"))
    return path


def split(pattern, behavior="isolated", invert=False):
    return pre.Split(Regex(pattern), behavior, invert)


NOUGAT = r"""[\(\)\[\]\{\}]|([!\"\#\$%\&'\*\+,\-\./:;<=>\?\\\^_`\|\~])\1*"""
PIPELINES = {
    "lstrip after squeezing": (
        {"normalizer": norm.Replace(Regex(" {2,}"), " "), "steps": [GPT2]}
        | {"tokens": [AddedToken(" <a> b", lstrip=True)]},
        [f"{'x' * shift}{('a' + ' ' * 70 + '<a>' + ' ' * 70 + 'b') * 4}" for shift in range(8)],
    ),
    "marks that are not whitespace": (
        {"normalizer": norm.Replace(" ", "▁"), "steps": [pre.WhitespaceSplit(), pre.Metaspace()]},
        ["a  a"],
    ),
    "a recent character": ({"normalizer": norm.NFKC(), "steps": [GPT2]}, ["㋿", "a\u1df9\u0334"]),
    "text that spells the suffix": (
        {"steps": [pre.WhitespaceSplit()], "end_of_word_suffix": "</w>"}
        | {"texts": ["</w>é a</w>b a</w> </w></w>"]},
        ["</w>é", "a</w>b a</w> ba</w>é", "</w>" * 5],
    ),
    "word characters": ({"steps": [split(r"\w+|[^\w\s]+"), NAMES]}, ["a²b c\u200dd"]),
    "DeepSeek-LLM": (
        {"steps": [split(r"[\r\n]"), split(r"\s?\p{L}+"), split(r"\s+$"), pre.Digits(True), NAMES]},
        ["a  \n b \t", "x  1  "],
    ),
    "BLOOM": ({"steps": [split(r" ?[^(\s|[.,!?…。，、।۔،])]+"), NAMES]}, ["a(b|c) d… e]f"]),
    "Nougat": (
        {"normalizer": norm.NFKC()}
        | {"steps": [pre.Split("SPL1T", "removed"), pre.Digits(True), split(NOUGAT), GPT2]},
        ["aSPL1Tb SPL1T --!!(x)) 12", "SPL1T"],
    ),
    "digits and then marks": ({"steps": [pre.Digits(True), pre.Metaspace()]}, ["a1 23b", "1"]),
    "merged with the next": ({"steps": [pre.Split(" ", "merged_with_next")]}, ["a  b ", " a"]),
    "a single word": (
        {
            "steps": [GPT2],
            "tokens": [AddedToken("<a>", single_word=True), AddedToken("ab", single_word=True)],
        },
        ["ab abc cab ab_ (ab) x<a> <a><a>" * 5],
    ),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_tokenizer_json(name, check, tmp_path):
    options, texts = PIPELINES[name]
    check(trained_json(tmp_path, **options), texts)


@pytest.mark.parametrize(
    "steps",
    [
        [pre.WhitespaceSplit(), pre.ByteLevel()],
        [pre.Whitespace(), pre.Metaspace()],
        [pre.BertPreTokenizer(), pre.Metaspace(prepend_scheme="first")],
        [pre.Split("\n", "removed"), NAMES],
        [pre.Digits(True), pre.Metaspace()],
    ],
)
def test_splits_leave_cuts(steps, check, tmp_path):
    tok = check(trained_json(tmp_path, steps=steps), [text := "hello world 1 \n" * 30])
    assert check_readers_agree(tok, text) > 20


def test_a_token_that_is_looked_for_with_its_dummy_prefix(check, tmp_path):
    path = tmp_path / "judged.json"  # No token of this preset joins a letter to punctuation.
    train_like("sentencepiece-bpe", iter(training_texts()), 600).save(path)
    (judge := open_judge(path)).add_tokens(["<|user|>"])
    judge.save(str(path))
    check(path, [f"{'x' * shift}{'</s><|user|> hi' * 30}" for shift in range(16)])


@pytest.mark.slow
def test_a_virama_after_a_no_break_space():
    text = "\xa0\u094d\u0915"
    assert ours("xlm-r").encode(text) == judged_ids(judge_of("xlm-r"), text)


def test_a_byte_level_vocabulary_with_names_that_no_bytes_have(check, tmp_path):
    document = json.loads((path := trained_json(tmp_path, steps=[GPT2])).read_bytes())
    size = len(vocab := document["model"]["vocab"])
    vocab |= {"‼": size, "\ufe0f": size + 1, "‼\ufe0f": size + 2}
    document["model"]["merges"].append(["‼", "\ufe0f"])
    path.write_text(json.dumps(document))
    tok = check(path, ["a‼\ufe0f ‼"])
    assert tok.decode([size, size + 2]) == open_judge(path).decode([size, size + 2]) == "‼‼\ufe0f"
    assert (tok.token_to_id("‼"), tok.added_tokens) == (size, {})
    assert Tokenizer.load(tmp_path / "again.json")._model == tok._model
    assert tok.with_settings(pad_token="‼").encode("‼") == [size]
    assert Tokenizer.load(path, special_tokens=["‼"]).encode("‼") == [size]
    counts = count_words(iter(["zq ‼ zq"]), special_tokens=list(tok.special_tokens))
    assert bpe.extend(tok, counts, 1).vocab_size == tok.vocab_size + 1


def test_deepseeks_added_tokens_with_the_names_of_unused_bytes(check, tmp_path):
    Tokenizer({id: BYTES[id] for id in range(0xF5)}, []).save(path := tmp_path / "judged.json")
    (judge := open_judge(path)).add_tokens(["ü", "õ"])
    judge.save(str(path))
    assert check(path, ["aü õ"]).added_tokens == {"ü": 0xF5, "õ": 0xF6}


def trained_model(folder, edit=None, **options):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*training_texts()[::3], *["海獭 sea otter"] * 99]),
        model_prefix=str(folder / "judged"),
        **{"model_type": "bpe", "vocab_size": 600, "hard_vocab_limit": False} | options,
        minloglevel=2,
    )
    if edit:
        data = (folder / "judged.model").read_bytes()
        edit(message := sentencepiece_model_pb2.ModelProto.FromString(data))
        (folder / "judged.model").write_bytes(message.SerializeToString())
    return folder / "judged.model"


def without_otter(message):
    assert any("海獭" in piece.piece for piece in message.pieces)
    message.pieces.remove(next(piece for piece in message.pieces if piece.piece == "獭"))


PLAIN = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
MODELS = {
    "a space in a piece": ({"user_defined_symbols": ["sea otter"]}, ["a sea otter\u0301"]),
    "Grok-1": (PLAIN | {"user_defined_symbols": ["  ", "    "]}, ["if a:\n     b  = 1"]),
    "the mark as a piece": ({"user_defined_symbols": ["▁"]}, ["a ▁b", "▁ ▁"]),
    "a newline": ({"user_defined_symbols": ["\n"]}, ["a\n\n b \n"]),
    "a capital that is spared": (
        {"user_defined_symbols": ["[MASK]"], "normalization_rule_name": "nmt_nfkc_cf"},
        ["A[MASK] [MASK]B [MASk]" * 9],
    ),
    "no piece for a character": ({"edit": without_otter}, ["海獭 獭海獭獭"]),
    "nor with bytes": ({"edit": without_otter, "byte_fallback": True}, ["海獭 獭海獭獭"]),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_sentencepiece_model(name, check, tmp_path):
    options, texts = MODELS[name]
    check(trained_model(tmp_path, **options), texts)


def test_extending_keeps_a_piece_whose_character_has_none(tmp_path):
    tok = Tokenizer.load(trained_model(tmp_path, without_otter, byte_fallback=True))
    larger = bpe.extend(tok, iter(["獭 獭 zqzq"] * 9), 2)
    larger.save(path := tmp_path / "larger.model")
    assert larger.encode("海獭") == tok.encode("海獭") == open_judge(path).encode("海獭")


def test_byte_pieces_without_byte_fallback_are_refused(tmp_path):
    path = trained_model(
        tmp_path, lambda m: setattr(m.trainer_spec, "byte_fallback", False), byte_fallback=True
    )
    with pytest.raises(RuntimeError):
        open_judge(path)
    with pytest.raises(DataError, match="byte pieces"):
        Tokenizer.load(path)


@pytest.mark.parametrize("scores", [(-1e9, -1e9), (-5.5, -1e9)])
@pytest.mark.parametrize("kind", ["NORMAL", "USER_DEFINED"])
@pytest.mark.parametrize("prefix", [False, True])
def test_pieces_of_spaces_are_saved_as_json_exactly_or_not_at_all(prefix, kind, scores, tmp_path):
    def with_runs(message):
        for name, score in zip(["▁▁", "▁▁▁▁"], scores, strict=True):
            message.pieces.add(piece=name, score=score, type=kind)

    path = trained_model(tmp_path, with_runs, add_dummy_prefix=prefix, **PLAIN)
    if prefix and kind == "USER_DEFINED":
        with pytest.raises(ValueError, match="user-defined piece"):
            Tokenizer.load(path).save(tmp_path / "a.json")
        return
    Tokenizer.load(path).save(tmp_path / "a.json")
    for text in (f"a{' ' * count}the{' ' * count}" for count in range(20)):
        assert judged_ids(open_judge(tmp_path / "a.json"), text) == open_judge(path).encode(text)


def test_ignore_merges_finds_no_added_token_that_tokkit_misses(tmp_path):
    path = trained_json(tmp_path, norm.Prepend(" "), [GPT2], ["qzq"], ignore_merges=True)
    Tokenizer.load(path).save(tmp_path / "a.json")
    for text in "1qzq", "qzq", "a qzq":
        ids = judged_ids(open_judge(path), text)
        assert (
            judged_ids(open_judge(tmp_path / "a.json"), text)
            == Tokenizer.load(path).encode(text)
            == ids
        )


def ids_in_transformers(folder, texts):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)(texts)["input_ids"]


def test_t5s_sentinels_come_before_its_added_tokens(tmp_path):
    shutil.copy(beside("t5", "spiece.model"), tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "T5Tokenizer"}')
    (tmp_path / "added_tokens.json").write_text('{"<new>": 32100, "{": 32101}')
    texts = ["a <extra_id_0> b<new> <extra_id_99>", "x{y<new>"]
    for ask in TRANSFORMERS:
        assert (
            ask(ids_in_transformers, tmp_path, texts) == Tokenizer.load(tmp_path)(texts).input_ids
        )
    (tmp_path / "added_tokens.json").write_text('{"<new>": 32000}')
    with pytest.raises(DataError, match="set extra_ids"):
        Tokenizer.load(tmp_path)


@pytest.fixture
def two_files(tmp_path):
    specials = [END, "<s>", "</s>", "<unk>", "<pad>", "<mask>"]
    tok = bpe.train(iter(training_texts()), 600, special_tokens=specials, specials_at="last")
    tok.save(tmp_path, "gpt2")
    (tmp_path / "tokenizer_config.json").unlink()
    return tmp_path


@pytest.mark.parametrize("kind", ["data2vec-text", "qwen3_vl", "gpt_neox"])
def test_vocab_and_merges_follow_the_model_type(kind, two_files):
    (two_files / "config.json").write_text(json.dumps({"model_type": kind}))
    texts = ["It's 12345 e\u0301.\n\n  x<mask>", *generated(30, atoms=[*"a1 \n'(e\u0301"])]
    theirs = in_transformers_5(ids_in_transformers, two_files, texts)
    assert Tokenizer.load(two_files)(texts).input_ids == theirs


@pytest.mark.parametrize("name", ["novel", "llama", "fsmt"])
def test_vocab_and_merges_of_an_unknown_model_type_need_a_pattern(name, two_files):
    (two_files / "config.json").write_text(json.dumps({"model_type": name}))
    with pytest.raises(DataError, match=f"done for {name}.*give pattern="):
        Tokenizer.load(two_files)
    assert Tokenizer.load(two_files, pattern="cl100k").vocab_size == 600


def test_trailing_spaces_in_merges_and_crs_in_a_vocab_txt(two_files):
    clean, merges = Tokenizer.load(two_files), two_files / "merges.txt"
    merges.write_bytes(merges.read_bytes().replace(b"\n", b" \t\n"))
    assert Tokenizer.load(two_files).merges == clean.merges
    (path := two_files / "vocab.txt").write_bytes(b"[UNK]\rto\r##o\r")
    assert Tokenizer.load(path).encode("too") == [1, 2]
    path.write_bytes(b"[UNK]\nto\r##o\n")
    with pytest.raises(DataError, match="line 2 holds a CR"):
        Tokenizer.load(path)


def test_a_vocabulary_without_merges_is_named_as_such(tmp_path):
    (tmp_path / "vocab.json").write_text('{"<pad>": 0, "|": 1, "E": 2}')
    for source in tmp_path, tmp_path / "vocab.json":
        with pytest.raises(DataError, match=r"no merges\.txt beside it.*wav2vec2"):
            Tokenizer.load(source)


def test_a_flag_in_a_side_file_must_be_true_or_false(two_files):
    (two_files / "tokenizer_config.json").write_text('{"add_prefix_space": "false"}')
    with pytest.raises(DataError, match="add_prefix_space must be True or False"):
        Tokenizer.load(two_files)


@pytest.mark.parametrize("name", ["mistral-v3.model", "tekken.json", "llama3.tiktoken"])
def test_special_tokens_in_a_text_are_by_default_as_in_the_files_own_tool(name, tmp_path):
    tok = Tokenizer.load(data_folder("TOKKIT_MODELS") / name)
    text = f"hi {'<|eot_id|>' if 'llama' in name else '[/INST]'}"
    ways = [
        lambda **given: tok.encode(text, **given),
        lambda **given: tok.encode_batch([text], **given)[0].tolist(),
        lambda **given: list(tok.encode_iterable([text], **given)),
        lambda **given: tok.count(text, **given),
        lambda **given: tok.spans(text, **given),
        lambda **given: tok.truncate(text, 3, **given),
    ]
    for way in ways:
        if "llama" in name:
            with pytest.raises(ValueError, match="holds the special token"):
                way()
        else:
            assert way() == way(special="text") != way(special="match")
    matched = tok.encode(text, special="match")
    assert tok(text, add_special_tokens=False).input_ids == matched
    tok.save(tmp_path / "a.json", allow_differences=True)
    assert Tokenizer.load(tmp_path / "a.json").encode(text) == matched


def test_rank_files_bring_their_models_bos_and_normalizer():
    folder = data_folder("TOKKIT_MODELS")
    assert Tokenizer.load(folder / "llama3.tiktoken")("hi").input_ids == [128_000, 6151]
    assert Tokenizer.load(folder / "llama4.tiktoken")("hi").input_ids[0] == 200_000
    qwen = Tokenizer.load(folder / "qwen.tiktoken")
    assert qwen("e\u0301").input_ids == qwen.encode(unicodedata.normalize("NFC", "e\u0301"))


@pytest.mark.parametrize("name", ["tokenizer.model", "mine.model"])
def test_a_model_file_follows_the_settings_beside_it(name, tmp_path):
    shutil.copy(path_of("mistral-v1.model"), tmp_path / name)
    (tmp_path / "tokenizer_config.json").write_text('{"add_bos_token": true}')
    assert Tokenizer.load(tmp_path / name)("hi").input_ids == [1, 12014]


def test_a_setting_is_never_accepted_and_ignored():
    tok = Tokenizer(BYTES, [], [END])
    with pytest.raises(AttributeError, match=r"with_settings\(padding_side='left'\)"):
        tok.padding_side = "left"
    slips = {"add_bos": "add_bos_token", "eos": "eos_token", "max_length": "model_max_length"}
    for key, meant in (slips | {"pad_token_id": "pad_token"}).items():
        with pytest.raises(ValueError, match=f"did you mean {meant}"):
            tok.with_settings(**{key: 1})
    assert tok.with_settings(image_token="<i>", language="de").settings["language"] == "de"


@pytest.mark.parametrize("end", ["\n", "\t", "\r\n", " \n\n  "])
@pytest.mark.parametrize(
    ("name", "line"),
    [("xlm-r", "海獭吃海胆。"), ("t5", "海獭吃海胆"), ("spiece.model", "海獭"), ("bert", "otter")],
)
def test_lines_without_a_space_are_never_held_whole(
    name, line, end, block_size, monkeypatch, tmp_path
):
    tok, text = ours(name), (line + end) * 1500
    expected = judged_ids(judge_of(name), text)
    block_size(300)
    monkeypatch.setattr(limits, "MAX_BLOCK_SIZE", 2000)
    monkeypatch.setattr(streams, "_READ_AHEAD", 300)
    assert list(tok.encode_iterable([text])) == expected
    (tmp_path / "a.txt").write_bytes(text.encode())
    ends = {"end_token": None, "begin_token": None}
    write_shards(tmp_path / "a.txt", tok, tmp_path / "shards", **ends)
    assert sum(map(len, Shards(tmp_path / "shards"))) == len(expected)

    encoding, lengths = tok._encoding(None), []
    encode = encoding.encode
    monkeypatch.setitem(vars(encoding), "encode", lambda t: lengths.append(len(t)) or encode(t))
    assert tok.count(tok.truncate(text, 20)) <= 20 and max(lengths) < 1000
