"""Tokenizers of every family, each with its judge: real files, and small ones of other shapes."""

import functools
import json
import random
import re
import tempfile
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from judges import in_tokenizers_1
from samples import ATOMS, data_folder, hub_file, python_sources, random_text
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Regex, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as pre

from tokkit import Tokenizer
from tokkit._pretokenize.patterns.named import DEEPSEEK3, LLAMA3

_FOLDER = tempfile.TemporaryDirectory()
FOLDER = Path(_FOLDER.name)

# Beyond the usual: what these families' normalizers and marks treat in their own ways.
FAMILY_ATOMS = [
    *ATOMS,
    *"▁▁#ΣİẞüÅ¼ﬁ™…㍿ｱﾞ＜＞",
    *"各豈ำًّا\u0600\u200b\xad\ufeff\ufe0f\x7f\x01\u0323\u302e\U0001d165\u09c7\u09be",
    *["##", "the", "ing", " the", "Hello", "49", "00", "n't", " do not", "<0x41>", "</w>", "``"],
    *["<s>", "</s>", "<unk>", "[CLS]", "[UNK]", "<mask>", "＜/s＞", "<sep>", "a" * 60],
]


def generated(count, seed=0, atoms=FAMILY_ATOMS):
    rng = random.Random(seed)
    texts = [random_text(rng, rng.choice([1, 2, 3, 6, 12, 40]), atoms) for _ in range(count)]
    return ["", " ", *texts]


def training_texts():
    """They lack some of the atoms, so that the small models have unknown characters."""
    lines = python_sources(3)[2].splitlines(keepends=True)[:600]
    return lines + generated(400, 1, FAMILY_ATOMS[::2] + list("ü¼ 0123"))


def _small(model, trainer, normalizer=None, pre_tokenizer=None, decoder=None, edit=None):
    def make():
        judge = tokenizers.Tokenizer(model())
        judge.normalizer, judge.pre_tokenizer, judge.decoder = normalizer, pre_tokenizer, decoder
        judge.train_from_iterator(training_texts(), trainer())
        document = json.loads(judge.to_str())
        if edit:
            edit(document)
        return document

    return make


_SPECIAL = ["<unk>", "<s>", "</s>", tokenizers.AddedToken("<mask>", lstrip=True, special=True)]
_BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
_COMMON = {"vocab_size": 900, "show_progress": False}


def _bpe(special=_SPECIAL, **options):
    return lambda: trainers.BpeTrainer(special_tokens=special, **_COMMON | options)


def _unigram(special=_SPECIAL):
    return lambda: trainers.UnigramTrainer(special_tokens=special, unk_token="<unk>", **_COMMON)


def _bytes_as_ordinary(document):
    document["added_tokens"] = [t for t in document["added_tokens"] if t["content"] not in _BYTES]
    document["model"]["byte_fallback"] = True


def _gemma(document):
    """It has no byte token for the tab, and some tokens have a space inside."""
    _bytes_as_ordinary(document)
    vocab = document["model"]["vocab"]
    vocab["\t" if "\t" not in vocab else "<unused>"] = vocab.pop("<0x09>")
    assert any("▁" in name.lstrip("▁") for name in vocab)


def _normalized_tokens(document):
    _bytes_as_ordinary(document)
    for token in document["added_tokens"]:
        token["normalized"] = True


def _byte_level(*steps, **options):
    trainer = _bpe(initial_alphabet=pre.ByteLevel.alphabet())
    return _small(
        models.BPE,
        trainer,
        pre_tokenizer=pre.Sequence(list(steps)),
        decoder=decoders.ByteLevel(),
        **options,
    )


def _isolating(pattern):
    return pre.Split(Regex(pattern), "isolated")


def _with_unknown(**options):
    return lambda: models.BPE(unk_token="<unk>", **options)


def _wordpiece(prefix="##", **options):
    model = lambda: models.WordPiece(unk_token="<unk>", max_input_chars_per_word=30)  # noqa: E731
    trainer = lambda: trainers.WordPieceTrainer(  # noqa: E731
        special_tokens=_SPECIAL, continuing_subword_prefix=prefix, **_COMMON
    )
    return _small(model, trainer, **options)


