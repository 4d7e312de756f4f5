"""An accelerated tokenizer gives the results and the errors of the original."""

import copy
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import pytest
import tokenizers
from families.families import FAMILY_ATOMS, HUB, SMALL, generated, path_of
from judges import TRANSFORMERS, in_transformers_5
from samples import BYTES, END, REAL, hub_folder, slow, slow_after

import tokkit
from tokkit import Tokenizer

transformers = pytest.importorskip("transformers")
backends = pytest.importorskip("tokkit._compat.backends")

ATOMS = [*FAMILY_ATOMS, "-" * 20]  # Rounding decides how Unigram divides a run of hyphens.
MODELS = [HUB["t5"], HUB["bert"], *REAL, HUB["xlm-r"]]


def compared(folder, *args):
    import runpy

    return runpy.run_path(f"{folder}/calls.py")["compare"](*args)


@pytest.mark.parametrize("ask", [in_transformers_5, slow(TRANSFORMERS[0])])
@pytest.mark.parametrize("name", slow_after(2, MODELS))
def test_any_use_of_a_real_tokenizer(name, ask):
    assert ask(compared, Path(__file__).parent, hub_folder(name), ATOMS, name, 150, 2) > 0.25


@pytest.mark.parametrize("ask", [in_transformers_5, slow(TRANSFORMERS[0])])
@pytest.mark.parametrize("name", SMALL)
def test_any_use_of_every_family(name, ask):
    assert ask(compared, Path(__file__).parent, path_of(name), ATOMS, name, 100, 5) > 0.1


@pytest.mark.parametrize("ask", TRANSFORMERS)
def test_any_use_of_a_tokenizer_that_tokkit_refuses(ask, tmp_path):
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "a": 1, "the": 2}, "?"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    backend.add_special_tokens(["?"])
    backend.save(str(path := tmp_path / "words.json"))
    assert ask(compared, Path(__file__).parent, path, ATOMS, 0, 60, 3) == 0


def small():
    return Tokenizer(BYTES, [], [END]).with_settings(pad_token=END).to_transformers()


def without_the_parent():
    """Any call of the backend for a text or for ids would go through one of these."""
    base = transformers.PreTrainedTokenizerFast
    return patch.multiple(base, _encode_plus=None, _decode=None)


def test_tokkit_does_the_work():
    tok = small()
    tok.chat_template = "{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
    with without_the_parent():
        batch = tok(["a b", "é"], padding=True, return_offsets_mapping=True, return_tensors="np")
        assert batch["input_ids"].tolist() == [[97, 32, 98], [195, 169, 256]]
        assert batch.word_ids(0) == [0, 1, 1] and batch.char_to_token(0, 2) == 2
        assert tok.batch_decode(batch["input_ids"], skip_special_tokens=True) == ["a b", "é"]
        chat = [{"role": "user", "content": "a"}]
        assert tok.apply_chat_template(chat)["input_ids"] == [97, 256]
        tok.add_tokens(["ab"])
        assert tok.encode("abc") == [257, 99] and tok.decode([257]) == "ab"


def test_a_refusal_is_logged_once(caplog):
    tok = small()
    tok.backend_tokenizer.model.dropout = 0.5
    with caplog.at_level(logging.WARNING, "tokkit"), patch.object(backends, "_PAUSE_IF_REFUSED", 0):
        for token in "xyz":
            tok.add_tokens([token])
            assert tok.encode("a") == [97]
    [message] = caplog.messages
    assert message.startswith("transformers itself runs this tokenizer") and "dropout" in message


def test_a_change_through_a_backend_that_the_user_has_kept():
    tok = small()
    backend = tok.backend_tokenizer
    assert tok.encode("A") == tok.encode("A") == [65]
    backend.normalizer = tokenizers.normalizers.Lowercase()
    del backend
    assert tok.encode("A") == [97]


def test_a_backend_that_the_user_has_kept_has_the_settings_of_the_last_call():
    tok = small()
    backend = tok.backend_tokenizer
    tok("a", truncation=True, max_length=2)
    assert backend.encode("abc").ids == [97, 98]
    tok("a")
    assert backend.encode("abc").ids == [97, 98, 99]
    backend.enable_truncation(4)
    assert tok.backend_tokenizer.truncation["max_length"] == 4


def test_a_normalizer_that_changes_after_a_token_was_added():
    original = transformers.AutoTokenizer.from_pretrained(hub_folder(HUB["bert"]))
    tok = tokkit.accelerate(original)
    for each in original, tok:
        each.add_tokens(["Otter"])
        each.backend_tokenizer.normalizer.lowercase = False
    expected = original.encode("Otter otter")
    assert (
        tok.encode("Otter otter") == tokkit.accelerate(original).encode("Otter otter") == expected
    )


