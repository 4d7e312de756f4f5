"""Builds the kernel that turns one word into ids, for a model's algorithm and alphabet."""

from collections.abc import Set
from dataclasses import replace
from itertools import chain, product, repeat

import numpy as np

from tokkit._kernels.common.trie import Trie
from tokkit._kernels.encode.bpe_segmenter import BpeSegmenter
from tokkit._kernels.encode.encoder import Segmenter
from tokkit._kernels.encode.piece_segmenter import PieceSegmenter
from tokkit._kernels.encode.unigram_segmenter import UnigramSegmenter
from tokkit._kernels.encode.wordpiece_segmenter import WordPieceSegmenter
from tokkit._model import BPE, BYTES, Merge, Model, PieceAlphabet, Unigram, WordPiece
from tokkit._model.algorithms import as_read_by_rust
from tokkit._model.alphabet import token_arrays
from tokkit._runtime.arrays import Indices


def segmenter_for(model: Model, left_out: Set[int] = frozenset()) -> Segmenter:
    """No word will become one of the ids in `left_out`, which are among `special_ids_in_words`."""
    if isinstance(model.alphabet, PieceAlphabet):
        return piece_segmenter(model, model.alphabet, left_out)
    ids = range(max(model.vocab, default=0) + 1)
    tokens = list(map(model.vocab.get, ids, repeat(b"")))  # an unused id has no bytes
    match model.algorithm:
        case BPE(merges, ignore_merges):
            rows = np.fromiter(chain.from_iterable(merges), np.int32, 3 * len(merges))
            return BpeSegmenter(*token_arrays(tokens), rows.reshape(-1, 3), ignore_merges)
        case Unigram(scores):
            read = float if model.algorithm.exact else as_read_by_rust
            by_id = np.array([read(scores.get(id, 0.0)) for id in ids])
            return UnigramSegmenter(Trie(tokens), by_id)
    raise ValueError("WordPiece is not supported in a byte-level tokenizer")


def special_ids_in_words(model: Model) -> frozenset[int]:
    """The special tokens that a word could become, since the algorithm takes them for ordinary."""
    algorithm = model.algorithm
    if model.alphabet.is_byte_level:
        return frozenset()
    special = {token.id for token in model.added_tokens if token.special} & model.vocab.keys()
    if isinstance(algorithm, Unigram):
        special &= algorithm.scores.keys()
    elif isinstance(algorithm, BPE) and not algorithm.ignore_merges:
        special.intersection_update(joined for _, _, joined in algorithm.merges)
    return frozenset(id for id in special if not model.alphabet.is_symbol(model.vocab[id]))


_UNKNOWN_PENALTY = 10  # An unknown character scores this much less than the rarest token.
_LONGEST_SYMBOL = 5  # a character, and the mark of a word's end


def piece_segmenter(model: Model, alphabet: PieceAlphabet, left_out: Set[int]) -> PieceSegmenter:
    """Builds the segmenter for an alphabet of pieces, out of kernels that work on bytes.

    *Placeholders* are extra tokens that make this possible. They have ids above all real ones, and
    `_kernels/encode/piece_segmenter.pyx` replaces any that are left in a word.

    - For BPE, they are the bytes and the beginnings of characters. Merges of rank 0 put each known
      character together before any real merge is made. The first placeholders may be *aliases*,
      which stand for a real token that has a second spelling.
    - For Unigram, they are the bytes. A character that is spelt with them scores as an unknown one.
    """
    # The functions below add their placeholders to `tokens`. An unused id has no bytes.
    tokens = [b"" if id in left_out else model.vocab.get(id, b"") for id in range(model.vocab_size)]
    aliases: list[int] = []
    match model.algorithm:
        case BPE():
            merges = list(filter(left_out.isdisjoint, model.merges)) if left_out else model.merges
            algorithm = replace(model.algorithm, merges=merges)
            if alphabet.suffix and any(tokens[a] + tokens[b] != tokens[ab] for a, b, ab in merges):
                aliases = [id for id, token in enumerate(tokens) if token.endswith(b" ")]
            inner = _bpe(tokens, algorithm, alphabet, aliases, model.characters_only_in_pieces())
        case Unigram():
            inner = _unigram(tokens, model.algorithm, alphabet)
        case WordPiece():
            inner = _wordpiece(tokens, model.algorithm, alphabet)
            tokens = [token.removeprefix(b" ") for token in tokens]
    return PieceSegmenter(
        inner,
        np.fromiter(map(len, tokens), np.int32, len(tokens)),
        model.vocab_size,
        np.array(alphabet.byte_ids, np.int32),
        unknown=-1 if alphabet.unknown is None else alphabet.unknown,
        fuse_unknown=alphabet.fuse_unknown,
        of_bytes=alphabet.of_bytes,
        skip_spaces=model.pipeline.spacing.whitespace == "drop",
        mark_end=bool(alphabet.suffix),
        aliases=aliases,
    )


