"""BERT's vocab.txt, which has one token on each line. A token's id is its line's number, from 0."""

from collections.abc import Iterable

from tokkit._formats.file_names import WORDPIECE
from tokkit._formats.shared.support import BASICS, Rendered
from tokkit._formats.shared.vocabularies import ids_by_name, names_in_order
from tokkit._formats.transformers.rebuilding import _PREFIX, bert_model, normalizer_of, settings_for
from tokkit._formats.transformers.side_files import SideFiles
from tokkit._model import AddedToken, Model, PieceAlphabet, Spacing, TextPipeline, WordPiece
from tokkit._model.model import Accepted
from tokkit._model.normalizers import WHITESPACE, Bert
from tokkit._model.pipeline import JoinWords
from tokkit._pretokenize.patterns.spaced import BERT

ACCEPTED: Accepted = {
    **BASICS,
    Model: (*BASICS[Model], "alphabet", "joining"),
    WordPiece: (),
    PieceAlphabet: ("prefix", "unknown"),
    TextPipeline: ("pattern", "added_tokens", "normalizers", "spacing"),
    AddedToken: ("text", "id", "special", "lstrip", "rstrip", "normalized"),
    Spacing: ("whitespace",),
    Bert: ("handle_chinese_chars", "strip_accents", "lowercase"),
    JoinWords: ("prefix", "cleanup"),
}
SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_FAMILIES = ("Bert", "DistilBert", "MPNet")  # Other classes split the text in other ways.


def parse(data: bytes, side: SideFiles) -> Model | None:
    """The model, or None if no line of the file is the unknown token."""
    if side.class_name is not None and side.family not in _FAMILIES:
        raise ValueError(
            f"the tokenizer beside it ({side.class_name}) doesn't split text as BERT does: load "
            "that model's tokenizer.json"
        )
    settings = side.settings
    unknown = settings.get("unk_token") or "[UNK]"
    if unknown.encode() not in data.split():
        return None
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line:,} is not UTF-8: save the file as UTF-8") from None
    text = text if "\n" in text else text.replace("\r", "\n")
    names = [line.rstrip(WHITESPACE) for line in text.rstrip(WHITESPACE).split("\n")]
    if line := next((n for n, name in enumerate(names, 1) if "\r" in name), 0):
        raise ValueError(
            f"line {line:,} holds a CR, which transformers takes for a line end and tokenizers "
            "doesn't: save the file with one kind of line end"
        )
    if unknown not in names:
        return None
    _check_whole(len(names), text.endswith("\n"), side)
    if settings.get("do_basic_tokenize") is False or settings.get("never_split"):
        raise ValueError("the settings do_basic_tokenize and never_split are not supported")
    if "do_lower_case" not in settings:
        settings["do_lower_case"] = _is_uncased(names, side)
    return bert_model(names, unknown, normalizer_of(settings))


def _has_capitals(names: Iterable[str]) -> bool:
    return any(name.isascii() and name.isalpha() and not name.islower() for name in names)


def _is_uncased(names: list[str], side: SideFiles) -> bool:
    """Lowercasing would put a vocabulary's capitals out of reach, but transformers does it."""
    if _has_capitals(names) and (side.class_name or side.given):
        raise ValueError(
            "the vocabulary has capitals, but transformers would lowercase the text: set "
            "do_lower_case to false or true in the tokenizer_config.json beside it"
        )
    return not _has_capitals(names)


def _check_whole(count: int, has_line_end: bool, side: SideFiles) -> None:
    """A model may have some spare rows, and a whole file may lack its last line end."""
    stated = side.model_vocab_size
    missing = (stated or 0) - max([count, *(token.id + 1 for token in side.numbered)])
    if stated and missing > (stated // 8 if has_line_end else 0):
        raise ValueError(
            f"it has {count:,} tokens, and the config.json beside it says {stated:,}, so it is cut "
            "off: fetch it again. If it is whole, correct vocab_size there"
        )
    if not (stated or has_line_end):
        raise ValueError(
            f"its last line has no line end, so it may be cut off: fetch it again. If it should "
            f"have {count:,} tokens, add that line end"
        )


def render(model: Model) -> Rendered:
    alphabet, pipeline = model.alphabet, model.pipeline
    is_bert = pipeline.pattern == BERT.text and pipeline.normalizer_names == ("bert",)
    if not (is_bert and alphabet.prefix == _PREFIX):
        raise ValueError(
            'the format is for tokenizers that work as BERT\'s: use format="huggingface"'
        )
    # A word could become any token of the file, so added tokens are left to tokenizer_config.json.
    names = names_in_order(model)[: max(model.vocab) + 1]
    if bad := next((n for n in names if "\n" in n or "\r" in n or n != n.rstrip(WHITESPACE)), None):
        raise ValueError(f'a line can\'t hold the token {bad!r}: use format="huggingface"')
    return Rendered({WORDPIECE: "".join(f"{name}\n" for name in names).encode()})


def check_stands_alone(model: Model) -> None:
    """Refuse a model that would load as another if no tokenizer_config.json lay beside it."""
    ids = ids_by_name(model)
    lowercase = not _has_capitals(ids)
    specials = {AddedToken(text, ids[text]) for text in SPECIAL_TOKENS if text in ids}
    if (
        model.pipeline.normalizers != (Bert(True, True, lowercase, lowercase),)
        or set(model.added_tokens) != specials
        or settings_for(model)["unk_token"] != "[UNK]"
        or any(token.id not in model.vocab for token in specials)
    ):
        raise ValueError(
            "a vocab.txt alone would not say how this tokenizer normalizes text, or which tokens "
            "are special: name a folder, which also gets a tokenizer_config.json"
        )