_NAMES = pre.ByteLevel(add_prefix_space=False, use_regex=False)
_GPT2 = pre.ByteLevel(add_prefix_space=False)
_CLIP = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
_MARK = normalizers.Replace(" ", "▁")
_PIECES = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
_STRIPPED = decoders.Sequence([*_PIECES, decoders.Strip(" ", 1, 0)])
_LLAMA2 = normalizers.Sequence([normalizers.Prepend("▁"), _MARK])
_FALLBACK = _with_unknown(fuse_unk=True), _bpe(_SPECIAL + _BYTES)
_ALBERT = [normalizers.Replace("``", '"'), normalizers.NFKD(), normalizers.StripAccents()]
_ALBERT += [normalizers.Lowercase(), normalizers.Strip(), normalizers.Replace(Regex(" {2,}"), "▁")]

SMALL = {
    "deepseek": _byte_level(*map(_isolating, DEEPSEEK3.text), _NAMES),
    "olmo": _byte_level(pre.Split(Regex(LLAMA3.text), "removed", invert=True), _NAMES),
    "falcon": _byte_level(
        pre.Punctuation("contiguous"), _GPT2, pre.Digits(), _isolating("[0-9][0-9][0-9]")
    ),
    "prefix-space": _byte_level(pre.ByteLevel(), normalizer=normalizers.NFKC()),
    "llama2": _small(*_FALLBACK, _LLAMA2, None, _STRIPPED, _bytes_as_ordinary),
    "llama2-normalized-tokens": _small(*_FALLBACK, _LLAMA2, None, _STRIPPED, _normalized_tokens),
    "gemma": _small(
        *_FALLBACK,
        _MARK,
        pre.Split(" ", "merged_with_previous"),
        decoders.Sequence(_PIECES),
        _gemma,
    ),
    "metaspace-bpe": _small(
        _with_unknown(fuse_unk=True),
        _bpe(),
        normalizers.Sequence([normalizers.Nmt(), normalizers.NFC()]),
        pre.Sequence([pre.Metaspace(), pre.Digits(individual_digits=True)]),
        decoders.Metaspace(),
    ),
    "albert": _small(
        models.Unigram,
        _unigram(),
        normalizers.Sequence(_ALBERT),
        pre.Metaspace(),
        decoders.Metaspace(),
    ),
    "unigram-fallback": _small(
        models.Unigram,
        _unigram(_SPECIAL + _BYTES),
        None,
        pre.Metaspace(prepend_scheme="first"),
        _STRIPPED,
        _bytes_as_ordinary,
    ),
    "clip": _small(
        _with_unknown(end_of_word_suffix="</w>"),
        _bpe(end_of_word_suffix="</w>", initial_alphabet=pre.ByteLevel.alphabet()),
        normalizers.Sequence(
            [normalizers.NFC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Lowercase()]
        ),
        pre.Sequence([pre.Split(Regex(_CLIP), "removed", invert=True), _GPT2]),
        decoders.ByteLevel(),
    ),
    "suffix": _small(
        _with_unknown(end_of_word_suffix="</w>"),
        _bpe(end_of_word_suffix="</w>"),
        normalizers.BertNormalizer(clean_text=False, lowercase=False),
        pre.BertPreTokenizer(),
        decoders.BPEDecoder(),
    ),
    "quick-tour": _small(_with_unknown(), _bpe(), pre_tokenizer=pre.Whitespace()),
    "small-wordpiece": _wordpiece(
        pre_tokenizer=pre.Sequence([pre.WhitespaceSplit(), pre.Digits()]),
        decoder=decoders.WordPiece(cleanup=False),
    ),
}

HUB = {
    "t5": "google-t5/t5-small",
    "flan-t5": "google/flan-t5-small",
    "xlm-r": "FacebookAI/xlm-roberta-base",
    "bert": "google-bert/bert-base-uncased",
    "bert-multilingual": "google-bert/bert-base-multilingual-cased",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}
CONVERTED = {"mistral-v1-json": "mistral-v1.model", "mistral-v3-json": "mistral-v3.model"}
JSON_FILES = [*HUB, *CONVERTED, *SMALL]

