"""Continues the merges of an existing tokenizer."""

import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.counting import within_budget, words_to_train_on
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._encoding.encoding import Kernels
from tokkit._kernels.encoder import Encoder
from tokkit._model import MAX_VOCAB_SIZE, Model
from tokkit._pretokenize.bits import pack
from tokkit._pretokenize.blocks import DOCUMENT_END
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime import limits
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.errors import check_integer, warn
from tokkit._runtime.memory import Budget
from tokkit._runtime.progress import Meter, ProgressOption
from tokkit._runtime.workers import Client, Workers
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._merging import MergeRules, Sequences, add_merges, merging_cost


def extend(
    tok: Tokenizer,
    corpus: CorpusLike | WordCounts,
    new_tokens: int = 2_000,
    *,
    max_workers: int | None = None,
    ties: str = "greatest",
    min_frequency: int = 1,
    max_token_length: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """A tokenizer with `new_tokens` more tokens, learned by going on merging on `corpus`.

    The old ids keep their meaning, and the new ones follow them. A byte that `tok` lacks and the
    corpus has becomes one of the new tokens. The options are those of `train`.
    """
    model = bpe_model(tok, "extend")
    rules, budget = MergeRules(ties, min_frequency, max_token_length), Budget.of(max_memory)
    size = tok.vocab_size + check_integer("new_tokens", new_tokens, 0)
    if size > MAX_VOCAB_SIZE:
        raise ValueError(f"a vocabulary can have at most {MAX_VOCAB_SIZE:,} tokens, not {size:,}")
    budget.check_vocabulary(merging_cost(new_tokens))
    splitter = Splitter(model.pattern, model.added, model.normalize)
    words = [words_to_train_on(corpus, splitter, max_workers, progress, client, budget)]

    missing = _missing_bytes(model, words[0])
    if len(missing) > new_tokens:
        raise ValueError(
            f"new_tokens must be at least {len(missing)}, for bytes that have no token"
        )
    model = replace(model, vocab=model.vocab | dict(enumerate(missing, tok.vocab_size)))
    extended = add_merges(
        model,
        lambda: encoded(model, words.pop(), new_tokens, budget, max_workers, progress),
        new_tokens - len(missing),
        rules,
        budget,
        progress,
    )
    return finished(extended, size, rules)


def old_ids(extended: Tokenizer, original: Tokenizer) -> dict[int, list[int]]:
    """For each token that `extend` added, the old ids that it was merged from, in order.

    The mean of their embeddings is a good start for the new one. A new single byte has none.
    """
    new, old = bpe_model(extended, "old_ids"), bpe_model(original, "old_ids")
    if new.merges[: len(old.merges)] != old.merges or not old.vocab.items() <= new.vocab.items():
        raise ValueError("the first tokenizer is not an extension of the second")
    parts: dict[int, list[int]] = {token: [] for token in sorted(new.vocab.keys() - old.vocab)}
    for left, right, joined in new.merges[len(old.merges) :]:
        parts[joined] = parts.get(left, [left]) + parts.get(right, [right])
    return parts


def bpe_model(tok: Tokenizer, job: str) -> Model:
    if not isinstance(tok, Tokenizer):
        raise TypeError(f"{job} takes a Tokenizer, not {type(tok).__name__}: see Tokenizer.load")
    if tok._model.scores is not None:
        raise ValueError(f"{job} is for BPE tokenizers; for Unigram, see tokkit.unigram")
    return tok._model


def finished(model: Model, wanted_size: int, rules: MergeRules) -> Tokenizer:
    tokenizer = Tokenizer._of(model)
    if tokenizer.vocab_size < wanted_size:
        cures = ["Give more text", "ask for fewer tokens"]
        cures += ["lower min_frequency"] * (rules.min_frequency > 1)
        cures += ["raise max_token_length"] * (rules.max_token_length is not None)
        warn(
            f"no pair is left to merge: the vocabulary has {tokenizer.vocab_size:,} tokens, "
            f"not {wanted_size:,}. {', or '.join(cures)}"
        )
    return tokenizer


def encoded(
    model: Model,
    words: Words,
    wanted: int,
    budget: Budget,
    max_workers: int | None,
    progress: ProgressOption,
) -> Sequences:
    """Each word as the model's ids, which are at most as many as its bytes."""
    cost = replace(merging_cost(wanted), a_byte=16 if budget.was_given else 8, a_word=40)
    words = within_budget(words, budget, cost, sys.maxsize)
    segmenter, (data, offsets, counts) = Kernels(model).segmenter, words

    def encode(span: tuple[int, int]) -> tuple[Ids, Indices]:
        # Each word becomes a document, so that the kernel says where its ids end.
        edges = offsets[span[0] : span[1] + 1]
        text = np.insert(data[edges[0] : edges[-1]], edges[1:] - edges[0], DOCUMENT_END)
        starts = text == DOCUMENT_END
        starts[1:] |= starts[:-1].copy()
        ids, ends = Encoder(segmenter).encode_text(text.tobytes(), pack(starts), edges[:0])
        return ids.copy(), np.diff(ends, prepend=0)

    cuts = offsets.searchsorted([*range(0, len(data), limits.BLOCK_SIZE // 2), len(data)])
    spans = list(pairwise(np.unique(cuts).tolist()))
    ids, lengths = [np.zeros(0, np.int32)], [np.zeros(1, np.int64)]
    workers = Workers.of(max_workers)
    with Meter(progress, "encoding the words", "words", len(counts), workers.count) as meter:
        for piece, piece_lengths in workers.map(encode, spans):
            ids.append(piece)
            lengths.append(piece_lengths)
            meter.add(len(piece_lengths))
    return Sequences(np.concatenate(ids), np.concatenate(lengths).cumsum(), counts)


def _missing_bytes(model: Model, words: Words) -> list[bytes]:
    known = {token for token in model.vocab.values() if len(token) == 1}
    lacking = (bytes([byte]) for byte in range(256) if bytes([byte]) not in known)
    return [token for token in lacking if token[0] in words.data]
