"""Spells the tokens of one vocabulary with those of another, so that embeddings can be moved.

`map_ids` encodes each token with the original tokenizer, and works for any two. `bpe.old_ids`
undoes the merges that `bpe.extend` learned. They differ where the original lacks a symbol:
`map_ids` looks for another spelling or takes the unknown token, while `old_ids` leaves it out.
"""

from itertools import pairwise

import numpy as np

from tokkit._counts.words import Words
from tokkit._edit.arguments import bpe_model
from tokkit._edit.ids import all_ids
from tokkit._kernels.common.trie import Trie
from tokkit._kernels.encode.unigram_segmenter import UnigramSegmenter
from tokkit._model import BYTES, Model
from tokkit._model.token_rules import has_shape
from tokkit._pretokenize.blocks import FIRST_GAP_BYTE
from tokkit._pretokenize.normalizers import Normalize
from tokkit._runtime.arrays import Bytes, Ids, Indices
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.resources import Resources
from tokkit._tokenizer import Tokenizer, as_tokenizer
from tokkit.bpe._words import encode_words

_GAP_BYTES = bytes(range(FIRST_GAP_BYTE, 256))  # No text has these, so the encoder takes none.
_LEFT_OUT = -1000.0  # the score of a byte that no token spells


def map_ids(new: Tokenizer | StrPath, original: Tokenizer | StrPath) -> dict[int, list[int]]:
    """List, for each id of one tokenizer, the ids of another that spell its token.

    The mean of those ids' embeddings is a good start for the token's embedding. `move_model` does
    that for a model of transformers. The two tokenizers may be of different families.

    Args:
        new: a `Tokenizer`, or a path or name for `Tokenizer.load`.
        original: the tokenizer that the model was trained with, given in the same way.

    Returns:
        A dict from each id of `new` to a list of ids of `original`, in the order of the text. A
        token that both have maps to one id. What `original` can't spell is left out. If nothing is
        left, the list has the unknown token, or is empty if `original` has none.

    Example:
        >>> original = tokkit.bpe.train(iter(["low low"]), 258)
        >>> new = tokkit.adapt(original, iter(["slow"]), add=1)
        >>> ids = tokkit.map_ids(new, original)
        >>> ids[257], ids[258]
        ([257], [115, 257])
    """
    encoder = as_tokenizer(original)
    ours, theirs = as_tokenizer(new)._model, encoder._model
    found = {id: [same] for id, same in shared_tokens(ours, theirs).items()}
    for token in ours.added_tokens:  # Its text is no word, so the whole pipeline encodes it.
        if token.id not in found:
            found[token.id] = encoder.encode(token.text, special="text")
    shown = ours.all_tokens()
    others = [id for id in all_ids(ours) if id not in found]
    tokens = [shown[id] for id in others]
    if ours.pipeline.normalizers != theirs.pipeline.normalizers:
        tokens = _normalized(tokens, theirs)
    found |= zip(others, _spelt(tokens, theirs), strict=True)
    unknown = theirs.alphabet.unknown
    return {id: found[id] or ([] if unknown is None else [unknown]) for id in sorted(found)}


def old_ids(extended: Tokenizer, original: Tokenizer) -> dict[int, list[int]]:
    """List, for each token that `extend` added, the old tokens that it was merged from.

    When you enlarge a model's embedding table, the mean of the old tokens' embeddings is a good
    start for the new token's embedding.

    Args:
        extended: the tokenizer that `extend` returned.
        original: the tokenizer that `extend` was given.

    Returns:
        A dict from each new id to a list of old ids, in the order of the token's bytes. For a new
        character, those are its byte tokens. A byte or a character that `original` could not spell
        adds nothing to a list, which may therefore be empty.

    Raises:
        ValueError: `extended` is not an extension of `original`.

    Example:
        >>> original = tokkit.bpe.train(iter(["low lower lowest"]), 258)
        >>> extended = tokkit.bpe.extend(original, iter(["slow"]), new_tokens=1)
        >>> tokkit.bpe.old_ids(extended, original)
        {258: [115, 257]}
    """
    new, old = bpe_model(extended, "old_ids"), bpe_model(original, "old_ids")
    known = set(old.merges)
    kept = [merge for merge in new.merges if merge in known]
    if kept != old.merges or not old.vocab.items() <= new.vocab.items():
        raise ValueError("the first tokenizer is not an extension of the second")
    parts: dict[int, list[int]] = {token: [] for token in sorted(new.vocab.keys() - old.vocab)}
    if byte_ids := old.alphabet.byte_ids:
        parts = {id: [byte_ids[byte] for byte in new.vocab[id]] for id in parts}
    # Of several merges that make one token, the first is the one that was learned.
    learned = {merge[2]: merge for merge in reversed(new.merges) if merge[2] in parts}.values()
    for left, right, joined in sorted(learned, key=lambda merge: len(new.vocab[merge[2]])):
        parts[joined] = parts.get(left, [left]) + parts.get(right, [right])
    return parts


