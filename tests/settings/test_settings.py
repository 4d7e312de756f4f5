"""A tokenizer keeps its template and settings, whatever is done to it."""

import json
import pickle
from pathlib import Path

import pytest
import tokenizers
from families.families import HUB
from judges import TRANSFORMERS, in_tokenizers_1, in_transformers_5
from samples import BYTES, END, hub_folder, python_sources, slow_after

from tokkit import DataError, Tokenizer, bpe, unigram
from tokkit._formats.transformers.classes import CLASSES
from tokkit._model import Template
from tokkit._model.names import with_template

STORED = Path(__file__).parent.parent / "stored"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODELS = ["openai-community/gpt2", "FacebookAI/roberta-base", "openai/whisper-tiny", SMOL]
MODELS += HUB.values()
TEXTS = python_sources(1)
PLAIN = Tokenizer(BYTES, [], [END])
CHAT = "{{ bos_token }}{% for m in messages %}{{ m.content }}{{ eos_token }}{% endfor %}"
SETTINGS = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>", "chat_template": CHAT}
SETTINGS |= {"add_bos_token": True, "model_max_length": 99, "padding_side": "left"}
SET = PLAIN.with_settings(**SETTINGS)
KEYS = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
KEYS += ["model_max_length", "padding_side", "truncation_side", "model_input_names"]
KEYS += ["chat_template"]


def seen(folder, keys, texts, through_tokkit=False):
    """What transformers makes of a folder."""
    from transformers import AutoTokenizer

    import tokkit

    if through_tokkit:
        tok = tokkit.Tokenizer.load(folder).to_transformers()
    else:
        tok = AutoTokenizer.from_pretrained(folder)
    view = {key: getattr(tok, key) for key in keys}
    view = {key: value for key, value in view.items() if value not in (None, int(1e30))}
    view |= {"size": len(tok), "single": dict(tok(texts)), "pair": dict(tok(texts[0], texts[-1]))}
    if tok.chat_template:
        chat = [{"role": "user", "content": "Hi"}]
        view["chat"] = tok.apply_chat_template(chat, return_dict=True)["input_ids"]
    return view


def assert_seen_as(tok, folder, ask, texts=("Hello, world", "again"), through_tokkit=False):
    view = ask(seen, folder, KEYS, texts, through_tokkit)
    expected = {key: tok.settings[key] for key in KEYS if key in tok.settings}
    expected |= {"size": tok.vocab_size, "single": tok(texts), "pair": tok(texts[0], texts[-1])}
    chat = view.pop("chat", None)
    assert view == expected
    return chat


def edit(path, **changes):
    old = json.loads(path.read_bytes()) if path.exists() else {}
    path.write_text(json.dumps(old | changes))


@pytest.mark.parametrize("name", slow_after(1, MODELS))
def test_a_real_model_has_the_settings_of_transformers_also_when_saved(name, tmp_path):
    tok = Tokenizer.load(folder := hub_folder(name))
    chat = assert_seen_as(tok, folder, in_transformers_5)
    tok.save(tmp_path)
    for ask in TRANSFORMERS:
        assert assert_seen_as(tok, tmp_path, ask) == chat
    assert Tokenizer.load(tmp_path)._model == tok._model
    assert Tokenizer.load(folder / "tokenizer.json")._model == tok._model  # so no id has changed


def test_smollm2_keeps_its_chat_in_transformers_when_extended_and_converted(cli, tmp_path):
    chat = in_transformers_5(seen, hub_folder(SMOL), KEYS, ["a"])["chat"]
    extended = bpe.extend(Tokenizer.load(SMOL), iter(["zqzq"] * 5), 1)
    extended.save("alone.json")
    assert cli("convert", "alone.json", "-o", "folder").code == 0
    assert extended.settings["eos_token"] == "<|im_end|>"
    assert assert_seen_as(extended, tmp_path / "folder", in_transformers_5) == chat


