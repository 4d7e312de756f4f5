"""Calling a tokenizer gives what transformers gives."""

import functools
import json
import pickle
import random
import re

import numpy as np
import pytest
import tokenizers
from samples import (
    ATOMS,
    BYTES,
    END,
    can_encode,
    hub_folder,
    python_sources,
    random_text,
    slow_if_large,
)
from tokenizers import processors

from tokkit import Tokenizer
from tokkit._encoding.calling import texts as calling_texts

# The calls that transformers refuses, because they can't be truncated or padded as they ask.
JUDGE_REFUSES = re.compile("Truncation error|`stride` must be|not a multiple of pad_to_multiple_of")
MODELS = [
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "openai/whisper-tiny",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]
CLS, SEP = ("<s>", 256), ("</s>", 257)
TEMPLATE = processors.TemplateProcessing(
    "$A:3 </s>:1 <s>:2", "<s> $A:2 </s> $B:0 </s>:1", special_tokens=[CLS, SEP]
)
PROCESSORS = {
    "none": None,
    "bert": processors.BertProcessing(SEP, CLS),
    "roberta": processors.RobertaProcessing(SEP, CLS, True, True),
    "byte-level": processors.ByteLevel(trim_offsets=True),
    "sequence": processors.Sequence([processors.ByteLevel(trim_offsets=True), TEMPLATE]),
}


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Our tokenizer and transformers's, for a model or for the name of a post-processor."""
    pytest.importorskip("transformers")
    from transformers import AutoTokenizer

    @functools.cache
    def load(name):
        if name in PROCESSORS:
            folder = tmp_path_factory.mktemp("processor")
            vocab, merges = BYTES | {258: b" a", 259: b"  "}, [(b" ", b"a"), (b" ", b" ")]
            Tokenizer(vocab, merges, dict([CLS, SEP])).save(folder)
            other = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
            if PROCESSORS[name]:
                other.post_processor = PROCESSORS[name]
            other.add_tokens([tokenizers.AddedToken("<r>", lstrip=True, rstrip=True)])
            other.save(str(folder / "tokenizer.json"))
        else:
            folder = hub_folder(name)
        ours, theirs = Tokenizer.load(folder), AutoTokenizer.from_pretrained(folder)
        # Where a class builds its own pipeline, the file's is the judge.
        file = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        if file.post_processor is not None:
            theirs.backend_tokenizer.post_processor = file.post_processor
        for part in "normalizer", "pre_tokenizer":
            setattr(theirs.backend_tokenizer, part, getattr(file, part))
        if theirs.pad_token is None:
            theirs.pad_token = pad = next(iter(ours.special_tokens))
            ours = ours.with_settings(pad_token=pad)
        return ours, theirs

    return load


def random_call(rng, atoms):
    in_words = rng.random() < 0.15

    def text():
        if in_words:
            return [random_text(rng, rng.randint(0, 4), atoms) for _ in range(rng.randint(1, 4))]
        return random_text(rng, rng.choice([0, 1, 3, 8, 20]), atoms)

    count = rng.choice([None, 1, 2, 4])
    args = [text() if count is None else [text() for _ in range(count)] for _ in range(2)]
    args = rng.choice([args[:1], args, [list(zip(*args, strict=True))] if count else args])
    choices = {
        "add_special_tokens": [False],
        "padding": [True, "longest", "max_length", "do_not_pad"],
        "truncation": [True, True, False, "longest_first", "only_first", "only_second"],
        "stride": [1, 2],
        "pad_to_multiple_of": [2, 4],
        "padding_side": ["left", "right"],
        "return_tensors": ["np"],
        "return_token_type_ids": [True],
        "return_attention_mask": [True, False],
    }
    flags = "overflowing_tokens", "offsets_mapping", "special_tokens_mask", "length"
    choices |= {f"return_{flag}": [True] for flag in flags}
    options = {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.5}
    if not options.get("return_overflowing_tokens"):
        options.pop("stride", None)
    if rng.random() < 0.9:
        options["max_length"] = rng.choice([5, 8, 11, 12, 16, 40])
    options["split_special_tokens"] = rng.random() < 0.1
    return args, options | {"is_split_into_words": in_words}


def plain(value):
    if isinstance(value, np.ndarray):
        rows = [plain(row) for row in value] if value.dtype == object else value.tolist()
        return value.shape, value.size and value.dtype, rows  # numpy makes floats of an empty list
    return value


def has_no_effect(options):
    pads, cuts = options.get("padding"), options.get("truncation")
    is_unused = pads in (True, "longest") and cuts in (None, False, "do_not_truncate")
    return is_unused and options.get("max_length") is not None


