"""Trains a BPE tokenizer: count the words, and then merge the commonest pair again and again."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tokkit._corpus.corpus import CorpusLike, as_corpus, rereadable
from tokkit._counts.counting import words_to_train_on
from tokkit._counts.word_counts import WordCounts
from tokkit._model import BPE, BYTES, Model, TextPipeline
from tokkit._model.validation import check_vocab_size
from tokkit._pretokenize.patterns import GPT2_PATTERN, SUPERWORD
from tokkit._pretokenize.splitter import training_pipeline
from tokkit._runtime.errors import check_choice, check_integer
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._encoded_words import encode_words
from tokkit.bpe._merging import EncodedWords, MergeRules, add_merges, warn_if_too_small

SPECIALS_AT = ("after_bytes", "first", "last")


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
    pipeline = training_pipeline(pattern, special_tokens, normalize)
    rules = MergeRules(ties, min_frequency, max_token_length)
    resources = Resources(max_workers, client, max_memory, progress)
    check_choice("specials_at", specials_at, SPECIALS_AT)
    specials = len(pipeline.added_tokens)
    merges = check_vocab_size(vocab_size, specials) - 256 - specials
    first_ids = _FirstIds(
        byte=specials if specials_at == "first" else 0,
        merge=256 if specials_at == "last" else 256 + specials,
    )

    if superword_from is None:
        model = _merge_within_words(corpus, pipeline, merges, first_ids, rules, resources)
    else:
        within_words = check_integer("superword_from", superword_from, 256 + specials)
        if within_words > vocab_size:
            raise ValueError(f"superword_from must be at most vocab_size ({vocab_size:,})")
        if isinstance(corpus, WordCounts):
            raise ValueError(
                "superwords need the text: counts don't say which words are neighbours"
            )
        within_words -= 256 + specials
        corpus = rereadable(as_corpus(corpus))
        model = _merge_within_words(corpus, pipeline, within_words, first_ids, rules, resources)
        model = _merge_across_words(model, corpus, pipeline, merges, first_ids, rules, resources)

    first_special = {"first": 0, "after_bytes": 256, "last": len(model.vocab)}[specials_at]
    numbered = enumerate(pipeline.added_tokens, first_special)
    model = model.with_added_tokens(tuple(replace(token, id=id) for id, token in numbered))
    warn_if_too_small(model, vocab_size, rules)
    return Tokenizer._of(model)


class _FirstIds(NamedTuple):
    """Where the bytes and the merged tokens start, so as to leave ids for the special tokens."""

    byte: int
    merge: int


def _merge_within_words(
    corpus: CorpusLike | WordCounts,
    pipeline: TextPipeline,
    merges: int,
    first_ids: _FirstIds,
    rules: MergeRules,
    resources: Resources,
) -> Model:
    """Ordinary BPE, starting from the bytes. The result has no special tokens yet."""

    def get_words() -> EncodedWords:
        data, offsets, counts = words_to_train_on(corpus, pipeline, resources, for_merging=True)
        ids = np.add(data, first_ids.byte, dtype=np.int32) if first_ids.byte else data
        return EncodedWords(ids, offsets, counts)

    vocab = dict(enumerate(BYTES.symbols, first_ids.byte))
    untrained = Model(vocab, BPE([]), pipeline).with_added_tokens(())
    return add_merges(untrained, get_words, merges, first_ids.merge, rules, resources)


def _merge_across_words(
    model: Model,
    corpus: CorpusLike,
    pipeline: TextPipeline,
    all_merges: int,
    first_ids: _FirstIds,
    rules: MergeRules,
    resources: Resources,
) -> Model:
    """The second stage for superwords: count again with a looser pattern, and go on merging."""
    model, pipeline = model.with_pattern(SUPERWORD.text), replace(pipeline, pattern=SUPERWORD.text)

    def get_words() -> EncodedWords:
        return encode_words(
            model, words_to_train_on(corpus, pipeline, resources), all_merges, resources
        )

    done = len(model.merges)
    return add_merges(model, get_words, all_merges - done, first_ids.merge + done, rules, resources)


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
