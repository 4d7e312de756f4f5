"""Adds tokens to an existing BPE tokenizer, by learning more merges."""

from dataclasses import replace

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.counting import words_to_train_on
from tokkit._counts.word_counts import WordCounts
from tokkit._model import BPE, Model
from tokkit._model.validation import MAX_VOCAB_SIZE
from tokkit._runtime.errors import check_integer
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._encoded_words import encode_words
from tokkit.bpe._merging import MergeRules, add_merges, merging_cost, warn_if_too_small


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
    rules = MergeRules(ties, min_frequency, max_token_length)
    resources = Resources(max_workers, client, max_memory, progress)
    size = tok.vocab_size + check_integer("new_tokens", new_tokens, 0)
    if size > MAX_VOCAB_SIZE:
        raise ValueError(f"a vocabulary can have at most {MAX_VOCAB_SIZE:,} tokens, not {size:,}")
    resources.budget.check_vocabulary(merging_cost(new_tokens))
    # The words wait in a list, so that `add_merges` can take over the only reference to them.
    words = [words_to_train_on(corpus, model.pipeline, resources)]

    without_token = model.alphabet.missing_from(model.vocab.values())
    new_bytes = [byte for byte in without_token if byte[0] in words[0].data]
    if len(new_bytes) > new_tokens:
        raise ValueError(
            f"new_tokens must be at least {len(new_bytes)}, for bytes that have no token"
        )
    model = replace(model, vocab=model.vocab | dict(enumerate(new_bytes, tok.vocab_size)))
    extended = add_merges(
        model,
        lambda: encode_words(model, words.pop(), new_tokens, resources),
        new_tokens - len(new_bytes),
        model.vocab_size,
        rules,
        resources,
    )
    warn_if_too_small(extended, size, rules)
    return Tokenizer._of(extended)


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
    """The model of a user's argument, which must be a BPE tokenizer. `job` is for the error."""
    if not isinstance(tok, Tokenizer):
        raise TypeError(f"{job} takes a Tokenizer, not {type(tok).__name__}: see Tokenizer.load")
    if not isinstance(tok._model.algorithm, BPE):
        raise ValueError(f"{job} is for BPE tokenizers; for Unigram, see tokkit.unigram")
    return tok._model