def test_a_new_model_that_differs_in_one_token():
    tok = tokkit.accelerate(transformers.AutoTokenizer.from_pretrained(hub_folder(HUB["bert"])))
    vocab = tok.get_vocab()
    vocab["newword"] = vocab.pop("[unused5]")
    assert len(tok.encode("newword")) == 4
    tok.backend_tokenizer.model = tokenizers.models.WordPiece(vocab, unk_token="[UNK]")
    with without_the_parent():
        assert tok.encode("newword") == [101, 6, 102] and tok.decode([6]) == "newword"


@pytest.mark.parametrize(("name", "option"), [(HUB["t5"], "alpha"), (REAL[0], "dropout")])
def test_sampling_reaches_the_copy_and_not_the_original(name, option):
    original = transformers.AutoTokenizer.from_pretrained(hub_folder(name))
    tok, text = tokkit.accelerate(original), "unbelievable tokenization " * 50
    expected = tok.encode(text)
    setattr(tok.backend_tokenizer.model, option, 0.25)
    assert original.encode(text) == expected != tok.encode(text)


def test_word_ids_follow_a_change_to_an_encoding():
    [encoding] = small()("a b c").encodings
    encoding.truncate(2)
    assert encoding.word_ids == [0, 1]
    assert tokenizers.Encoding.merge([copy.copy(encoding)]).ids == [97, 32]


def test_a_change_through_a_shallow_copy():
    tok = small()
    twin = copy.copy(tok)
    assert tok.encode("ab") == [97, 98]
    twin.add_tokens(["ab"])
    assert tok.encode("ab") == twin.encode("ab") == [257]


def test_the_original_and_an_earlier_result_are_not_changed():
    original = small()
    fast = tokkit.accelerate(original)
    earlier = fast("ab")
    fast.add_tokens(["ab"])
    fast.pad_token = "ab"
    assert (fast.encode("ab"), original.encode("ab"), original.pad_token) == ([257], [97, 98], END)
    assert earlier.tokens() == ["a", "b"]


def test_reading_and_padding_need_no_new_comparison():
    tok = small()
    tok("a")
    with patch.object(backends, "_fingerprint", None), without_the_parent():
        assert (len(tok), tok.convert_ids_to_tokens([97]), tok.eos_token_id) == (257, ["a"], 256)
        for _ in range(2):
            assert tok(["a", ""], padding=True)["input_ids"] == [[97], [256]]


def test_adding_a_token_before_each_call_builds_few_engines():
    tok = small()
    with (
        patch.object(backends, "_PAUSE_FACTOR", 10**6),
        patch.object(backends, "Engine", wraps=backends.Engine) as build,
    ):
        for number in range(30):
            tok.add_tokens([f"<{number}>"])
            assert tok.encode(f"<{number}>") == [257 + number]
    assert 0 < build.call_count < 5


def test_threads_share_one_with_their_own_arguments():
    tok, texts = small(), generated(300)

    def call(number):
        return tok(texts[number], truncation=True, max_length=number % 7 + 1)["input_ids"]

    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(call, range(len(texts))))
    assert results == [[*text.encode()][: n % 7 + 1] for n, text in enumerate(texts)]


@pytest.mark.slow
def test_datasets_maps_on_processes_and_finds_its_cache_again():
    datasets = pytest.importorskip("datasets")
    tok, data = small(), datasets.Dataset.from_dict({"text": ["a", "bc"] * 4})
    before = datasets.fingerprint.Hasher.hash(tok)

    def encode(batch):
        return tok(batch["text"]) | {"by": [type(tok(batch["text"])[0]).__name__] * 4}

    mapped = data.map(encode, batched=True, num_proc=2)
    assert mapped[:]["input_ids"] == [[97], [98, 99]] * 4
    assert set(mapped["by"]) == {"LazyEncoding"}
    assert datasets.fingerprint.Hasher.hash(tok) == before


@pytest.mark.parametrize("wrong", [None, "gpt2", Tokenizer(BYTES, [])])
def test_anything_else_is_refused(wrong):
    with pytest.raises(TypeError, match="accelerate takes a tokenizer of transformers"):
        tokkit.accelerate(wrong)


def test_loading_their_objects():
    theirs = small()
    theirs.add_tokens(["ab"])
    theirs.padding_side = "left"
    assert Tokenizer.load(theirs).settings["padding_side"] == "left"
    theirs.split_special_tokens = True
    assert Tokenizer.load(theirs)(END)["input_ids"] == theirs.encode(END) == [*END.encode()]
    for source in theirs, theirs.backend_tokenizer:
        assert Tokenizer.load(source).encode(f"abc{END}") == [257, 99, 256]
    with pytest.raises(TypeError, match="source must be a path, a name, or a tokenizer"):
        Tokenizer.load(5)
    with pytest.raises(ValueError, match="revision and subfolder are for a name"):
        Tokenizer.load(theirs, revision="main")