@pytest.mark.parametrize("ask", TRANSFORMERS)
@pytest.mark.parametrize("through_tokkit", [False, True])
def test_transformers_sees_a_new_tokenizers_settings(ask, through_tokkit, tmp_path):
    SET.save(tmp_path / "set")
    chat = assert_seen_as(SET, tmp_path / "set", ask, through_tokkit=through_tokkit)
    assert chat == SET.encode("<s>Hi</s>")
    PLAIN.save(tmp_path / "plain")
    assert_seen_as(PLAIN, tmp_path / "plain", ask, through_tokkit=through_tokkit)
    assert "token_type_ids" not in PLAIN("a")


def test_the_defaults_of_each_class_are_those_of_transformers():
    import inspect

    pytest.importorskip("transformers")
    import transformers

    for family, (defaults, _) in CLASSES.items():
        if family == "Bloom":  # transformers 5 has no such class
            continue
        kind = getattr(transformers, f"{family}Tokenizer")
        parameters = inspect.signature(kind).parameters
        if "unk_token" not in parameters:
            parameters = inspect.signature(kind.__base__).parameters
        for key in defaults.keys() & parameters.keys() - {"add_bos_token"}:
            assert defaults[key] == parameters[key].default, (family, key)
        assert defaults.get("padding_side", "right") == kind.padding_side
        if family != "Albert":  # transformers 5 has dropped the token_type_ids that it needs
            has_types = "token_type_ids" in kind.model_input_names
            assert ("model_input_names" in defaults) == has_types


