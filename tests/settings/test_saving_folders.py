"""What is saved loads as the same tokenizer, in tokkit and in transformers, or it is refused."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from families.families import HUB, generated, ours, path_of
from judges import TRANSFORMERS, in_transformers_5
from samples import BYTES, END, data_folder, hub_folder, python_sources, slow_after
from settings.test_settings import CHAT, MODELS, PLAIN, SET, STORED, edit

import tokkit
from tokkit import DataError, Tokenizer, bpe
from tokkit._formats.transformers.classes import FORCED, family_of
from tokkit._formats.transformers.rebuilding import PIPELINES
from tokkit._model.settings import WHISPER_LANGUAGE_CODES

TEXTS = ["Hello, wörld!\n 12345 日本語 🦙", "two  spaces", "a <mask> b", *generated(20)]
OTHER = bpe.train(iter(python_sources(1)), 300, special_tokens=[END, "<s>"], pattern="cl100k")
GENERIC = ("PreTrained", "TokenizersBackend")


def behaviour(folder, texts):
    """All that transformers does with a folder."""
    import json

    from transformers import AutoTokenizer

    def view(tok):
        ids = tok(texts)["input_ids"]
        return {
            "class": type(tok).__name__,
            "ids": ids,
            "pair": dict(tok(texts[0], texts[1], return_offsets_mapping=True)),
            "decoded": [tok.batch_decode(ids, skip_special_tokens=s) for s in (False, True)],
            "special": [tok.special_tokens_map, sorted(tok.all_special_ids), len(tok)],
            "settings": [tok.model_max_length, tok.padding_side, tok.chat_template],
        }

    tok = AutoTokenizer.from_pretrained(folder)
    result = view(tok) | {"pipeline": json.loads(tok.backend_tokenizer.to_str())}
    del result["pipeline"]["model"]["vocab"]
    if type(tok).__name__.startswith(("Roberta", "GPT2", "Whisper", "Bert")):
        options = {"add_prefix_space": True, "language": "german", "task": "translate"}
        result["options"] = view(
            AutoTokenizer.from_pretrained(folder, do_lower_case=False, **options)
        )
    return result


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", slow_after(1, MODELS))
def test_saving_a_model_into_its_own_folder_changes_nothing(name, tmp_path):
    shutil.copytree(hub_folder(name), folder := tmp_path / "own")
    before = contents(folder)
    Tokenizer.load(folder).save(folder)
    Tokenizer.load(folder / "tokenizer.json").save(folder / "tokenizer.json")
    assert contents(folder) == before


@pytest.mark.parametrize("ask", TRANSFORMERS)
@pytest.mark.parametrize("name", slow_after(1, MODELS))
def test_a_model_behaves_alike_in_a_new_folder(name, ask, tmp_path):
    Tokenizer.load(original := hub_folder(name)).save(tmp_path)
    old, new = (ask(behaviour, folder, TEXTS) for folder in (original, tmp_path))
    del old["pipeline"], new["pipeline"]  # The same steps may be written in other ways.
    if "SmolLM2" in name or "flan" in name:
        # transformers 5 builds another pipeline for their classes than their files have.
        assert new.pop("class") != old.pop("class")
        assert new["ids"] == Tokenizer.load(original)(TEXTS).input_ids
        assert (new["special"][1:], new["settings"]) == (old["special"][1:], old["settings"])
    else:
        assert new == old


def ids_and_text(folder, texts):
    from transformers import AutoTokenizer

    tok = AutoTokenizer.from_pretrained(folder)
    ids = tok(texts)["input_ids"]
    return type(tok).__name__, ids, tok.decode(ids[0], skip_special_tokens=True), tok.eos_token


def assert_transformers_agrees(tok, folder, name=""):
    ids = tok(TEXTS).input_ids
    for ask in TRANSFORMERS:
        kind, *seen = ask(ids_and_text, folder, TEXTS)
        assert seen == [ids, tok.decode(ids[0], True), tok.settings.get("eos_token")]
        assert kind.startswith(name)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["Roberta", "Whisper"])
def test_the_class_stays_while_it_builds_the_same_tokenizer(family, tmp_path):
    tok = Tokenizer.load(hub_folder(MODELS[1 + (family == "Whisper")]))
    larger = bpe.extend(tok, iter(["zqzq"] * 5), 1)
    if family == "Whisper":  # Its class would decode a new token as a timestamp.
        larger.save(tmp_path / "extended")
        assert_transformers_agrees(larger, tmp_path / "extended", GENERIC)
        larger = tok.with_settings(language="French", task="translate")
        assert tok.decode(larger("").input_ids[1:3]) == "<|fr|><|translate|>"
    larger.save(tmp_path / "alone.json")
    Tokenizer.load(tmp_path / "alone.json").save(tmp_path / "larger")
    assert_transformers_agrees(larger, tmp_path / "larger", family)
    (bare := tok.with_settings(add_bos_token=False)).save(tmp_path / "bare")
    assert_transformers_agrees(bare, tmp_path / "bare", GENERIC)


@pytest.mark.parametrize("family", ["Cohere", "GPTNeoX", "Gemma", "Llama", "Qwen2", "CLIP"])
def test_each_other_class_that_stays_gives_our_ids(family, tmp_path):
    shapes = {"Gemma": "gemma", "Llama": "mistral-v1-json", "CLIP": "clip"}
    if family in shapes:
        tok = tokkit.train_like(ours(shapes[family]), iter(python_sources(1)), 700).with_settings(
            unk_token="<unk>", bos_token="<s>", eos_token="</s>"
        )
    else:
        built = PIPELINES[family]
        tok = Tokenizer(
            OTHER.vocab, OTHER.merges, [END], built.pattern, normalize=built.normalizers
        )
    tok.save(tmp_path)
    edit(tmp_path / "tokenizer_config.json", tokenizer_class=f"{family}Tokenizer", legacy=False)
    in_transformers_5(resaved, tmp_path, tmp_path / "theirs")
    (tok := Tokenizer.load(tmp_path / "theirs").with_settings(legacy=False)).save(tmp_path / "ours")
    for ask in TRANSFORMERS:
        kind, ids, *_ = ask(ids_and_text, tmp_path / "ours", TEXTS)
        assert kind.startswith(family) and ids == tok(TEXTS).input_ids
    assert_each_template_reaches_transformers(tok, tmp_path)


def single_and_pair(folder):
    from transformers import AutoTokenizer

    tok = AutoTokenizer.from_pretrained(folder, use_fast=False)
    return tok("a")["input_ids"], tok("a", "b")["input_ids"]


def assert_each_template_reaches_transformers(tok, tmp_path):
    changes = [{f"add_{end}_token": on} for end in ("bos", "eos") for on in (False, True)]
    changes += [{"bos_token": "<new>"}, {"eos_token": "<new>"}, {"sep_token": "<new>"}]
    for number, change in enumerate(changes):
        lacking = {
            key[4:]: "<new>" for key in change if "add_" in key and key[4:] not in tok.settings
        }
        (changed := tok.with_settings(**lacking, **change)).save(folder := tmp_path / str(number))
        expected = [changed("a").input_ids, changed("a", "b").input_ids]
        assert [ask(single_and_pair, folder) for ask in TRANSFORMERS] == [expected] * 2, change


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MODELS[:3], HUB["t5"], HUB["xlm-r"], HUB["bert"]])
def test_no_class_overrules_a_changed_template(name, tmp_path):
    with warnings.catch_warnings(action="ignore"):  # The text may be too short for so many tokens.
        small = tokkit.train_like(hub_folder(name), iter([*python_sources(1), "a b"]), 2000)
    small.save(tmp_path / "plain")
    assert not in_transformers_5(ids_and_text, tmp_path / "plain", ["a"])[0].startswith(GENERIC)
    assert_each_template_reaches_transformers(small, tmp_path)


def test_whispers_settings_choose_its_template_as_in_transformers(tmp_path):
    pytest.importorskip("transformers")
    from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

    assert WHISPER_LANGUAGE_CODES == TO_LANGUAGE_CODE
    (tok := Tokenizer.load(hub_folder(MODELS[2]))).save(tmp_path, "gpt2")
    listed = {id: {"content": text, "special": True} for text, id in tok.special_tokens.items()}
    listed |= {id: {"content": text} for text, id in tok.added_tokens.items()}
    (tmp_path / "tokenizer.json").unlink()
    chosen = {"language": "Hindi", "task": "transcribe", "predict_timestamps": True}
    edit(tmp_path / "tokenizer_config.json", added_tokens_decoder=listed, **chosen)
    assert (
        in_transformers_5(single_and_pair, tmp_path)[0] == Tokenizer.load(tmp_path)("a").input_ids
    )


def resaved(folder, other):
    from transformers import AutoTokenizer

    AutoTokenizer.from_pretrained(folder).save_pretrained(other)


def test_the_tables_of_model_types_are_those_of_transformers():
    pytest.importorskip("transformers")
    from transformers.models.auto import tokenization_auto as auto

    classes = {kind: family_of(name or "") for kind, name in auto.TOKENIZER_MAPPING_NAMES.items()}
    for kind, family in classes.items():
        assert None in (family, family_of(kind)) or family_of(kind) in (family, "DistilBert"), kind
    forced = {
        k: auto.TOKENIZER_MAPPING_NAMES[k] for k in auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
    }
    expected = {kind: f"{family}Tokenizer" for kind, family in FORCED.items()}
    assert {kind: name for kind, name in forced.items() if name != "TokenizersBackend"} == expected


def test_a_model_without_an_eos_gains_none(tmp_path):
    PLAIN.save(tmp_path / "modern")
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": END}
    (tmp_path / "modern/tokenizer_config.json").write_text(json.dumps(config))
    tok = Tokenizer.load(tmp_path / "modern")
    (larger := bpe.extend(tok, iter(["abab"] * 3), 1)).save(tmp_path / "larger")
    assert "eos_token" not in tok.settings
    assert Tokenizer.load(tmp_path / "larger").settings == tok.settings
    assert_transformers_agrees(larger, tmp_path / "larger")


FILES = {
    "a.json": ("pairs", lambda: SET, {}),
    "a.tiktoken": (None, lambda: SET, {"pattern": "gpt2", "special_tokens": SET.special_tokens}),
    "a.model": (None, lambda: ours("small-bpe.model").with_settings(add_bos_token=True), {}),
    "a.txt": (
        None,
        lambda: Tokenizer.load(hub_folder(HUB["bert"])).with_settings(model_max_length=9),
        {},
    ),
    "folder": ("pairs", lambda: SET, {}),
}


@pytest.mark.parametrize("name", FILES)
def test_a_side_file_holds_what_the_format_cannot(name, tmp_path, caplog):
    format, make, told = FILES[name]
    (tok := make()).save(tmp_path / name, format)
    loaded = Tokenizer.load(tmp_path / name, **told)
    assert (loaded.settings, loaded("a", "b")) == (tok.settings, tok("a", "b"))
    assert name == "a.tiktoken" or not caplog.text


def test_a_side_file_is_never_left_to_another_tokenizer(tmp_path):
    SET.save(path := tmp_path / "a.json", "pairs")
    settings = (side := tmp_path / "a.json.settings.json").read_bytes()
    PLAIN.save(path, "pairs")
    assert Tokenizer.load(path)._model == PLAIN._model
    side.write_bytes(settings)
    with pytest.raises(DataError, match=r"settings\.json: its \w+ is not a token of a\.json"):
        Tokenizer.load(path)
    PLAIN.save(path)
    assert Tokenizer.load(path)._model == PLAIN._model
    with pytest.raises(ValueError, match="need a second file"):
        SET.save("-", "pairs")


@pytest.mark.parametrize("name", ["tokenizer.model", "mine.model"])
def test_a_model_file_is_not_overruled_by_the_files_beside_it(name, tmp_path):
    tok = Tokenizer.load(STORED / "pieces-bpe-v1.model")
    edit(tmp_path / "tokenizer_config.json", add_bos_token=False)
    for each in tok.with_settings(add_eos_token=True), tok.with_settings(add_bos_token=True):
        each.save(tmp_path / name, allow_differences=True)
        assert Tokenizer.load(tmp_path / name)("a") == each("a")


def test_a_file_that_is_saved_into_a_models_folder_is_what_the_folder_loads_as(tmp_path):
    tok = tokkit.train_like("sentencepiece-bpe", iter(python_sources(1)), 400)
    tok.with_settings(add_eos_token=True).save(tmp_path / "tokenizer.model")
    tok.save(tmp_path, "sentencepiece")
    assert Tokenizer.load(tmp_path / "tokenizer.model")("a") == tok("a")
    (larger := bpe.extend(tok, iter(["zqzq"] * 5), 3)).save(tmp_path / "tokenizer.model")
    assert Tokenizer.load(tmp_path)("zqzq") == larger("zqzq") != tok("zqzq")
    for name in "config.json", "tokenizer_config.json":
        with pytest.raises(ValueError, match="another of a model's files"):
            tok.save(tmp_path / name)


def test_a_changed_setting_leaves_a_models_other_files(tmp_path):
    Tokenizer.load(hub_folder(HUB["bert"])).save(tmp_path)
    (tmp_path / "spiece.model").write_bytes((STORED / "pieces-bpe-v1.model").read_bytes())
    Tokenizer.load(tmp_path).with_settings(model_max_length=9).save(tmp_path)
    assert not list(tmp_path.glob("*.old"))


def test_a_config_without_a_tokenizer_must_fit_too(tmp_path):
    edit(tmp_path / "config.json", vocab_size=50257, eos_token_id=50256)
    with pytest.raises(ValueError, match="eos_token_id=50256"):
        PLAIN.save(tmp_path)
    edit(tmp_path / "config.json", vocab_size=320, eos_token_id=256)  # with spare rows
    OTHER.save(tmp_path)
    bpe.shrink(OTHER, 290).save(tmp_path)
    assert Tokenizer.load(tmp_path).vocab_size == 290


def test_gpt2s_files_hold_no_other_pattern_and_get_a_tokenizer_json_for_a_template(tmp_path):
    with pytest.raises(ValueError, match="no place for the pattern 'cl100k'"):
        OTHER.save(tmp_path, "gpt2")
    assert not contents(tmp_path)
    SET.save(tmp_path, "gpt2")
    assert_transformers_agrees(SET, tmp_path)


def test_transformers_opens_and_decodes_a_sentencepiece_folder(tmp_path):
    (tok := ours("mistral-v1.model").with_settings(add_bos_token=True)).save(
        tmp_path, "sentencepiece"
    )
    assert_transformers_agrees(tok, tmp_path)
    with pytest.raises(ValueError, match=r"needs a tokenizer\.json too"):
        ours("mistral-v3.model").save(tmp_path / "v3", "sentencepiece")
    with pytest.raises(ValueError, match=r"transformers can't run this.*allow_differences"):
        ours("mistral-v3.model").to_transformers()


def test_a_model_type_that_overrules_the_files(tmp_path):
    edit(tmp_path / "config.json", model_type="qwen2")
    with pytest.raises(ValueError, match="model_type qwen2"):
        OTHER.save(tmp_path)
    assert list(contents(tmp_path)) == ["config.json"]
    (qwen := Tokenizer(OTHER.vocab, OTHER.merges, ["<s>"], "qwen2", normalize=["nfc"])).save(
        tmp_path
    )
    assert_transformers_agrees(qwen, tmp_path, "Qwen2")


@pytest.mark.slow
def test_a_tekken_file_stays_only_beside_the_same_tokenizer(tmp_path):
    shutil.copy(data_folder("TOKKIT_MODELS") / "tekken.json", tmp_path)
    edit(tmp_path / "config.json", model_type="mistral")
    (tok := Tokenizer.load(tmp_path)).save(tmp_path)
    assert (tmp_path / "tekken.json").exists()
    (changed := tok.with_settings(pad_token="<mine>")).save(tmp_path)
    assert (
        in_transformers_5(ids_and_text, tmp_path, ["a<mine>"])[1] == changed(["a<mine>"]).input_ids
    )


def test_another_tokenizers_tekken_file_makes_way(tmp_path):
    SET.save(tmp_path)
    shutil.copy(data_folder("TOKKIT_MODELS") / "tekken.json", tmp_path)
    edit(tmp_path / "config.json", model_type="mistral")
    SET.save(tmp_path)
    assert_transformers_agrees(SET, tmp_path)


def processors_template(folder):
    from transformers import ProcessorMixin

    found = ProcessorMixin.get_processor_dict(folder)
    return (found[0] | found[1]).get("chat_template")


@pytest.mark.parametrize(
    "old", ["chat_template.jinja", "chat_template.json", "processor_config.json"]
)
def test_a_processor_gets_the_new_chat_template(old, tmp_path):
    PLAIN.save(tmp_path)
    edit(tmp_path / "processor_config.json", processor_class="LlavaProcessor")
    if old.endswith(".json"):
        edit(tmp_path / old, chat_template="old")
    else:
        (tmp_path / old).write_text("old")
    Tokenizer.load(tmp_path).with_settings(chat_template=CHAT).save(tmp_path)
    assert [ask(processors_template, tmp_path) for ask in TRANSFORMERS] == [CHAT, CHAT]


@pytest.mark.parametrize(
    ("file", "config"),
    [
        ("config.json", {"eos_token_id": 299}),
        ("config.json", {"text_config": {"vocab_size": 300}}),
        ("generation_config.json", {"eos_token_id": [5, 299]}),
    ],
)
def test_ids_never_change_under_a_model(file, config, cli, tmp_path):
    (tmp_path / "a.txt").write_text(python_sources(1)[0])
    bpe.train("a.txt", 300, special_tokens=[END], specials_at="last").save(folder := tmp_path / "m")
    edit(folder / file, **config)
    before, command = contents(folder), ["adapt", "a.txt", "-t", "m", "--remove", 10, "-o", "m"]
    assert f"its {file} has" in cli(*command).err and contents(folder) == before
    (folder / file).write_text(json.dumps(config).replace("299", "289").replace("300", "290"))
    assert cli(*command).code == 0


def test_an_unrelated_tokenizers_settings_are_not_inherited(tmp_path):
    OTHER.with_settings(chat_template=CHAT, model_max_length=5).save(tmp_path)
    (tmp_path / "chat_template.jinja").write_text(CHAT)
    (new := bpe.train(iter(["zqzq"] * 3), 258, special_tokens=[END])).save(tmp_path)
    assert Tokenizer.load(tmp_path).settings == new.settings


def test_transformers_sees_a_setting_with_the_default_output(cli, tmp_path):
    (tmp_path / "vocab.txt").write_text(python_sources(1)[0])
    assert cli("train", "vocab.txt", "--vocab-size", 300, "--eos-token", "</s>").code == 0
    assert_transformers_agrees(tok := Tokenizer.load("tokenizer.json"), tmp_path)
    assert tok.settings["eos_token"] == "</s>"
    assert cli("train", "vocab.txt", "--vocab-size", 300).code == 0
    assert Tokenizer.load("tokenizer.json").settings == Tokenizer(BYTES, []).settings


def test_the_suffix_names_the_format(cli, tmp_path):
    PLAIN.save("a.tiktoken")
    assert Path("a.tiktoken").read_bytes().startswith(b"AA== 0\n")
    for name, format in ("t.pkl", None), ("t.json.gz", None), ("t.model", "huggingface"):
        with pytest.raises(ValueError, match="stands for"):
            PLAIN.save(name, format)
    PLAIN.save("a.json")
    assert "byte-level" in cli("convert", "a.json", "-o", "t.model").err
    assert set(contents(tmp_path)) == {"a.tiktoken", "a.json"}
    assert "--allow-differences" in cli("convert", path_of("small-bpe.model"), "-o", "b.json").err
    assert (
        cli("convert", path_of("small-bpe.model"), "-o", "b.json", "--allow-differences").code == 0
    )


@pytest.fixture
def old_folder(tmp_path):
    (folder := tmp_path / "old").mkdir()
    Tokenizer(OTHER.vocab, OTHER.merges, [END, "<s>"]).save(folder, "gpt2")
    Tokenizer.load(folder).save(folder)
    (folder / "chat_template.jinja").write_text("old")
    edit(folder / "special_tokens_map.json", eos_token="<s>")
    return folder


RENAMES = 7  # the mark, four old files, tokenizer.json, and the settings


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("step", range(RENAMES))
def test_an_interrupted_save_changes_nothing(step, after, old_folder, monkeypatch):
    before, steps = contents(old_folder), iter(range(99))

    def interrupting(rename):
        def run(*args):
            is_now = next(steps) == step
            if after or not is_now:
                rename(*args)
            if is_now:
                raise KeyboardInterrupt

        return run

    monkeypatch.setattr(os, "replace", interrupting(os.replace))
    monkeypatch.setattr(os, "rename", interrupting(os.rename))
    with pytest.raises(KeyboardInterrupt):
        SET.save(old_folder)
    assert contents(old_folder) == before


KILLED = """
import itertools, os, pickle, sys
steps = itertools.count()
def dying(rename):
    return lambda *args: os._exit(9) if next(steps) == int(sys.argv[2]) else rename(*args)
