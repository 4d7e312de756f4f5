"""A field or part that is added to the model must not be saved, fingerprinted or counted unseen."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import pytest
from samples import BYTES, END

import tokkit
from tokkit import Tokenizer, WordCounts
from tokkit._formats import FORMATS
from tokkit._model import BPE, AddedToken, Model, Template, TextPipeline, Unigram
from tokkit._model.model import unaccepted
from tokkit._pretokenize.normalizers import NORMALIZERS
from tokkit._pretokenize.normalizers.replacing import Replace
from tokkit.data import write_shards

STORED = {"sentencepiece": "pieces-bpe-v1.model", "wordpiece": "wordpiece-v1.txt"}
STORED["gguf"] = "bpe-v1.gguf"


def model_for(format):
    """One that the format can save, with every part in use."""
    if format in STORED:
        return Tokenizer.load(Path(__file__).parents[1] / "stored" / STORED[format])._model
    algorithm = Unigram(dict.fromkeys(BYTES, -1.0)) if format == "tokengeex" else BPE([])
    pipeline = TextPipeline(None, (AddedToken(END, 256),))
    return Model(BYTES, algorithm, pipeline, template=Template({"type": "ByteLevel"}))


@pytest.fixture
def add_field(monkeypatch):
    """Gives a class the field `novel`, as a later version of the code might."""

    @dataclass
    class Donor:
        novel: bool = False

    def add(kind):
        monkeypatch.setitem(kind.__dataclass_fields__, "novel", fields(Donor)[0])
        monkeypatch.setattr(kind, "novel", False, raising=False)
        # `replace` passes every field to the constructor.
        original = kind.__init__

        def init(self, *args, novel=False, **named):
            original(self, *args, **named)
            object.__setattr__(self, "novel", novel)

        monkeypatch.setattr(kind, "__init__", init)

    return add


PARTS = {
    "model": lambda model: model,
    "algorithm": lambda model: model.algorithm,
    "pipeline": lambda model: model.pipeline,
    "token": lambda model: model.added_tokens[0],
    "template": lambda model: model.template,
}


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("format", FORMATS)
def test_no_format_drops_a_new_field(format, part, add_field, tmp_path):
    model = model_for(format)
    changed = PARTS[part](model)
    add_field(type(changed))
    Tokenizer._of(model).save(tmp_path / "unused", format, allow_differences=True)
    object.__setattr__(changed, "novel", True)
    with pytest.raises(ValueError, match=rf"no place for {type(changed).__name__}\.novel"):
        Tokenizer._of(model).save(tmp_path / "used", format, allow_differences=True)
    assert not (tmp_path / "used").exists()


@pytest.mark.parametrize("part", PARTS)
def test_the_fingerprint_overlooks_no_new_field(part, add_field, tmp_path):
    model = model_for("huggingface")
    before = write_shards(iter("a"), Tokenizer._of(model), tmp_path / "before")
    add_field(type(PARTS[part](model)))
    assert write_shards(iter("a"), Tokenizer._of(model), tmp_path / "unused") == before
    object.__setattr__(PARTS[part](model), "novel", True)
    with pytest.raises(NotImplementedError, match=r"does not cover \w+\.novel"):
        write_shards(iter("a"), Tokenizer._of(model), tmp_path / "used")


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("part", ["algorithm", "alphabet"])
def test_no_format_takes_a_new_kind_of_part(format, part, tmp_path):
    @dataclass(frozen=True)
    class Novel:
        pass

    model = replace(model_for(format), **{part: Novel()})
    with pytest.raises(
        ValueError, match=r"no place for (Novel|a tokenizer that is not byte-level)"
    ):
        Tokenizer._of(model).save(tmp_path, format)


@pytest.mark.parametrize("format", ["huggingface", "tiktoken", "gpt2", "tokengeex"])
def test_a_format_that_has_no_spelling_for_a_normalizer_refuses_it(format, monkeypatch, tmp_path):
    monkeypatch.setitem(NORMALIZERS, "tabs", Replace("\t", " "))
    model = model_for(format)
    model = replace(model, pipeline=replace(model.pipeline, normalizers=("tabs",)))
    with pytest.raises(ValueError, match="no place for the normalizer tabs"):
        Tokenizer._of(model).save(tmp_path, format)


def test_word_counts_overlook_no_new_field(add_field, tmp_path):
    add_field(TextPipeline)
    plain = tokkit.count_words(iter(["a text"]))
    novel = WordCounts._of(plain._words, replace(plain._pipeline, novel=True))
    with pytest.raises(ValueError, match="counted with novel='True', not 'False'"):
        tokkit.bpe.train(novel, 256)
    with pytest.raises(ValueError, match="counted with novel="):
        plain + novel
    with pytest.raises(ValueError, match=r"no place for TextPipeline\.novel"):
        novel.save(tmp_path / "words.counts")


def test_a_field_with_a_default_factory_is_unused_until_it_differs():
    @dataclass
    class Part:
        items: list = field(default_factory=list)

    assert not list(unaccepted(Part(), {Part: ()}))
    assert list(map(str, unaccepted(Part([1]), {Part: ()}))) == ["Part.items"]