_SMALL_MODELS = {
    "small-bpe.model": {"model_type": "bpe", "user_defined_symbols": ["<sep>", "ing"]},
    "small-unigram.model": {"user_defined_symbols": ["<sep>"], "byte_fallback": True},
    "small-plain.model": {"model_type": "bpe", "normalization_rule_name": "identity"}
    | {"add_dummy_prefix": False, "split_by_whitespace": False},
}
_HUB_MODELS = {"spiece.model": "t5", "sentencepiece.bpe.model": "xlm-r"}
MODEL_FILES = ["mistral-v1.model", "mistral-v3.model", *_HUB_MODELS, *_SMALL_MODELS]


def beside(name, file):
    from huggingface_hub import hf_hub_download

    hub_file(HUB[name])  # which skips the test if the Hub is out of reach
    return Path(hf_hub_download(HUB[name], file))


@functools.cache
def path_of(name):
    path = FOLDER / (name if name.endswith(".model") else f"{name}.json")
    if name in HUB:
        return hub_file(HUB[name])
    if name in _HUB_MODELS:
        return beside(_HUB_MODELS[name], name)
    if name in SMALL:
        path.write_text(json.dumps(SMALL[name]()))
    elif name in CONVERTED:
        _convert(path_of(CONVERTED[name]), path)
    elif name in _SMALL_MODELS:
        with path.open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(training_texts()),
                model_writer=file,
                vocab_size=700,
                hard_vocab_limit=False,
                minloglevel=2,
                **_SMALL_MODELS[name],
            )
    else:
        return data_folder("TOKKIT_MODELS") / name
    return path


def _convert(model, path):
    transformers = pytest.importorskip("transformers")
    (folder := path.with_suffix("")).mkdir()
    (folder / "tokenizer.model").write_bytes(model.read_bytes())
    transformers.LlamaTokenizer.from_pretrained(folder).backend_tokenizer.save(str(path))


@functools.cache
def ours(name):
    return Tokenizer.load(path_of(name))


@functools.cache
def judge_of(name):
    return open_judge(path_of(name))


def open_judge(path):
    if path.suffix == ".model":
        return sentencepiece.SentencePieceProcessor(model_file=str(path))
    judge = tokenizers.Tokenizer.from_file(str(path))
    judge.no_padding()
    judge.no_truncation()
    return judge


def judged_ids(judge, text):
    if isinstance(judge, tokenizers.Tokenizer):
        return judge.encode(text, add_special_tokens=False).ids
    if not _is_unigram(judge):
        return judge.encode(text)
    # Rounding lets the earlier text sway sentencepiece's Unigram, so each word is asked alone.
    has_runs = judge.piece_to_id("▁▁") != judge.unk_id()
    words = re.findall("▁*[^▁]+|▁+" if has_runs else "▁?[^▁]+|▁", judge.normalize(text))
    return [id for word in words for id in _as_it_is(judge).encode(word)]


@functools.cache
def _as_it_is(judge):
    """The same model without its normalizer."""
    message = sentencepiece_model_pb2.ModelProto.FromString(judge.serialized_model_proto())
    spec = message.normalizer_spec
    spec.precompiled_charsmap, spec.add_dummy_prefix, spec.remove_extra_whitespaces = (
        b"",
        False,
        False,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=message.SerializeToString())


@functools.cache
def _is_unigram(judge):
    message = sentencepiece_model_pb2.ModelProto.FromString(judge.serialized_model_proto())
    return message.trainer_spec.model_type == message.trainer_spec.UNIGRAM


def assert_judged_alike(tok, path, texts):
    """Saves in the format that the suffix stands for, and returns what loads from there."""
    tok.save(path, "sentencepiece" if path.suffix == ".model" else "huggingface")
    judge, loaded, special = open_judge(path), Tokenizer.load(path), special_for(path.name)
    for text in texts:
        ids = tok.encode(text, special=special)
        assert ids == judged_ids(judge, text) == loaded.encode(text, special=special), text
    return loaded


def ids_in_tokenizers_1(path, texts):
    """None if tokenizers 1.0 has no way to run such a file."""

    def encode(path, texts):
        import tokenizers

        try:
            judge = tokenizers.Tokenizer.from_file(path).compile()
        except ValueError as error:
            if "tokenizers v1 cannot load this tokenizer" not in str(error):
                raise
            return None
        return [list(judge.encode(text, add_special_tokens=False).ids) for text in texts]

    return in_tokenizers_1(encode, path, texts)


def special_for(name):
    """sentencepiece never finds a control token in a text."""
    return "text" if name.endswith(".model") else "match"