@pytest.mark.filterwarnings("ignore:.*max_length")
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("name", slow_if_large([*MODELS, *PROCESSORS]))
def test_any_call_equals_that_of_transformers(name, side, both):
    ours, theirs = both(name)
    ours = ours.with_settings(truncation_side=side, model_max_length=24)
    theirs.truncation_side, theirs.model_max_length = side, 24
    atoms = [atom for atom in ATOMS if can_encode(ours, atom)] + [" a", " the"] * 5
    atoms += [*ours.special_tokens][-2:] * 3 + [*ours.added_tokens][-1:] * 3
    rng, answered = random.Random(side), 0
    for _ in range(160):
        args, options = random_call(rng, atoms)
        if ours.scores:  # There, transformers gives a special token's id even if told to split it.
            options["split_special_tokens"] &= not any(map(str(args).count, ours.special_tokens))
        try:
            expected = theirs(*args, **options)
        except BaseException as error:  # tokenizers has no narrower class for a panic
            if not JUDGE_REFUSES.search(str(error)):
                raise
            with pytest.raises(ValueError):
                ours(*args, **options)
            continue
        if has_no_effect(options):  # transformers warns of it
            with pytest.raises(ValueError, match="max_length would have no effect"):
                ours(*args, **options)
            options["max_length"] = None
        result = ours(*args, **options)
        assert list(result) == list(expected)
        for key in expected:
            assert plain(result[key]) == plain(expected[key]), (key, args, options)
        for row in range(len(expected.encodings)):
            assert result.word_ids(row) == expected.word_ids(row), (args, options)
            assert result.sequence_ids(row) == expected.sequence_ids(row), (args, options)
        answered += 1
    assert answered > 100


@pytest.mark.parametrize("name", slow_if_large(MODELS))
def test_a_large_batch_and_the_template_on_every_way_in_transformers(name, both):
    ours, theirs = both(name)
    theirs.truncation_side = "right"
    texts = ["", *"".join(python_sources(10))[:40_000].split("\n\n")]
    assert sum(map(len, texts)) > calling_texts._BATCH_FROM
    options = {"padding": True, "truncation": True, "max_length": 64}
    assert ours(texts, **options) == dict(theirs(texts, **options))
    expected = theirs(texts)["input_ids"]
    ids, offsets = ours.encode_batch(texts, add_special_tokens=True)
    assert [row.tolist() for row in np.split(ids, offsets[1:-1])] == expected
    assert [ours.encode(text, add_special_tokens=True) for text in texts] == expected
    assert [ours.count(text, add_special_tokens=True) for text in texts] == [*map(len, expected)]


TOK = Tokenizer(BYTES, [], [END]).with_settings(bos_token="<s>", add_bos_token=True)


def test_words_are_found_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(calling_texts, "align", None)
    assert TOK(iter(["a", "bc"])).input_ids == [[257, 97], [257, 98, 99]]


def test_the_result_is_a_dict_that_travels():
    result = TOK(np.array(["a b"]))
    assert pickle.loads(pickle.dumps(result)) == json.loads(json.dumps(result)) == {**result}
    assert TOK([]) == {"input_ids": [], "attention_mask": []}
    assert TOK.encode_batch([], add_special_tokens=True)[1].tolist() == [0]


@pytest.mark.parametrize(
    ("args", "options", "error", "message"),
    [
        ([None], {}, TypeError, "texts must be a string or a list"),
        ([["a", None]], {}, TypeError, "must be a string, not None"),
        ([[["a", "b", "c"]]], {}, TypeError, "is_split_into_words"),
        ([["a"], ["b", "c"]], {}, ValueError, "one text for each"),
        (["a"], {"padding": True}, ValueError, r"with_settings\(pad_token"),
        (["a"], {"padding": "most"}, ValueError, "padding must be one of"),
        (["a"], {"max_length": 0}, ValueError, "at least 1, for the special tokens"),
        (["a"], {"return_tensors": "tf"}, ValueError, '"np" or "pt"'),
        ([["a", "a b c"]], {"return_tensors": "pt"}, ValueError, "add padding=True"),
    ],
)
def test_a_wrong_call_says_what_to_do(args, options, error, message):
    with pytest.raises(error, match=message):
        TOK(*args, **options)


def test_truncating_or_padding_without_a_length():
    for options in {"truncation": True}, {"padding": "max_length"}:
        with pytest.raises(ValueError, match="no model_max_length"):
            TOK("ab", **options)