def test_with_settings():
    assert SET.special_tokens == {END: 256, "<s>": 257, "</s>": 258, "<pad>": 259}
    assert SETTINGS.items() <= SET.settings.items()
    assert "bos_token" not in PLAIN.settings
    assert SET.encode("a") == [97]
    both = SET.with_settings(add_eos_token=True)
    assert both("a", "b").input_ids == [257, 97, 258, 257, 98, 258]
    assert both.with_settings(bos_token="<b>")("a").input_ids == [260, 97, 258]
    assert both.with_settings(add_bos_token=False)("a").input_ids == [97, 258]
    listed = SET.with_settings(additional_special_tokens=("<x>", "<s>"), pad_token="!")
    assert listed.encode("<x>!") == [260, 33]
    assert "eos_token" not in PLAIN.with_settings(eos_token=None).settings
    with pytest.raises(TypeError):
        SET.settings["eos_token"] = END
    SET.settings["model_input_names"].clear()
    assert SET.settings["model_input_names"]
    with pytest.raises(ValueError, match="did you mean pad_token"):
        SET.with_settings(pad_tokens="<p>")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"add_bos_token": True}, "also give bos_token"),
        ({"eos_token": 5}, "eos_token must be the text of a token"),
        ({"eos_token": ""}, "empty"),
        ({"padding_side": "up"}, "padding_side must be"),
        ({"additional_special_tokens": "<a>"}, "must be a list"),
        ({"model_max_length": 0}, "at least 1"),
        ({"chat_template": object()}, "JSON"),
        ({"auto_map": {}}, "not a setting"),
    ],
)
def test_a_wrong_setting(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        PLAIN.with_settings(**settings)


@pytest.fixture
def padded(tmp_path):
    """Makes a file whose tokens come last, and that truncates and pads."""

    def make(tok):
        path = tmp_path / "padded" / "tokenizer.json"
        tok.with_settings(**SETTINGS).save(path.parent)
        other = tokenizers.Tokenizer.from_file(str(path))
        other.enable_truncation(3)
        other.enable_padding(length=9, pad_token="<pad>", pad_id=other.token_to_id("<pad>"))
        other.save(str(path))
        return Tokenizer.load(path.parent)

    return make


CHANGES = {
    "extend": (bpe, lambda tok: bpe.extend(tok, iter(TEXTS), 5)),
    "shrink": (bpe, lambda tok: bpe.shrink(tok, 280)),
    "pickle": (bpe, lambda tok: pickle.loads(pickle.dumps(tok))),
    "prune": (unigram, lambda tok: unigram.prune(tok, iter(TEXTS), 280)),
    "filter": (unigram, lambda tok: unigram.filter(tok, 280)),
    "merge": (unigram, lambda tok: unigram.merge(tok, iter(TEXTS), 310)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_keeps_the_template_truncation_and_padding(change, padded, tmp_path):
    trainer, apply = CHANGES[change]
    before = padded(trainer.train(iter(TEXTS), 300))
    after = apply(before)
    assert after.settings == before.settings
    bos, pad = after.token_to_id("<s>"), after.token_to_id("<pad>")
    assert after.encode("\1" * 5, add_special_tokens=True) == [bos, 1, 1, 1, 1, 1]
    assert (after.count("\1" * 5), after.encode_batch(["\1"])[0].tolist()) == (5, [1])
    after.save(tmp_path / "a.json")
    other = tokenizers.Tokenizer.from_file(str(tmp_path / "a.json"))
    assert other.encode("\1" * 5).ids == [bos, 1, 1, *[pad] * 6]
    assert Tokenizer.load(tmp_path / "a.json").settings == before.settings


def test_a_template_whose_token_is_gone_is_an_error():
    with pytest.raises(ValueError, match="bos_token would be lost"):
        with_template(PLAIN._model, SET._model.template)


def test_tokenizers_1_applies_our_template_and_we_read_its_own(padded, tmp_path):
    def resave(path, again):
        import tokenizers

        tok = tokenizers.Tokenizer.from_file(path)
        tok.save(again)
        return list(map(int, tok.compile().encode(("a", "b"), padding=None, truncation=None).ids))

    trimming = Template({"type": "ByteLevel", "trim_offsets": True})
    tok = padded(Tokenizer._of(with_template(PLAIN._model, trimming)))
    assert tok._model.template.post_processor["type"] == "Sequence"
    tok.save(tmp_path / "a.json")
    ids = in_tokenizers_1(resave, tmp_path / "a.json", tmp_path / "b.json")
    again = Tokenizer.load(tmp_path / "b.json")
    assert ids == tok("a", "b").input_ids == again("a", "b").input_ids == [257, 97, 257, 98]
    again.save(tmp_path / "c.json")
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "c.json")).encode("a").ids[:2] == [257, 97]


def test_a_post_processor_that_cannot_be_applied_still_loads(tmp_path):
    PLAIN.save(path := tmp_path / "a.json")
    edit(path, post_processor={"type": "Novel"})
    tok = Tokenizer.load(path)
    assert tok.encode("a") == [97]
    with pytest.raises(ValueError, match="'Novel' is not supported"):
        tok.encode("a", add_special_tokens=True)


def entry(text, special, **flags):
    return {"content": text, "special": special, "normalized": not special, **flags}


SIDE_FILES = {
    "decoder": {
        "tokenizer_config.json": {
            "added_tokens_decoder": {
                "258": entry("<b>", False),
                "257": entry("<a>", True, lstrip=True),
            },
            "pad_token": "<c>",
        },
        "added_tokens.json": {"<ignored>": 259},
    },
    "older": {
        "added_tokens.json": {"<b>": 258, "<a>": 257},
        "special_tokens_map.json": {"pad_token": {"content": "<c>", "rstrip": True}},
    },
    "named": {"tokenizer_config.json": {"additional_special_tokens": ["<a>"], "pad_token": "<b>"}},
}


@pytest.mark.parametrize("files", SIDE_FILES)
@pytest.mark.parametrize("format", ["huggingface", "gpt2"])
def test_tokens_that_only_side_files_have_get_the_ids_of_transformers(format, files, tmp_path):
    PLAIN.save(folder := tmp_path / "in", format)
    if format == "gpt2":
        (folder / "tokenizer_config.json").unlink()
        edit(folder / "config.json", model_type="gpt2")
    for name, content in SIDE_FILES[files].items():
        edit(folder / name, **content)
    tok, texts = Tokenizer.load(folder), [f"x <a> <b> <c> <ignored>{END}"]
    assert tok.vocab_size > 258
    tok.save(tmp_path / "out", format if files == "named" else "huggingface")  # gpt2 has no flags
    assert Tokenizer.load(tmp_path / "out").special_tokens == tok.special_tokens
    for ask in TRANSFORMERS:
        assert_seen_as(tok, folder, ask, texts)
        assert_seen_as(tok, tmp_path / "out", ask, texts)


def test_robertas_vocab_and_merges_get_the_template_of_transformers(tmp_path):
    tok = Tokenizer(BYTES, [], ["<s>", "</s>", "<unk>", "<pad>", "<mask>"])
    tok.save(tmp_path, "gpt2")
    (tmp_path / "tokenizer_config.json").unlink()
    edit(tmp_path / "config.json", model_type="roberta")
    assert_seen_as(Tokenizer.load(tmp_path), tmp_path, TRANSFORMERS[0], ["a <mask> b"])


def test_a_path_to_a_tokenizer_json_keeps_its_ids(tmp_path):
    PLAIN.save(tmp_path)
    edit(tmp_path / "tokenizer_config.json", chat_template=CHAT)
    assert Tokenizer.load(tmp_path / "tokenizer.json").settings["chat_template"] == CHAT
    edit(tmp_path / "tokenizer_config.json", pad_token="<a>")
    with pytest.raises(DataError, match="such as '<a>': load its folder"):
        Tokenizer.load(tmp_path / "tokenizer.json")
    (tmp_path / "tokenizer_config.json").write_text("{")
    with pytest.raises(DataError, match=r"tokenizer_config\.json.*Correct the file"):
        Tokenizer.load(tmp_path / "tokenizer.json")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("tokenizer_config.json", b"{"),
        ("tokenizer_config.json", b"[]"),
        ("tokenizer_config.json", b'{"padding_side": "up"}'),
        ("tokenizer_config.json", b'{"added_tokens_decoder": {"x": {}}}'),
        ("special_tokens_map.json", b'{"eos_token": 5}'),
        ("added_tokens.json", b'{"<a>": "b"}'),
        ("chat_template.jinja", b"\xff"),
    ],
)
def test_a_damaged_side_file_is_named(name, content, tmp_path):
    PLAIN.save(tmp_path)
    (tmp_path / name).write_bytes(content)
    for action in Tokenizer.load, PLAIN.save:
        with pytest.raises(DataError, match=rf"{name}: .*Correct the file"):
            action(tmp_path)


