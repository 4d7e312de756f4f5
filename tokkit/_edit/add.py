"""Adds tokens to a model of any family, by merging the commonest neighbours in the encoded corpus.

`add_tokens` does that for `bpe.extend` and `adapt`. BPE keeps the merges. WordPiece needs only the
tokens, since it takes the longest match. Unigram gives each new token the least score with which it
beats the tokens that it replaces.

`unigram.merge` is another algorithm: it fits all scores again as it goes, and changes all ids.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from tokkit._corpus.corpus import Corpus, CorpusLike
from tokkit._counts.counting import words_for_model
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._edit.arguments import bpe_model, check_room
from tokkit._edit.implied_merges import (
    has_whole_word_ranks,
    with_sentencepiece_merges,
    with_tiktoken_merges,
)
from tokkit._edit.pieces import add_pieces
from tokkit._kernels.common.trie import Trie
from tokkit._kernels.encode.unigram_segmenter import UnigramSegmenter
from tokkit._model import BPE, BYTES, Model, Unigram
from tokkit._model.algorithms import STEP, Scores, rounded
from tokkit._model.token_rules import MAX_TOKEN_LENGTH
from tokkit._runtime.errors import MissingByteError, check_integer
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._merging import (
    MergeRules,
    add_merges,
    warn_if_too_small,
)
from tokkit.bpe._word_array import EncodedWords
from tokkit.bpe._words import encode_words

_NEVER = -1e9  # a score that loses to any real one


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
    required: Iterable[str] = (),
) -> Tokenizer:
    """Add tokens to a BPE tokenizer, by learning more merges on a corpus.

    The old ids keep their meaning, and the new ids follow the largest old one. The text is split
    with the tokenizer's own pattern, normalizers and special tokens. If the corpus has a byte for
    which `tok` has no token, that byte becomes one of the new tokens.

    In a model of characters, such as Llama 2's or Mistral's, characters become new tokens too. With
    byte fallback, those do that save as many tokens as a merge would. Without it, all do.

    Args:
        tok: the BPE tokenizer to start from. It is not changed.
        corpus: the text or the `WordCounts` to learn from, as in `tokkit.bpe.train`.
        new_tokens: how many tokens to add. If no pair is left to merge before that, you get fewer,
            and a warning.
        max_workers: as in `tokkit.bpe.train`.
        ties: as in `tokkit.bpe.train`.
        min_frequency: as in `tokkit.bpe.train`.
        max_token_length: the most bytes that a new token may have. None means no limit.
        client: as in `tokkit.bpe.train`.
        max_memory: as in `tokkit.bpe.train`.
        progress: as in `tokkit.bpe.train`.
        required: words that must each be one token, as in `tokkit.adapt`.

    Returns:
        A new `Tokenizer`, with the old tokens and the new ones.

    Raises:
        ValueError: `tok` is not a BPE tokenizer, or `new_tokens` is too few for the bytes that it
            lacks.

    Example:
        >>> original = tokkit.bpe.train(iter(["low lower lowest"]), 258)
        >>> extended = tokkit.bpe.extend(original, iter(["slow"]), new_tokens=1)
        >>> original.encode("slow"), extended.encode("slow")
        ([115, 257], [258])
    """
    model = bpe_model(tok, "extend")
    rules = MergeRules(ties, min_frequency, max_token_length)
    resources = Resources(max_workers, client, max_memory, progress)
    new_tokens = check_integer("new_tokens", new_tokens, 0)
    check_room(model, new_tokens, resources)
    count_words = partial(words_for_model, model, corpus, resources)
    larger = with_required(model, required_words(model, required), new_tokens, "new_tokens")
    left = new_tokens - (larger.vocab_size - model.vocab_size)
    if left or not new_tokens:
        larger = add_tokens(larger, count_words, left, rules, resources)
    warn_if_too_small(larger, model.vocab_size + new_tokens, rules)
    return Tokenizer._of(larger)


def required_words(model: Model, required: Iterable[str]) -> list[str]:
    """Check the argument, and give each word as it stands at the start of a text."""
    if isinstance(required, str | bytes):
        raise TypeError(f"required must be a list of strings: write [{required!r}]")
    texts = list(required)
    if not all(isinstance(text, str) and text for text in texts):
        raise TypeError("each required token must be a string that is not empty")
    if model.pipeline.spacing.prefix != "never" or "prepend" in model.pipeline.normalizer_names:
        texts = [text.removeprefix(" ") or text for text in texts]  # The model adds that space.
    return sorted(set(texts))


def with_required(model: Model, words: list[str], room: int, option: str) -> Model:
    """Learn from just these words until each is one token. No later token takes one apart."""
    if not (divided := _divided(model, words)):
        return model
    alone = Resources(1, progress=False)
    most = sum(len(word.encode()) + 2 for word in divided) * 2  # a symbol and a merge for each byte
    get_words = partial(words_for_model, model, Corpus.from_texts(divided), alone)
    larger = add_tokens(model, get_words, most, MergeRules(), alone)
    if divided := _divided(larger, divided):
        raise ValueError(
            f"{divided[0]!r} can't be learned as one token, since the tokenizer splits it into "
            "several words: take it out of required, and add it with with_tokens"
        )
    if (used := larger.vocab_size - model.vocab_size) > room:
        raise ValueError(
            f"the required words take {used:,} new tokens, with the parts that they are built "
            f"from: raise {option} from {room:,}"
        )
    return larger


def _divided(model: Model, words: list[str]) -> list[str]:
    return [word for word, ids in ids_of_words(model, words).items() if len(ids) != 1]


def ids_of_words(model: Model, words: list[str]) -> dict[str, list[int]]:
    """A word that has an unknown character or byte gets no ids."""
    tokenizer, found = Tokenizer._of(model), dict[str, list[int]]()
    for word in words:
        found[word] = []
        with suppress(MissingByteError):
            if model.alphabet.unknown not in (ids := tokenizer.encode(word, special="text")):
                found[word] = ids
    return found


def add_tokens(
    model: Model,
    get_words: Callable[[], Words],
    wanted: int,
    rules: MergeRules,
    resources: Resources,
) -> Model:
    """The model with up to `wanted` more tokens, which take the ids after the largest.

    The words come from a function so that they can be freed early, as in `add_merges`.
    """
    if not isinstance(model.algorithm, BPE):
        if model.alphabet.prefix == "":
            raise ValueError(
                "tokens can't be added to a WordPiece model without a prefix such as ##: train a "
                "new vocabulary with tokkit.train_like (tokkit train --like)"
            )
        longest = min(rules.max_token_length or MAX_TOKEN_LENGTH, MAX_TOKEN_LENGTH)
        rules = replace(rules, max_token_length=longest, whole_characters=True)
    if model.alphabet.is_byte_level:
        larger = _add_byte_level(model, get_words, wanted, rules, resources)
    else:
        larger = add_pieces(model, get_words(), wanted, rules, resources)
    if isinstance(model.algorithm, Unigram):
        return _with_unigram_scores(larger, model)
    return with_sentencepiece_merges(larger, model.vocab_size)


def _add_byte_level(
    model: Model,
    get_words: Callable[[], Words],
    wanted: int,
    rules: MergeRules,
    resources: Resources,
) -> Model:
    size = model.vocab_size + wanted
    held = [get_words()]  # Popping this hands over the only reference to the words.
    if isinstance(model.algorithm, BPE):
        model = _with_bytes_of(held[0], model, wanted)

    def merge(start: Model, take_words: Callable[[], Words]) -> Model:
        def encode() -> EncodedWords:
            return encode_words(start, take_words(), count, resources)

        count = size - start.vocab_size
        return add_merges(start, encode, count, start.vocab_size, rules, resources)

    if not has_whole_word_ranks(model):
        return merge(model, held.pop)
    # The merges that tiktoken infers can leave a few new tokens without a use. Those are dropped,
    # and others are learned in their place. The first new token always stays, so each round gains.
    while model.vocab_size < size:
        larger = merge(model, lambda: held[0])
        if larger.vocab_size == model.vocab_size:
            break
        model = with_tiktoken_merges(model, larger.vocab)
    return model


def _with_bytes_of(words: Words, model: Model, room: int) -> Model:
    """The model with a token for each byte of the words. Some vocabularies lack a few."""
    new = [byte for byte in BYTES.missing_from(model.vocab.values()) if byte[0] in words.data]
    if len(new) > room:
        raise ValueError(
            f"the new tokens must be at least {len(new)}, for bytes that have no token"
        )
    return replace(model, vocab=model.vocab | dict(enumerate(new, model.vocab_size)))


def _with_unigram_scores(model: Model, old: Model) -> Model:
    """Score the new tokens, and raise any old one that they would otherwise put out of use."""
    assert isinstance(model.algorithm, Unigram) and isinstance(old.algorithm, Unigram)
    merged = model.vocab.keys() - old.vocab.keys() - model.algorithm.scores.keys()
    if len(levels := set(model.algorithm.scores.values())) == 1 and min(levels) < 0:
        # Equal scores give the fewest tokens, as after `train_shortest`, so they stay equal.
        equal = model.algorithm.scores | dict.fromkeys(sorted(merged), min(levels))
        return replace(model, algorithm=replace(model.algorithm, scores=equal))
    known = {id: score for id, score in model.algorithm.scores.items() if model.vocab[id]}
    ids = [*known, *sorted(merged)]
    tokens = [model.vocab[id] for id in ids]
    tokens += BYTES.missing_from(tokens)  # The kernel wants every byte.
    trie, words = Trie(tokens), Words.of(tokens[: len(ids)])
    scores = np.full(len(tokens), _NEVER)
    scores[: len(known)] = list(known.values())
    own = scores[: len(ids)]

    def best_alternatives() -> Scores:
        """The best score of each token's bytes without that token."""
        parts, ends = UnigramSegmenter(trie, scores).segment_all(*words[:2], in_parts=True)
        return np.add.reduceat(scores[parts], ends[:-1])

    must_win = (own == _NEVER) | (own > best_alternatives())
    # Each round settles at least the shortest tokens that still lose.
    while (loses := must_win & (own <= (best := best_alternatives())) & (best > _NEVER / 2)).any():
        own[loses] = rounded(best[loses]) + STEP
    by_id = model.algorithm.scores | dict(zip(ids, own.tolist(), strict=True))
    return replace(model, algorithm=replace(model.algorithm, scores=by_id))
