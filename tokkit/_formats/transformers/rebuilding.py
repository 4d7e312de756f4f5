"""The pipeline and the template that each of transformers's classes builds.

A class takes only the vocabulary from the files, even from a tokenizer.json, and rebuilds the rest.
So loading needs this for files that hold only a vocabulary, and saving needs it to know whether a
class would still give the model's ids.
"""

from dataclasses import replace

from tokkit._formats.huggingface.pre_tokenizers import CLIP_PATTERNS
from tokkit._formats.shared.vocabularies import vocab_of
from tokkit._formats.transformers.classes import CLASSES, T5_SENTINELS
from tokkit._model import (
    BPE,
    Model,
    PieceAlphabet,
    Spacing,
    TextPipeline,
    Unigram,
    WordPiece,
)
from tokkit._model.normalizers import Bert, Replace
from tokkit._model.pipeline import SPACE_MARK, JoinPieces, JoinWords
from tokkit._model.settings import (
    LISTED_TOKENS,
    NO_TIMESTAMPS,
    is_whisper,
    settings_of,
    with_ends,
    with_true_flags,
    with_whisper_template,
)
from tokkit._model.template import Json
from tokkit._pretokenize.patterns.named import GPT2_LONE_DIGITS, GPT2_PATTERN, QWEN2, QWEN35
from tokkit._pretokenize.patterns.spaced import BERT, METASPACE

_GPT2, _NFC = TextPipeline(GPT2_PATTERN), ("nfc",)
_WORDS = TextPipeline(METASPACE.text, spacing=Spacing("always", "one", SPACE_MARK))
PIPELINES = {
    **dict.fromkeys(("Deberta", "GPT2", "Roberta", "Whisper"), _GPT2),
    "CLIP": TextPipeline(
        (CLIP_PATTERNS[0], GPT2_PATTERN),
        normalizers=(*_NFC, "whitespace", "lowercase"),
        spacing=Spacing(whitespace="drop"),
    ),
    "Cohere": TextPipeline(GPT2_LONE_DIGITS.text, normalizers=_NFC),
    "GPTNeoX": TextPipeline(GPT2_PATTERN, normalizers=_NFC),
    "Gemma": TextPipeline(
        None, normalizers=(Replace(" ", SPACE_MARK),), spacing=Spacing(mark=SPACE_MARK)
    ),
    "Llama": TextPipeline(None, spacing=Spacing("first", mark=SPACE_MARK)),
    "Qwen2": TextPipeline(QWEN2.text, normalizers=_NFC),
    "Qwen3_5": TextPipeline(QWEN35.text, normalizers=_NFC),
    "T5": _WORDS,
    "XLMRoberta": _WORDS,
}
_UNKNOWN_IDS = {"T5": 2, "XLMRoberta": 3}
# These take BOS and EOS from the files. The others always build the same template.
_FOLLOW_FILES = ("Cohere", "GPT2", "Gemma", "Llama", "Qwen2", "Qwen3_5")
_PREFIX = "##"


def builds_pipeline(family: str, model: Model) -> bool:
    """Whether the family's class, given the model's vocabulary and settings, has its ids."""
    settings, alphabet, algorithm = settings_of(model), model.alphabet, model.algorithm
    pipeline, built = replace(model.pipeline, added_tokens=()), PIPELINES.get(family)
    is_bpe = isinstance(algorithm, BPE) and not algorithm.ignore_merges
    if alphabet.is_byte_level:
        if built and built.pattern == GPT2_PATTERN:  # These have a setting for the prefix space.
            built = replace(built, spacing=Spacing(pipeline.spacing.prefix))
        if family == "Whisper":  # It decodes every id after this one as a timestamp.
            last = next((t.id for t in model.added_tokens if t.text == NO_TIMESTAMPS), 0)
            is_bpe = is_bpe and max(model.vocab, default=0) < last
        return is_bpe and pipeline == built
    unknown = None if alphabet.unknown is None else alphabet.name_of(model.vocab[alphabet.unknown])
    if not alphabet.byte_ids and (unknown is None or unknown != settings.get("unk_token")):
        return False
    match family:
        case "Bert" | "DistilBert" | "MPNet" if unknown:
            bert = bert_model([unknown], unknown, normalizer_of(settings))
            ours = pipeline, algorithm, alphabet.prefix, model.joining
            return ours == (bert.pipeline, bert.algorithm, "##", bert.joining)
        case "CLIP":
            return (
                is_bpe
                and pipeline == built
                and (alphabet.suffix, alphabet.of_bytes) == ("</w>", True)
            )
        case "Gemma" | "Llama":
            joining = JoinPieces(SPACE_MARK, True, "space" if family == "Llama" else "keep")
            is_current = family == "Gemma" or settings.get("legacy") is False
            return (
                is_bpe
                and is_current
                and bool(alphabet.byte_ids)
                and (pipeline, model.joining) == (built, joining)
            )
        case "T5" | "XLMRoberta":
            sentinels = sum("<extra_id_" in text for text in settings.get(LISTED_TOKENS, ()))
            return (
                isinstance(algorithm, Unigram)
                and pipeline.normalizer_names == ("precompiled",)
                and replace(pipeline, normalizers=()) == built
                and (alphabet.unknown, alphabet.byte_ids) == (_UNKNOWN_IDS[family], ())
                and model.joining == JoinPieces(SPACE_MARK, start="marks")
                and (family != "T5" or sentinels == settings.get("extra_ids", T5_SENTINELS))
            )
    return False