def shared_tokens(new: Model, original: Model) -> dict[int, int]:
    """The old id of each token that both models have."""
    same: dict[int, int] = {}
    if new.alphabet.is_byte_level == original.alphabet.is_byte_level:
        # `vocab` tells the token `<0x41>` from `A`, which `all_tokens` would not.
        ids = {token: id for id, token in original.vocab.items()}
        same = {id: ids[token] for id, token in new.vocab.items() if token in ids}
    added = {token.text: token.id for token in original.added_tokens}
    return same | {token.id: added[token.text] for token in new.added_tokens if token.text in added}


def _normalized(tokens: list[bytes], model: Model) -> list[bytes]:
    """The tokens as the model would see them in the middle of a text: in lower case, say."""
    normalize = Normalize.of(model.pipeline)
    mark = model.pipeline.spacing.mark or " "
    return [
        normalize.on_text(token.decode()).replace(mark, " ").encode()
        if has_shape(token, None)
        else token
        for token in tokens
    ]


def _spelt(tokens: list[bytes], model: Model) -> list[list[int]]:
    """Each token as the model's algorithm divides it, where that takes any part of a word."""
    alphabet = model.alphabet
    if not alphabet.is_byte_level:
        is_plain = alphabet.prefix is None and not alphabet.suffix and bool(alphabet.byte_ids)
        own = [token for token in tokens if token and is_plain and has_shape(token, None)]
    else:
        lacking = b"".join(BYTES.missing_from(model.vocab.values())) + _GAP_BYTES
        own = [token for token in tokens if token and token.translate(None, lacking) == token]
    ids, offsets, _ = encode_words(model, Words.of(own), 0, Resources(1))
    spelt = dict(zip(own, _rows(ids, offsets), strict=True))
    rest = [token for token in tokens if token and token not in spelt]
    spelt |= zip(rest, _fewest_tokens(rest, model), strict=True)
    return [list(spelt.get(token, ())) for token in tokens]


def _fewest_tokens(tokens: list[bytes], model: Model) -> list[list[int]]:
    """Each token as the fewest of the model's ordinary tokens."""
    if not tokens:
        return []
    special = {token.id for token in model.added_tokens if token.special}
    shown = model.alphabet.shown(model.vocab)
    byte_ids = set(model.alphabet.byte_ids)
    # Of two ids with the same bytes, the one that is no byte token comes last, and wins.
    ordinary = sorted(
        shown.keys() - special - {model.alphabet.unknown}, key=lambda id: (id not in byte_ids, id)
    )
    ids = {shown[id]: id for id in ordinary}
    lacking = BYTES.missing_from(ids)
    scores = np.array([-1.0] * len(ids) + [_LEFT_OUT] * len(lacking))
    segmenter = UnigramSegmenter(Trie([*ids, *lacking]), scores)
    real = list(ids.values())
    rows = _rows(*segmenter.segment_all(*Words.of(tokens)[:2]))
    return [[real[index] for index in row if index < len(real)] for row in rows]


def _rows(ids: Ids | Bytes, offsets: Indices) -> list[list[int]]:
    flat = ids.tolist()
    return [flat[start:end] for start, end in pairwise(offsets.tolist())]