def test_single_word_in_a_side_file_counts_unless_the_tokenizer_json_overrules_it(tmp_path):
    PLAIN.save(tmp_path)
    config = tmp_path / "tokenizer_config.json"
    edit(config, added_tokens_decoder={"256": entry(END, True, single_word=True)})
    assert Tokenizer.load(tmp_path)._model == PLAIN._model
    edit(config, added_tokens_decoder={"257": entry("<a>", True, single_word=True)})
    for ask in TRANSFORMERS:
        assert_seen_as(Tokenizer.load(tmp_path), tmp_path, ask, ["x<a> <a>"])


def test_auto_map_is_neither_run_nor_saved_with_a_changed_tokenizer(tmp_path):
    PLAIN.save(tmp_path)
    (tmp_path / "code.py").write_text("raise SystemExit")
    edit(tmp_path / "tokenizer_config.json", auto_map={"AutoTokenizer": ["code.Tok", None]})
    Tokenizer.load(tmp_path).with_settings(pad_token=END).save(tmp_path)
    assert "auto_map" not in (tmp_path / "tokenizer_config.json").read_text()


@pytest.mark.parametrize("ask", TRANSFORMERS)
def test_several_chat_templates_reach_transformers(ask, tmp_path):
    SET.save(folder := tmp_path / "in")
    (folder / "additional_chat_templates").mkdir()
    (folder / "chat_template.jinja").write_text("first")
    (folder / "additional_chat_templates/tools.jinja").write_text("second")
    tok = Tokenizer.load(folder)
    assert tok.settings["chat_template"] == {"default": "first", "tools": "second"}
    tok.save(tmp_path / "out")
    assert assert_seen_as(tok, tmp_path / "out", ask) == tok.encode("first")


