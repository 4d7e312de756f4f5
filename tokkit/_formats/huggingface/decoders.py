"""The `decoder` of a tokenizer.json, for a model with an alphabet of pieces."""

from tokkit._formats.huggingface.sections import (
    Json,
    byte_level,
    metaspace,
    parse_metaspace,
    replace_step,
    section_of,
    steps_of,
)
from tokkit._model import Model
from tokkit._model.alphabet import Alphabet
from tokkit._model.joining import (
    JoinAtSuffix,
    JoinBytes,
    Joining,
    JoinLikeSentencePiece,
    JoinPieces,
    JoinWords,
)

_BYTE_FALLBACK, _FUSE = {"type": "ByteFallback"}, {"type": "Fuse"}
_STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 0}


def render(model: Model) -> Json | None:
    alphabet = model.alphabet
    match model.joining:
        case JoinLikeSentencePiece(start):
            return _render_pieces(JoinPieces("▁", True, "keep" if start == "keep" else "space"))
        case JoinPieces():
            return _render_pieces(model.joining)
        case JoinWords(None):
            return None
        case JoinWords(prefix, cleanup):
            return {"type": "WordPiece", "prefix": prefix, "cleanup": cleanup}
        case JoinAtSuffix() if not alphabet.of_bytes:
            return {"type": "BPEDecoder", "suffix": alphabet.suffix}
    return byte_level(use_regex=False)


def _render_pieces(joining: JoinPieces) -> Json | None:
    fallback = [_BYTE_FALLBACK] * joining.byte_fallback
    if joining.start == "marks":
        return section_of([metaspace(joining.mark, "always", True), *fallback], "decoders")
    steps = [replace_step("String", joining.mark, " ")] * (joining.mark != " ")
    steps += [*fallback, _FUSE] + [_STRIP] * (joining.start == "space")
    return section_of(steps, "decoders")


def parse(decoder: Json | None, alphabet: Alphabet) -> Joining:
    steps = steps_of(decoder, "decoders")
    match steps:
        case []:
            return JoinWords()
        case [{"type": "WordPiece", "prefix": str(prefix), "cleanup": bool(cleanup)}]:
            return JoinWords(prefix, cleanup)
        case [{"type": "BPEDecoder", "suffix": suffix}] if suffix and suffix == alphabet.suffix:
            return JoinAtSuffix()
        case [{"type": "ByteLevel"}] if alphabet.of_bytes:
            return JoinAtSuffix() if alphabet.suffix else JoinBytes()
    strips = steps[-2:] == [_FUSE, _STRIP]
    rest = steps[: -2 if strips else -1 if steps[-1] == _FUSE else None]
    byte_fallback = _BYTE_FALLBACK in rest
    start = "space" if strips else "keep"
    match [step for step in rest if step != _BYTE_FALLBACK]:
        case []:
            return JoinPieces(" ", byte_fallback, start)
        case [{"type": "Replace", "pattern": {"String": str(mark)}, "content": " "}] if mark:
            return JoinPieces(mark, byte_fallback, start)
        case [{"type": "Metaspace"} as step] if not strips:
            mark, prefix = parse_metaspace(step)
            return JoinPieces(mark, byte_fallback, "keep" if prefix == "never" else "marks")
    kinds = " + ".join(repr(step.get("type")) for step in steps)
    raise ValueError(
        f"the decoder {kinds} is not supported, so tokkit could not give the same text"
    )