def builds_template(family: str, model: Model) -> bool:
    """Whether the family's class puts the same tokens around a text as the model does."""
    defaults = {"add_bos_token": False, "add_eos_token": False} | CLASSES[family].defaults
    flags = {key: value for key, value in defaults.items() if key.startswith("add_")}
    own = with_true_flags(model.template.settings, model)
    settings = flags | own if family in _FOLLOW_FILES else own | flags
    bare = replace(model, template=replace(model.template, post_processor=None, settings=settings))
    try:
        ours = model.template.processor
        theirs = with_class_template(bare, family).template.processor
    except ValueError:
        return False
    if CLASSES[family].template and not (theirs.before and theirs.after):
        return False  # The class lacks a token that it needs.
    if family == "Deberta":
        return False  # transformers 4 and 5 join a pair in different ways.
    if family in ("CLIP", "XLMRoberta"):  # These go by BOS and EOS, and not by CLS and SEP.
        roles = ("cls_token", "bos_token"), ("sep_token", "eos_token")
        if any(own.get(one, own.get(other)) != own.get(other) for one, other in roles):
            return False
    if family == "Roberta" and ours.trims != theirs.trims:
        return False
    size = 3 if "token_type_ids" in settings_of(model)["model_input_names"] else 2
    slots = ([slot[:size] for slot in each.single + each.pair] for each in (ours, theirs))
    return next(slots) == next(slots)


def with_class_template(model: Model, family: str | None) -> Model:
    """The model with the template that transformers's class builds from the settings."""
    settings = settings_of(model)
    ids = {token.text: token.id for token in model.added_tokens}
    kind = CLASSES[family].template if family else None
    cls = settings.get("cls_token", settings.get("bos_token"))
    sep = settings.get("sep_token", settings.get("eos_token"))
    if kind == "whisper" and is_whisper(model):
        return with_whisper_template(model)
    if kind in ("bert", "roberta") and cls and sep:
        processor: Json = {"type": f"{kind.title()}Processing"}
        processor |= {"sep": [sep, ids[sep]], "cls": [cls, ids[cls]]}
        if kind == "roberta":
            trims = family in ("MPNet", "Roberta") and bool(settings.get("trim_offsets", True))
            has_prefix = model.pipeline.spacing.prefix != "never"
            processor |= {"trim_offsets": trims, "add_prefix_space": has_prefix}
    else:
        ends = [end for end in ("bos", "eos") if settings.get(f"add_{end}_token")]
        return with_ends(model, [end for end in ends if f"{end}_token" in settings])
    return replace(model, template=replace(model.template, post_processor=processor))


def bert_model(names: list[str], unknown: str, normalizer: Bert) -> Model:
    """A WordPiece model with BERT's rules, and as yet no special tokens."""
    ids = {name: id for id, name in enumerate(names)}
    alphabet = PieceAlphabet(prefix=_PREFIX, unknown=ids[unknown])
    pipeline = TextPipeline(BERT.text, (), (normalizer,), Spacing(whitespace="drop"))
    vocab = vocab_of(dict(enumerate(names)), alphabet)
    return Model(vocab, WordPiece(), pipeline, alphabet, joining=JoinWords(_PREFIX, cleanup=True))


def normalizer_of(settings: Json) -> Bert:
    """What BERT's class builds from the settings."""
    lowercase = settings.get("do_lower_case", True)
    chinese = settings.get("tokenize_chinese_chars", True)
    return Bert(True, chinese, bool(settings.get("strip_accents", lowercase)), lowercase)


def settings_for(model: Model) -> Json:
    """What tokenizer_config.json must say, because vocab.txt doesn't."""
    [normalizer] = model.pipeline.normalizers
    assert isinstance(normalizer, Bert)
    assert model.alphabet.unknown is not None
    return {
        "do_lower_case": normalizer.lowercase,
        "strip_accents": normalizer.strip_accents,
        "tokenize_chinese_chars": normalizer.handle_chinese_chars,
        "unk_token": model.alphabet.name_of(model.vocab[model.alphabet.unknown]),
    }