@pytest.mark.parametrize("format", ["huggingface", "gpt2"])
def test_stale_files_are_renamed_and_transformers_sees_what_was_saved(format, tmp_path):
    other = Tokenizer(BYTES | {256: b"He"}, [(b"H", b"e")], ["<old>"])
    other.save(tmp_path, "gpt2" if format == "huggingface" else "huggingface")
    edit(tmp_path / "special_tokens_map.json", eos_token="<old>", mask_token="<old>")
    edit(tmp_path / "added_tokens.json", **{"<old>": 257})
    (tmp_path / "chat_template.jinja").write_text("old")
    (tmp_path / "chat_template.jinja.old").write_text("older")
    before = {p.read_bytes() for p in tmp_path.iterdir() if p.name != "tokenizer_config.json"}
    SET.save(tmp_path, format)
    assert before <= {path.read_bytes() for path in tmp_path.iterdir()}
    loaded = Tokenizer.load(tmp_path)
    assert (loaded.vocab, loaded.settings) == (SET.vocab, SET.settings)
    assert loaded("Hello") == SET("Hello")
    for ask in TRANSFORMERS if format == "huggingface" else [in_transformers_5]:
        assert_seen_as(SET, tmp_path, ask)


def test_files_that_agree_stay_and_supply_what_the_tokenizer_lacks(tmp_path):
    PLAIN.save(tmp_path, "gpt2")
    (tmp_path / "tokenizer_config.json").unlink()
    edit(tmp_path / "special_tokens_map.json", pad_token=END)
    (tmp_path / "chat_template.jinja").write_text(CHAT)
    PLAIN.save(tmp_path)
    PLAIN.save(tmp_path, "tiktoken")
    assert not list(tmp_path.glob("*.old"))
    tok = Tokenizer.load(tmp_path)
    assert (tok.settings["pad_token"], tok.settings["chat_template"]) == (END, CHAT)
    tok.with_settings(chat_template=None, pad_token=None).save(tmp_path)
    assert Tokenizer.load(tmp_path).settings == PLAIN.settings


@pytest.mark.parametrize("target", ["", "tokenizer.json"])
def test_saving_into_a_snapshot_leaves_the_blobs_alone(target, tmp_path):
    PLAIN.save(blobs := tmp_path / "blobs")
    (snapshot := tmp_path / "snapshots" / "abc").mkdir(parents=True)
    for blob in blobs.iterdir():
        (snapshot / blob.name).symlink_to(f"../../blobs/{blob.name}")
    before = {blob: blob.read_bytes() for blob in blobs.iterdir()}
    SET.save(snapshot / target)
    assert {blob: blob.read_bytes() for blob in blobs.iterdir()} == before
    assert Tokenizer.load(snapshot).vocab == SET.vocab


def test_any_other_link_is_written_through(tmp_path):
    (tmp_path / "link.json").symlink_to("real.json")
    PLAIN.save(tmp_path / "link.json")
    assert (tmp_path / "link.json").is_symlink() and (tmp_path / "real.json").exists()