os.replace, os.rename = dying(os.replace), dying(os.rename)
pickle.load(sys.stdin.buffer).save(sys.argv[1])
"""


def opens(folder):
    from transformers import AutoTokenizer

    try:
        return bool(AutoTokenizer.from_pretrained(folder))
    except ValueError:
        return False


@pytest.mark.parametrize("step", range(RENAMES + 1))
def test_a_killed_save_leaves_the_old_the_new_or_a_refusal(step, old_folder):
    old, command = Tokenizer.load(old_folder), [sys.executable, "-c", KILLED, old_folder, str(step)]
    code = subprocess.run(command, input=pickle.dumps(SET), check=False).returncode
    assert code == 9 * (step < RENAMES)
    if step in (0, RENAMES):
        loaded, expected = Tokenizer.load(old_folder), SET if step else old
        assert (loaded.vocab, loaded.settings) == (expected.vocab, expected.settings)
    else:
        with pytest.raises(DataError, match="a save was interrupted"):
            Tokenizer.load(old_folder)
        assert not any(ask(opens, old_folder) for ask in TRANSFORMERS)
    again = Tokenizer(BYTES | {256: b"zq"}, [(b"z", b"q")]) if step in (1, 3) else SET
    again.save(old_folder)
    assert Tokenizer.load(old_folder).settings == again.settings
    assert not list(old_folder.glob(".*.partial"))


@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "openai-community/gpt2"])
def test_add_prefix_space_is_that_of_transformers(name, tmp_path):
    def inputs(tok, texts):
        words = [text.split() for text in texts if text.split()]
        return [
            dict(tok(batch, is_split_into_words=batch is words, return_offsets_mapping=True))
            for batch in (texts, words)
        ]

    load = pytest.importorskip("transformers").AutoTokenizer.from_pretrained
    plain = Tokenizer.load(hub_folder(name))
    spaced = plain.with_settings(add_prefix_space=True)
    spaced.save(tmp_path)
    expected = inputs(load(hub_folder(name), add_prefix_space=True), TEXTS)
    assert inputs(spaced, TEXTS) == inputs(load(tmp_path), TEXTS) == expected
    assert Tokenizer.load(tmp_path)._model == spaced._model != plain._model
    assert spaced.with_settings(add_prefix_space=False)._model == plain._model


def test_add_prefix_space_with_other_tokenizers(tmp_path):
    spaced = OTHER.with_settings(add_prefix_space=True)
    assert spaced.encode("a b") == spaced.encode(" a b") == OTHER.encode(" a b")
    with pytest.raises(ValueError, match="no place for a prefix space together with this pattern"):
        spaced.save(tmp_path)
    bert, t5 = (Tokenizer.load(hub_folder(HUB[name])) for name in ("bert", "t5"))
    for tok in bert, t5:
        assert tok.with_settings(add_prefix_space=True)._model == tok._model
    with pytest.raises(ValueError, match="only for a byte-level tokenizer"):
        t5.with_settings(add_prefix_space=False)
