"""The rules of a SentencePiece model that a tokenizer.json has no place for.

They are saved under `model.tokkit`, so that tokkit loads the same tokenizer again. tokenizers
ignores them, so `difference` says whether its ids can differ.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import msgspec

from tokkit._formats.shared.vocabularies import user_defined_token
from tokkit._model import BPE, AddedToken, Model, Unigram
from tokkit._model.algorithms import are_rounded
from tokkit._model.normalizers import Precompiled
from tokkit._model.pipeline import JoinLikeSentencePiece
from tokkit._model.template import Json
from tokkit._pretokenize.normalizers import Normalize

_LONGEST_RUN = 64  # Trying longer pieces of spaces would take seconds.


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
        scores, made = dict(rules.scores), {joined for _, _, joined in algorithm.merges}
        if made <= scores.keys() <= model.vocab.keys():  # unless it was edited
            algorithm = replace(algorithm, scores=scores)
    elif isinstance(algorithm, Unigram):
        algorithm = replace(algorithm, float32=rules.float32)
    normalizers = tuple(
        Precompiled(spec.charsmap, not rules.longest_match, rules.shielded)
        if isinstance(spec, Precompiled)
        else spec
        for spec in pipeline.normalizers
    )
    tokens = pipeline.added_tokens
    if ids := set(rules.user_defined):
        names = {id: model.alphabet.name_of(model.vocab[id]) for id in ids & model.vocab.keys()}
        names |= {token.id: token.text for token in tokens if token.id in ids}
        pieces = (user_defined_token(name, id) for id, name in names.items())
        others = (token for token in tokens if token.id not in ids)
        tokens = tuple(sorted((*pieces, *others), key=lambda token: token.id))
    pipeline = replace(pipeline, normalizers=normalizers, added_tokens=tokens)
    joining = rules.decoding or model.joining
    if (
        isinstance(joining, JoinLikeSentencePiece)
        and getattr(model.alphabet, "unknown", None) is None
    ):
        raise ValueError("it has sentencepiece's rules, but no unknown token")
    return replace(model, algorithm=algorithm, pipeline=pipeline, joining=joining)


def as_added_tokens(model: Model) -> list[AddedToken]:
    """The tokens for tokenizers to cut out. It normalizes one that it looks for in normal text."""
    normalize = Normalize.of(model.pipeline)
    mark = model.pipeline.spacing.mark
    return [
        replace(token, normalized=normalize.whole(token.text) == token.text.replace(mark, " "))
        if token.user_defined
        else token
        for token in model.added_tokens
        if token.reachable
    ]


def difference(model: Model) -> str | None:
    if place := next(_places_that_differ(model), None):
        return f"tokenizers lacks some of sentencepiece's rules, and gives other ids {place}"
    return None


def _places_that_differ(model: Model) -> Iterator[str]:
    algorithm = model.algorithm
    for token in as_added_tokens(model):
        if token.user_defined and not token.normalized:
            yield f"beside a user-defined piece such as {token.text!r}"
    if _takes_longest_match(model):
        yield "for some letters with combining marks"
    if lacking := model.characters_only_in_pieces():
        yield f"for pieces with a character that is no piece, such as {min(lacking).decode()!r}"
    match algorithm:
        case Unigram(scores, float32=True) if not are_rounded(scores.values()):
            yield "where two ways to cut a word score nearly alike"
        case Unigram(scores, float32=True) if _spells_unknown_characters(model, scores):
            yield "for text that spells a byte's token, or has characters that are no pieces"
        case BPE(merges, scores=dict(scores)):
            made = {joined for _, _, joined in merges}
            tally = Counter(map(scores.__getitem__, made))
            tied = [model.vocab[id] for id in made if tally[scores[id]] > 1]
            if any(token.strip(b" ") for token in tied) or (tied and _runs_differ(model, scores)):
                yield "where two merges score alike"


def _spells_unknown_characters(model: Model, scores: dict[int, float]) -> bool:
    """The file gives a piece that words never use a low score, and unknown text a lower one."""
    ids = model.vocab.keys() - {token.id for token in model.added_tokens}
    names = {id: model.alphabet.name_of(model.vocab[id]) for id in ids}
    known = {names[id] for id in scores.keys() & ids}
    return bool(ids - scores.keys()) and not known.issuperset("".join(names.values()))


def _runs_differ(model: Model, scores: dict[int, float]) -> bool:
    """The order of the merges usually settles the ties between runs of spaces. This tries it."""
    sizes = {id: len(token) for id, token in model.vocab.items() if not token.strip(b" ")}
    merges = [merge for merge in model.merges if merge[2] in sizes]
    by_order = {(sizes[left], sizes[right]): n for n, (left, right, _) in enumerate(merges)}
    by_score = {(sizes[left], sizes[right]): -scores[joined] for left, right, joined in merges}

    def merged(length: int, ranks: Mapping[tuple[int, int], float]) -> list[int]:
        run = [1] * length
        while found := [(ranks[p], at) for at, p in enumerate(pairwise(run)) if p in ranks]:
            _, at = min(found)
            run[at : at + 2] = [run[at] + run[at + 1]]
        return run

    longest = max(map(sum, by_order))
    lengths = range(4 * longest)
    return longest > _LONGEST_RUN or any(
        merged(n, by_order) != merged(n, by_score) for n in lengths
    )


def _takes_longest_match(model: Model) -> bool:
    specs = model.pipeline.normalizers
    return any(isinstance(spec, Precompiled) and not spec.by_grapheme for spec in specs)