def _bpe(
    tokens: list[bytes],
    algorithm: BPE,
    alphabet: PieceAlphabet,
    aliases: list[int],
    lacking: set[bytes],
) -> Segmenter:
    ids = {
        token: id
        for id, token in enumerate(tokens)
        if 0 < len(token) <= _LONGEST_SYMBOL and alphabet.is_symbol(token)
    }
    symbols = [*ids, *sorted(lacking)]
    if alphabet.suffix:  # A symbol that has no token for a word's end is unknown there.
        symbols += [symbol + b" " for symbol in symbols if not symbol.endswith(b" ")]

    # A text may spell the suffix, and `a</w>` is then also the token for those five characters.
    as_text = {id: alias for alias, id in enumerate(aliases, len(tokens))}
    tokens += [tokens[id][:-1] + alphabet.token_named(alphabet.suffix * 2)[:-1] for id in aliases]

    def id_of(token: bytes) -> int:
        if token not in ids:
            ids[token] = len(tokens)
            tokens.append(token)
        return ids[token]

    for byte in BYTES.symbols:
        id_of(byte)
    assembly = {
        (id_of(symbol[: end - 1]), id_of(symbol[end - 1 : end]), id_of(symbol[:end]))
        for symbol in symbols
        for end in range(2, len(symbol) + 1)
    }
    if lacking:
        algorithm = _joining_lacking(tokens, algorithm, {each: ids[each] for each in lacking})
    merges, ranks = algorithm.merges, _ranks(algorithm.merges, algorithm.scores)
    if as_text:
        merges, ranks = _in_either_spelling(tokens, merges, ranks, as_text)
    rows = np.fromiter(chain(*assembly, chain.from_iterable(merges)), np.int32).reshape(-1, 3)
    ranks = np.append(np.zeros(len(assembly), np.int64), 1 + ranks)
    return BpeSegmenter(
        *token_arrays(tokens), rows, algorithm.ignore_merges, ranks.astype(np.int32)
    )


def _in_either_spelling(
    tokens: list[bytes], merges: list[Merge], ranks: Indices, as_text: dict[int, int]
) -> tuple[list[Merge], Indices]:
    """Each merge in each way that spells its result. A left token never ends the word."""
    ways = [
        ((as_text.get(left, left), second, result), rank)
        for (left, right, joined), rank in zip(merges, ranks.tolist(), strict=True)
        for second, result in product(*({id, as_text.get(id, id)} for id in (right, joined)))
        if tokens[as_text.get(left, left)] + tokens[second] == tokens[result]
    ]
    return [merge for merge, _ in ways], np.array([rank for _, rank in ways], np.int64)


def _joining_lacking(tokens: list[bytes], algorithm: BPE, lacking: dict[bytes, int]) -> BPE:
    """Add the merges that take one of the characters that have only a placeholder."""
    scores = algorithm.scores or {}
    pieces = {tokens[id]: id for id in scores if tokens[id]}
    ids, merges = pieces | lacking, list(algorithm.merges)
    for piece, id in pieces.items():
        for at in range(1, len(piece)):
            left, right = piece[:at], piece[at:]
            if (left in lacking or right in lacking) and left in ids and right in ids:
                merges.append((ids[left], ids[right], id))
    return replace(algorithm, merges=sorted(merges, key=lambda merge: -scores[merge[2]]))


def _ranks(merges: list[Merge], scores: dict[int, float] | None) -> Indices:
    """A merge has the rank of the one before it, if their tokens score alike."""
    if scores is None:
        return np.arange(len(merges))
    by_merge = np.array([scores[joined] for _, _, joined in merges])
    return np.cumsum(np.diff(by_merge, prepend=by_merge[:1]) != 0, dtype=np.int64)


def _unigram(tokens: list[bytes], algorithm: Unigram, alphabet: PieceAlphabet) -> Segmenter:
    read = float if algorithm.float32 or algorithm.exact else as_read_by_rust
    scores = [read(algorithm.scores.get(id, 0.0)) for id in range(len(tokens))]
    tokens[:] = [token if id in algorithm.scores else b"" for id, token in enumerate(tokens)]
    unknown_score = read(min(algorithm.scores.values(), default=0.0)) - _UNKNOWN_PENALTY
    if algorithm.float32:
        unknown_score = float(np.float32(unknown_score))

    if alphabet.unknown is not None and not alphabet.byte_ids:
        # If a text spells the unknown token, that fuses with unknown characters beside it.
        tokens.append(tokens[alphabet.unknown])
        scores.append(scores[alphabet.unknown])
        tokens[alphabet.unknown] = b""
    for byte in BYTES.missing_from(tokens):
        tokens.append(byte)
        scores.append(0.0 if 0x80 <= byte[0] < 0xC0 else unknown_score)  # once for a character
    return UnigramSegmenter(Trie(tokens), np.array(scores), algorithm.float32, of_characters=True)


def _wordpiece(tokens: list[bytes], algorithm: WordPiece, alphabet: PieceAlphabet) -> Segmenter:
    assert alphabet.prefix is not None and alphabet.unknown is not None
    ids = {token: id for id, token in enumerate(tokens) if token}
    # A word may start with the prefix itself. And with an empty prefix, a token fits anywhere.
    prefix = b" " + alphabet.prefix.encode()
    if alphabet.prefix:
        ids |= {prefix + token: id for token, id in ids.items() if not token.startswith(b" ")}
    else:
        ids |= {token[1:]: id for token, id in ids.items()}
    numbers = np.fromiter(ids.values(), np.int32, len(ids))
    return WordPieceSegmenter(Trie(list(ids)), numbers, alphabet.unknown, algorithm.max_characters)
