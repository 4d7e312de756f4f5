"""The rules of a SentencePiece model that a tokenizer.json has no place for.

They are saved under `model.tokkit`, so that tokkit loads the same tokenizer again. tokenizers
ignores them, so the user is told where its ids can differ.
"""

from collections import Counter
from dataclasses import replace

import msgspec

from tokkit._formats.huggingface.sections import Json
from tokkit._model import BPE, Model, Unigram
from tokkit._model.joining import JoinLikeSentencePiece
from tokkit._model.normalizers import Precompiled, Prepend


class _Rules(msgspec.Struct, omit_defaults=True):
    scores: list[tuple[int, float]] | None = None
    float32: bool = False
    longest_match: bool = False
    shielded: tuple[str, ...] = ()
    user_defined: list[int] = []
    decoding: JoinLikeSentencePiece | None = None


def render(model: Model) -> Json:
    algorithm, joining = model.algorithm, model.joining
    scores = algorithm.scores if isinstance(algorithm, BPE) else None
    rules = _Rules(
        scores=None if scores is None else sorted(scores.items()),
        float32=isinstance(algorithm, Unigram) and algorithm.float32,
        longest_match=_takes_longest_match(model),
        shielded=next(
            (s.shielded for s in model.pipeline.normalizers if isinstance(s, Precompiled)), ()
        ),
        user_defined=[token.id for token in model.added_tokens if token.user_defined],
        decoding=joining if isinstance(joining, JoinLikeSentencePiece) else None,
    )
    return {} if rules == _Rules() else {"sentencepiece": rules}


def restored(model: Model, ours: Json) -> Model:
    rules = msgspec.convert(ours.get("sentencepiece", {}), _Rules)
    algorithm, pipeline = model.algorithm, model.pipeline
    if isinstance(algorithm, BPE) and rules.scores is not None:
        scores = dict(rules.scores)
        if scores.keys() >= {joined for _, _, joined in algorithm.merges}:  # unless it was edited
            algorithm = replace(algorithm, scores=scores)
    elif isinstance(algorithm, Unigram):
        algorithm = replace(algorithm, float32=rules.float32)
    normalizers = tuple(
        Precompiled(spec.charsmap, not rules.longest_match, rules.shielded)
        if isinstance(spec, Precompiled)
        else spec
        for spec in pipeline.normalizers
    )
    user_defined = set(rules.user_defined)
    tokens = tuple(
        replace(token, user_defined=True, normalized=True) if token.id in user_defined else token
        for token in pipeline.added_tokens
    )
    pipeline = replace(pipeline, normalizers=normalizers, added_tokens=tokens)
    joining = rules.decoding or model.joining
    if (
        isinstance(joining, JoinLikeSentencePiece)
        and getattr(model.alphabet, "unknown", None) is None
    ):
        raise ValueError("it has sentencepiece's rules, but no unknown token")
    return replace(model, algorithm=algorithm, pipeline=pipeline, joining=joining)


def advice(model: Model) -> str | None:
    algorithm, places = model.algorithm, []
    has_prefix = any(isinstance(spec, Prepend) for spec in model.pipeline.normalizers)
    if has_prefix and (piece := next((t for t in model.added_tokens if t.user_defined), None)):
        places.append(f"beside a user-defined piece such as {piece.text!r}")
    if _takes_longest_match(model):
        places.append("for some letters with combining marks")
    if isinstance(algorithm, Unigram) and algorithm.float32:
        places.append("where two ways to cut a word score nearly alike")
    if isinstance(algorithm, BPE) and algorithm.scores is not None:
        # The order of the merges settles the ties between runs of spaces as sentencepiece does.
        made = {joined for _, _, joined in algorithm.merges if model.vocab[joined].strip(b" ")}
        if max(Counter(map(algorithm.scores.__getitem__, made)).values(), default=0) > 1:
            places.append("where two merges score alike")
    if not places:
        return None
    return (
        "tokkit loads this file with the same ids, but tokenizers lacks some of sentencepiece's "
        f"rules, and may give other ids {', and '.join(places)}"
    )


def _takes_longest_match(model: Model) -> bool:
    specs = model.pipeline.normalizers
    return any(isinstance(spec, Precompiled) and not spec.by_grapheme for spec in specs)
