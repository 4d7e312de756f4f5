"""Adds tokens to an existing BPE tokenizer, by learning more merges."""

from dataclasses import replace

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.model_words import words_for
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._model import BPE, BYTES, Model, Unigram
from tokkit._model.validation import MAX_VOCAB_SIZE
from tokkit._runtime.errors import check_integer
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._encoded_words import encode_words
from tokkit.bpe._layout import EncodedWords
from tokkit.bpe._merging import (
    MergeRules,
    add_merges,
    merging_cost,
    warn_if_too_small,
)
from tokkit.bpe._pieces import add_pieces
from tokkit.bpe._rank_files import (
    extend_as_ranks,
    has_whole_word_ranks,
)
from tokkit.bpe._scores import with_new_scores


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
    size = tok.vocab_size + check_integer("new_tokens", new_tokens, 0)
    if size > MAX_VOCAB_SIZE:
        raise ValueError(f"a vocabulary can have at most {MAX_VOCAB_SIZE:,} tokens, not {size:,}")
    resources.budget.check_vocabulary(merging_cost(new_tokens))
    larger = extended(model, [words_for(model, corpus, resources)], new_tokens, rules, resources)
    warn_if_too_small(larger, size, rules)
    return Tokenizer._of(larger)


def extended(
    model: Model, words: list[Words], new_tokens: int, rules: MergeRules, resources: Resources
) -> Model:
    """The words wait in a list, so that `add_merges` can take over the only reference to them."""
    if not model.alphabet.is_byte_level:
        larger = add_pieces(model, words[0], new_tokens, rules, resources)
        return with_new_scores(larger, model.vocab_size)
    size = model.vocab_size + new_tokens
    without_token = BYTES.missing_from(model.vocab.values())
    new_bytes = [byte for byte in without_token if byte[0] in words[0].data]
    if len(new_bytes) > new_tokens:
        raise ValueError(
            f"the new tokens must be at least {len(new_bytes)}, for bytes that have no token"
        )
    model = replace(model, vocab=model.vocab | dict(enumerate(new_bytes, model.vocab_size)))
    in_rounds = has_whole_word_ranks(model)  # Each round needs the words again.

    def add_tokens(start: Model, wanted: int) -> Model:
        def get_words() -> EncodedWords:
            return encode_words(start, words[0] if in_rounds else words.pop(), wanted, resources)

        return add_merges(start, get_words, wanted, start.vocab_size, rules, resources)

    if in_rounds:
        return extend_as_ranks(model, size, add_tokens)
    return add_tokens(model, new_tokens - len(new_bytes))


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


def bpe_model(tok: Tokenizer, job: str) -> Model:
    """The model of a user's argument, which must be a BPE tokenizer. `job` is for the error."""
    if not isinstance(tok, Tokenizer):
        raise TypeError(f"{job} takes a Tokenizer, not {type(tok).__name__}: see Tokenizer.load")
    algorithm = tok._model.algorithm
    if isinstance(algorithm, Unigram) and tok._model.alphabet == BYTES:
        raise ValueError(f"{job} is for BPE tokenizers; for Unigram, see tokkit.unigram")
    if not isinstance(algorithm, BPE):
        raise ValueError(
            f"{job} is for BPE tokenizers, and this one is {type(algorithm).__name__}: to add or "
            "remove tokens, use tokkit.adapt (tokkit adapt). To train a new vocabulary for it, "
            "use tokkit.train_like (tokkit train --like)"
        )
    return tok._model