@pytest.mark.parametrize("command", [["train"], ["unigram", "train"]])
def test_the_flags(command, cli, tmp_path, block_size):
    (tmp_path / "a.txt").write_bytes(TEXTS[0].encode())
    (tmp_path / "chat.jinja").write_text(CHAT)
    flags = ["--bos-token", "<s>", "--add-bos-token", "--chat-template", "chat.jinja"]
    assert cli(*command, "a.txt", "--vocab-size", 300, *flags).code == 0
    flags = ["--eos-token", "</s>", "--add-eos-token", "--padding-side", "left"]
    assert cli("convert", "tokenizer.json", "-o", "repo/inner", *flags).code == 0
    tok = Tokenizer.load("repo", subfolder="inner")
    assert (tok.vocab_size, tok.settings["chat_template"]) == (301, CHAT)

    documents = ["one two three " * 9, "a", "b", "four five " * 9]
    for size in 8, 50, 10_000:
        block_size(size)
        flags = ["-t", "repo", "--subfolder", "inner", "--separator", "|", "--add-special-tokens"]
        lines = cli("encode", *flags, stdin="|".join(documents).encode()).out.splitlines()
        assert [[*map(int, line.split())] for line in lines] == tok(documents).input_ids


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("FacebookAI/roberta-base", ["eos_token", "sep_token"]),
        ("google-bert/bert-base-uncased", ["sep_token"]),
    ],
)
def test_a_token_that_takes_over_a_role_takes_over_in_the_template(name, roles):
    pytest.importorskip("transformers")
    old = Tokenizer.load(name)
    new, expected = old.with_settings(**dict.fromkeys(roles, "<e>")), old("hi")["input_ids"]
    expected[-1] = old.vocab_size
    assert new("hi")["input_ids"] == new.to_transformers()("hi")["input_ids"] == expected
    assert new.to_transformers().backend_tokenizer.encode("hi").ids == expected
    assert old.with_settings(eos_token="<e>")("hi") == old("hi")  # The separator keeps its role.


def test_no_setting_contradicts_berts_normalizer():
    bert = Tokenizer.load("google-bert/bert-base-uncased")
    assert bert.with_settings(**bert.settings).settings == bert.settings
    with pytest.raises(ValueError, match="do_lower_case would contradict"):
        bert.with_settings(do_lower_case=False)


def test_a_second_format_in_a_folder_brings_its_settings(tmp_path, caplog):
    plain = Tokenizer.load(STORED / "pieces-bpe-v1.model")
    plain.save(tmp_path, allow_differences=True)
    changed = plain.with_settings(add_bos_token=True, chat_template="x")
    changed.save(tmp_path, format="sentencepiece")
    assert not caplog.text
    again = Tokenizer.load(tmp_path)
    assert (again("low"), again.settings["chat_template"]) == (changed("low"), "x")
    assert changed("low") != plain("low")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("[UNK]\na\n".encode("utf-16"), "UTF-16"),
        (b"[UNK]\n\xe9\n", "line 2 is not UTF-8"),
    ],
)
def test_a_vocabulary_in_a_wrong_form_is_named_as_such(content, message, tmp_path):
    (tmp_path / "VOCAB.TXT").write_bytes(content)
    with pytest.raises(DataError, match=message):
        Tokenizer.load(tmp_path / "VOCAB.TXT")


@pytest.mark.parametrize(
    ("end", "stated", "message"),
    [
        ("", None, "may be cut off"),
        ("", 21, "says 21, so it is cut off"),
        ("\n", 30, "says 30, so it is cut off"),
        ("", 20, None),
        ("\n", 22, None),
        ("\n", None, None),
    ],
)
def test_a_vocabulary_that_may_be_cut_off(end, stated, message, tmp_path):
    (tmp_path / "vocab.txt").write_bytes(
        ("\n".join(["[UNK]", *"abcdefghijklmnopqrs"]) + end).encode()
    )
    if stated:
        (tmp_path / "config.json").write_text(json.dumps({"vocab_size": stated}))
    if message:
        with pytest.raises(DataError, match=message):
            Tokenizer.load(tmp_path)
    else:
        assert Tokenizer.load(tmp_path).vocab_size == 20


def test_a_cased_vocabulary_that_transformers_would_lowercase(tmp_path):
    (tmp_path / "vocab.txt").write_bytes(b"[UNK]\nto\nTo\n")
    assert Tokenizer.load(tmp_path).encode("To") == [2]
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(DataError, match="set do_lower_case"):
        Tokenizer.load(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert Tokenizer.load(tmp_path).encode("To") == [1]
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(DataError, match=r"config\.json.*Correct the file"):
        Tokenizer.load(tmp_path)
