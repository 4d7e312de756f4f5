"""Trains a BPE tokenizer from nothing."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tokkit._corpus.corpus import CorpusLike, as_corpus, rereadable
from tokkit._counts.counting import words_to_train_on
from tokkit._counts.word_counts import WordCounts
from tokkit._model import BYTE_TOKENS, SPECIALS_AT, Model, check_vocab_size
from tokkit._pretokenize.patterns import GPT2_PATTERN, SUPERWORD
from tokkit._pretokenize.splitter import training_splitter
from tokkit._runtime.errors import check_choice, check_integer
from tokkit._runtime.memory import Budget
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._extending import encoded, finished
from tokkit.bpe._merging import MergeRules, Sequences, add_merges


def train(
    corpus: CorpusLike | WordCounts,
    vocab_size: int,
    *,
    special_tokens: Iterable[str] | None = (),
    pattern: str | None = "gpt2",
    max_workers: int | None = None,
    specials_at: str = "after_bytes",
    ties: str = "greatest",
    min_frequency: int = 1,
    max_token_length: int | None = None,
    normalize: Iterable[str] = (),
    superword_from: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """Train a tokenizer by merging the commonest pair of tokens until there are `vocab_size`.

    Args:
        corpus: a path, a folder, a glob, a list of those, an iterator of documents, a `Corpus`,
            or `WordCounts`.
        vocab_size: the number of tokens, with the 256 bytes and the special tokens. If pairs run
            out first, training stops and warns.
        special_tokens: strings that are cut out of the text and get an id of their own.
        pattern: what splits the text into words: `"gpt2"`, `"cl100k"`, `"llama3"`, `"qwen2"`,
            `"o200k"`, a regex, or None for no split. Of the names, only o200k keeps combining marks
            with their letters, which Hindi and Thai need.
        max_workers: how many cores to use. None means all.
        specials_at: where the special tokens' ids go: `"after_bytes"`, `"first"` or `"last"`.
        ties: which of equally common pairs merges first. `"greatest"` takes the greatest
            `(left bytes, right bytes)`; `"huggingface"` takes what tokenizers' trainer would.
        min_frequency: stop when no pair occurs this often.
        max_token_length: the most bytes that a token may have.
        normalize: changes to the text, in order: `"crlf"` (to LF), `"nfc"`, `"nfd"`, `"nfkc"`,
            `"nfkd"`. The tokenizer remembers them.
        superword_from: from this vocabulary size on, let tokens span up to four words.
        client: a `dask.distributed.Client`, whose workers then read and count the corpus.
        max_memory: such as `"4GB"`. The rarest words are left out, with a warning, if need be.
        progress: True shows progress on stderr; a function is called with a `Progress`.
    """
    splitter = training_splitter(pattern, special_tokens, normalize)
    rules = MergeRules(ties, min_frequency, max_token_length)
    check_choice("specials_at", specials_at, SPECIALS_AT)
    specials, budget = len(splitter.tokens), Budget.of(max_memory)
    wanted = within_words = check_vocab_size(vocab_size, specials) - 256 - specials
    if superword_from is not None:
        within_words = check_integer("superword_from", superword_from, 256 + specials)
        if within_words > vocab_size:
            raise ValueError(f"superword_from must be at most vocab_size ({vocab_size:,})")
        if isinstance(corpus, WordCounts):
            raise ValueError(
                "superwords need the text: counts don't say which words are neighbours"
            )
        within_words -= 256 + specials
        corpus = rereadable(as_corpus(corpus))

    words = partial(
        words_to_train_on,
        corpus,
        max_workers=max_workers,
        progress=progress,
        client=client,
        budget=budget,
    )
    first_byte = specials if specials_at == "first" else 0
    first_merge = 256 if specials_at == "last" else 256 + specials

    def as_ids() -> Sequences:
        data, offsets, counts = words(splitter, for_merging=True)
        ids = np.add(data, first_byte, dtype=np.int32) if first_byte else data
        return Sequences(ids, offsets, counts)

    vocab = dict(enumerate(BYTE_TOKENS, first_byte))
    model = Model(vocab, [], splitter.pattern, normalize=splitter.normalize)
    model = add_merges(model, as_ids, within_words, rules, budget, progress, first_merge)
    if superword_from is not None:
        loose = replace(splitter, pattern=SUPERWORD.text)
        start = replace(model, pattern=loose.pattern)
        model = add_merges(
            start,
            lambda: encoded(start, words(loose), wanted, budget, max_workers, progress),
            wanted - len(start.merges),
            rules,
            budget,
            progress,
            first_merge,
        )
    first = {"first": 0, "after_bytes": 256, "last": len(model.vocab)}[specials_at]
    added = tuple(replace(token, id=first + token.id) for token in splitter.tokens)
    return finished(replace(model, added=added), vocab_size, rules)


def train_bpe(
    input_path: CorpusLike | WordCounts,
    vocab_size: int,
    special_tokens: Iterable[str] | None = None,
    pattern: str | None = GPT2_PATTERN,
    max_workers: int | None = None,
    **options: Any,
) -> tuple[dict[int, bytes], list[tuple[bytes, bytes]]]:
    """Train BPE, and return the vocabulary (id to bytes) and the merges in order.

    The arguments and `options` are those of `tokkit.bpe.train`.
    """
    tokenizer = train(
        input_path,
        vocab_size,
        special_tokens=special_tokens,
        pattern=pattern,
        max_workers=max_workers,
        **options,
    )
    return tokenizer.vocab, tokenizer.merges
