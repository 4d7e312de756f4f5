"""Pairs JSON: a merge is written as `"left id,right id": new id`, and a token as Latin-1 text."""

from itertools import chain
from typing import Any

import msgspec

from tokkit._formats.file_names import PAIRS
from tokkit._formats.shared.files import to_json
from tokkit._formats.shared.support import BASICS, Rendered, normalizer_entry
from tokkit._model import BPE, AddedToken, Merge, Model, TextPipeline
from tokkit._model.model import Accepted
from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.normalizers import NORMALIZERS, check_normalizers
from tokkit._pretokenize.patterns.named import resolve_pattern

VERSION = 1  # a file without a `version` key has this one
ACCEPTED: Accepted = {
    **BASICS,
    BPE: ("merges",),
    TextPipeline: ("pattern", "added_tokens", "normalizers"),
}


class _Document(msgspec.Struct, omit_defaults=True):
    merges: dict[str, int]
    vocab: dict[int, str]
    pattern: PatternText = None
    special_tokens: dict[str, int] = {}
    normalize: tuple[str, ...] = ()
    version: int = VERSION


def render(model: Model) -> Rendered:
    merges = {f"{left},{right}": joined for left, right, joined in model.merges}
    if list(merges.values()) != sorted({joined for _, _, joined in model.merges}):
        raise ValueError(
            "this format merges in the order of the ids, which is not the order of these merges: "
            'use format="huggingface"'
        )
    vocab = {id: token.decode("latin-1") for id, token in model.all_tokens().items()}
    specials = {token.text: token.id for token in model.added_tokens}
    known = {name: name for name in NORMALIZERS}
    normalizers = tuple(normalizer_entry(spec, known) for spec in model.pipeline.normalizers)
    document = _Document(merges, vocab, model.pipeline.pattern, specials, normalizers)
    return Rendered({PAIRS: to_json(document)})


def parse(content: dict[str, Any]) -> Model:
    document = msgspec.convert(content, _Document, str_keys=True)
    if document.version > VERSION:
        raise ValueError("it was written by a later tokkit: upgrade")
    merges = _parse_merges(document.merges)
    try:
        vocab = {id: text.encode("latin-1") for id, text in document.vocab.items()}
    except UnicodeEncodeError as error:
        raise ValueError(f"the token {error.object!r} is not a Latin-1 string") from None
    for left, right, joined in merges:
        if not vocab.keys() >= {left, right} or vocab[left] + vocab[right] != vocab.get(joined):
            raise ValueError(f"the tokens {left} and {right} don't spell {joined}, their merge")

    # A special token may have the same bytes as an ordinary one, and an id of its own. Words must
    # then use the ordinary one.
    added = tuple(AddedToken(text, id) for text, id in document.special_tokens.items())
    special_ids = {token.id for token in added}
    ordinary = {token for id, token in vocab.items() if id not in special_ids}
    in_no_merge = special_ids.difference(chain.from_iterable(merges))
    for special in added:
        token = special.text.encode()
        if special.id in in_no_merge and token in ordinary and vocab.get(special.id) == token:
            del vocab[special.id]
    pattern = resolve_pattern(document.pattern, stored=True)
    normalizers = check_normalizers(document.normalize)
    return Model(vocab, BPE(merges), TextPipeline(pattern, added, normalizers))


def _parse_merges(written: dict[str, int]) -> list[Merge]:
    merges = []
    for pair, joined in sorted(written.items(), key=lambda item: item[1]):
        left, _, right = pair.partition(",")
        if not (left.strip().isdecimal() and right.strip().isdecimal()):
            raise ValueError(f"the merge {pair!r} is not two ids with a comma between")
        merges.append((int(left), int(right), joined))
    if len({merge[:2] for merge in merges}) < len(merges):
        raise ValueError("a pair of ids is listed twice among the merges")
    return merges
