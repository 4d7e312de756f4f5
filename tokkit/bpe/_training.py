"""Trains a byte-level BPE tokenizer.

1. `train` checks the arguments, and gathers them into three objects. A `TextPipeline` says how text
   is split into words, `MergeRules` say which pairs may merge, and `Resources` say how many workers
   and how much memory the job may use.
2. `words_to_train_on` reads the corpus and counts each distinct word. The text is then done with.
3. `byte_ids` writes each word as the ids of its bytes.
4. `add_merges` merges the commonest pair of ids into a new token, again and again.
5. `train` gives the special tokens their ids, and wraps the model in a `Tokenizer`.

`BPETrainer.on_words` runs steps 2 to 4. It hands steps 2 and 3 to `add_merges` as a function, so
that the words can be freed before merging. Its other methods serve `superword_from` and `parity`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tokkit._corpus.corpus import CorpusLike, as_corpus, rereadable
from tokkit._counts.counting import words_to_train_on
from tokkit._counts.word_counts import (
    DEFAULT_EMPTY,
    DEFAULT_GPT2,
    DEFAULT_GPT2_REGEX,
    WordCounts,
    pipeline_from_options_or_counts,
)
from tokkit._model import BPE, BYTES, Model, TextPipeline
from tokkit._model.building import check_vocab_size
from tokkit._model.token_rules import Allow, shapes_of
from tokkit._pretokenize.patterns.named import SUPERWORD, PatternLike, pattern_for, resolve_pattern
from tokkit._pretokenize.user_tokens import Tokens, user_tokens
from tokkit._runtime.errors import check_choice, check_integer, warn
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._merging import MergeRules, add_merges, warn_if_too_small
from tokkit.bpe._parity import Languages, add_parity_merges, languages_of
from tokkit.bpe._required import with_required
from tokkit.bpe._word_array import EncodedWords
from tokkit.bpe._words import byte_ids, encode_words

SPECIALS_AT = ("after_bytes", "first", "last")


def train_bpe(
    input_path: CorpusLike | WordCounts,
    vocab_size: int,
    special_tokens: Iterable[str] | None = None,
    pattern: PatternLike = DEFAULT_GPT2_REGEX,
    max_workers: int | None = None,
    **options: Any,
) -> tuple[dict[int, bytes], list[tuple[bytes, bytes]]]:
    """Train a BPE tokenizer, and return its vocabulary and merges as plain data.

    To encode with the result, pass it to `Tokenizer`, or call `tokkit.bpe.train` instead.

    Args:
        input_path: the corpus: a path, or anything else that `tokkit.bpe.train` takes.
        vocab_size: the number of tokens in all, including the 256 bytes and the special tokens.
        special_tokens: strings that are taken out of the text and get one id each. With None,
            `WordCounts` supply their own, and text has none.
        pattern: what splits the text into words, as in `tokkit.bpe.train`.
        max_workers: how many threads or processes to use. None means one for each core.
        **options: any other keyword arguments of `tokkit.bpe.train`.

    Returns:
        `(vocab, merges)`. `vocab` is a dict from each id to its bytes, and `merges` is a list of
        pairs of bytes, in the order in which they were learned.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("corpus.txt").write_text("low lower lowest")
        >>> vocab, merges = tokkit.train_bpe("corpus.txt", 259, ["<|endoftext|>"])
        >>> merges
        [(b'o', b'w'), (b'l', b'ow')]
        >>> vocab[256], vocab[258]
        (b'<|endoftext|>', b'low')
    """
    tokenizer = train(
        input_path,
        vocab_size,
        special_tokens=DEFAULT_EMPTY if special_tokens is None else special_tokens,
        pattern=pattern,
        max_workers=max_workers,
        **options,
    )
    return tokenizer.vocab, tokenizer.merges


def train(
    corpus: CorpusLike | WordCounts | Mapping[str, CorpusLike | WordCounts],
    vocab_size: int,
    *,
    special_tokens: Iterable[str] | None = DEFAULT_EMPTY,
    pattern: PatternLike = DEFAULT_GPT2,
    max_workers: int | None = None,
    specials_at: str = "after_bytes",
    ties: str = "greatest",
    min_frequency: int = 1,
    max_token_length: int | None = None,
    normalize: Iterable[str] = DEFAULT_EMPTY,
    superword_from: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
    required: Tokens = (),
    allow: Allow = None,
    whole_characters: bool = False,
    superword_pattern: PatternLike = "auto",
    parity: Mapping[str, CorpusLike | WordCounts] | None = None,
) -> Tokenizer:
    """Train a BPE tokenizer on a corpus.

    Training counts the words of the corpus, and then merges the most common pair of tokens until
    there are `vocab_size` tokens. The result doesn't depend on the number of workers.

    Args:
        corpus: a file, a folder, a glob, a list of those, an iterator of documents, a `Corpus`, or
            `WordCounts`. A list of strings is taken to be paths, so wrap a list of documents in
            `Corpus.from_texts`. Counts supply `pattern`, `special_tokens` and `normalize` where you
            leave those out. With `parity`, it is a dict from each language to its corpus.
        vocab_size: the number of tokens in all, including the 256 bytes and the special tokens. If
            no pair is left to merge before that, training stops and warns.
        special_tokens: strings that are taken out of the text and get one id each.
        pattern: what splits the text into words: a name, a regex, or None for no split. A list of
            names and regexes is a chain, in which each splits the words of the one before. The
            names are `"gpt2"`, `"cl100k"`, `"llama3"`, `"qwen2"`, `"qwen35"`, `"nanochat"`,
            `"o200k"`, `"tekken"`, `"kimi"`, `"deepseek3"` and `"code"`. With `"gpt2"`, a combining
            mark ends a word, so choose `"o200k"` for Hindi or Thai.
        max_workers: how many threads or processes to use. None means one for each core.
        specials_at: which ids the special tokens get: `"after_bytes"` (from 256 on), `"first"` or
            `"last"`.
        ties: how to choose among equally common pairs. `"greatest"` takes the pair whose
            `(left bytes, right bytes)` sorts last. `"huggingface"` takes the pair that the trainer
            of the `tokenizers` library would take.
        min_frequency: training stops when no pair occurs at least this often.
        max_token_length: the most bytes that a learned token may have. None means no limit.
        normalize: the normalizers to apply to the text, in order: any of `"crlf"` (which turns CRLF
            into LF), `"nfc"`, `"nfd"`, `"nfkc"` and `"nfkd"`. The tokenizer also applies them when
            it encodes.
        superword_from: the vocabulary size from which a token may span up to four words that have
            single spaces between them. This needs the text, not `WordCounts`. With None, every
            token stays within a word.
        client: a `dask.distributed.Client`, whose workers then read and count the corpus.
        max_memory: a memory budget of at least 300 MB, as a number of bytes or a size such as
            `"4GB"`. If merging would need more, the rarest words are left out, with a warning.
            With None, the machine's memory is the limit and no word is left out.
        progress: True shows progress on stderr. A function is called with a `Progress`, at most ten
            times a second and when each phase starts and finishes.
        required: strings that must each be one token. The merges that this takes replace the last
            learned ones. It is an error if the pattern splits such a string.
        allow: regexes and named shapes, as in `tokkit.unigram.train`. Each learned token of several
            characters must match one of them in full. This implies `whole_characters`.
        whole_characters: if True, a learned token is whole characters, or a part of just one.
        superword_pattern: the pattern that applies from `superword_from` on, and that the tokenizer
            keeps. `"auto"` is the one for up to four words.
        parity: a dict from each language to its translation of the same texts, as a path, a
            `Corpus` or a list of the texts themselves. Each merge is then the best pair of the
            language whose translation takes the most tokens so far.

    Returns:
        The trained `Tokenizer`.

    Raises:
        DataError: a file or a document can't be read as text.
        MemoryError: the distinct words or the vocabulary don't fit in memory.

    Example:
        >>> corpus = tokkit.Corpus.from_texts(["low lower lowest"])  # or a path: "corpus.txt"
        >>> tok = tokkit.bpe.train(corpus, 260, special_tokens=["<|endoftext|>"])
        >>> tok.merges
        [(b'o', b'w'), (b'l', b'ow'), (b'low', b'e')]
        >>> tok.encode("lower<|endoftext|>")
        [259, 114, 256]
    """
    languages = languages_of(corpus, parity)  # None without `parity`
    # Word counts supply the options that are left out. With `parity`, the first language's do.
    source: Any = corpus if languages is None else next(iter(languages.values())).corpus
    pipeline = pipeline_from_options_or_counts(source, pattern, special_tokens, normalize)
    rules = MergeRules(ties, min_frequency, max_token_length, shapes_of(allow), whole_characters)
    resources = Resources(max_workers, client, max_memory, progress)
    check_choice("specials_at", specials_at, SPECIALS_AT)
    special_count = len(pipeline.added_tokens)
    base_size = 256 + special_count  # the size of the vocabulary before the first merge
    merge_count = check_vocab_size(vocab_size, special_count) - base_size
    final_pipeline = _final_pipeline(pipeline, superword_from, superword_pattern)
    required_tokens = user_tokens("required", required, final_pipeline)
    if superword_from is not None:
        superword_from = check_integer("superword_from", superword_from, base_size)
        _check_superwords(superword_from, vocab_size, source, languages)

    trainer = BPETrainer(
        rules,
        resources,
        first_byte_id=special_count if specials_at == "first" else 0,
        first_merge_id=256 if specials_at == "last" else base_size,
    )
    if languages:
        model = trainer.with_parity(languages, pipeline, merge_count)
    elif superword_from is None:
        model = trainer.on_words(source, pipeline, merge_count)
    else:
        source = rereadable(as_corpus(source))
        model = trainer.on_words(source, pipeline, superword_from - base_size)
        if superword_pattern != "auto":
            _warn_of_split_tokens(model, final_pipeline)
        model = trainer.on_superwords(model, source, final_pipeline, merge_count)
    if required_tokens:
        model = with_required(model, required_tokens, merge_count, trainer.first_merge_id)

    first_special_id = {"first": 0, "after_bytes": 256, "last": len(model.vocab)}[specials_at]
    numbered = enumerate(pipeline.added_tokens, first_special_id)
    model = model.with_added_tokens(tuple(replace(token, id=id) for id, token in numbered))
    warn_if_too_small(model, vocab_size, rules)
    return Tokenizer._of(model)


@dataclass(frozen=True)
class BPETrainer:
    """Counts words and learns merges. Its models have no special tokens, but leave ids for them."""

    rules: MergeRules
    resources: Resources
    first_byte_id: int = 0
    first_merge_id: int = 256  # the id of the token that the first merge makes

    def on_words(
        self, corpus: CorpusLike | WordCounts, pipeline: TextPipeline, merge_count: int
    ) -> Model:
        """Ordinary BPE: start from the 256 bytes, and learn up to `merge_count` merges."""

        def get_words() -> EncodedWords:
            words = words_to_train_on(corpus, pipeline, self.resources, for_merging=True)
            return byte_ids(words, self.first_byte_id)

        model, first_id = self._untrained(pipeline), self.first_merge_id
        return add_merges(model, get_words, merge_count, first_id, self.rules, self.resources)

    def on_superwords(
        self, model: Model, corpus: CorpusLike, pipeline: TextPipeline, merge_count: int
    ) -> Model:
        """Go on merging until the model has `merge_count` merges, with a looser pattern.

        Each match of `pipeline`'s pattern may be several words, so new tokens can span spaces.
        """
        model = model.with_pattern(pipeline.pattern)

        def get_words() -> EncodedWords:
            words = words_to_train_on(corpus, pipeline, self.resources)
            return encode_words(model, words, merge_count, self.resources)

        wanted, first_id = merge_count - len(model.merges), self.first_merge_id + len(model.merges)
        return add_merges(model, get_words, wanted, first_id, self.rules, self.resources)

    def with_parity(self, languages: Languages, pipeline: TextPipeline, merge_count: int) -> Model:
        """Like `on_words`, but the language that is compressed worst chooses each merge."""

        def get_words(corpus: CorpusLike | WordCounts) -> EncodedWords:
            return byte_ids(words_to_train_on(corpus, pipeline, self.resources), self.first_byte_id)

        model, first_id = self._untrained(pipeline), self.first_merge_id
        return add_parity_merges(
            model, languages, get_words, merge_count, first_id, self.rules, self.resources
        )

    def _untrained(self, pipeline: TextPipeline) -> Model:
        vocab = dict(enumerate(BYTES.symbols, self.first_byte_id))
        return Model(vocab, BPE([]), pipeline).with_added_tokens(())


def _final_pipeline(
    pipeline: TextPipeline, superword_from: int | None, superword_pattern: PatternLike
) -> TextPipeline:
    """The pipeline of the trained tokenizer. With superwords, it has the looser pattern."""
    if superword_pattern == "auto":
        return pipeline if superword_from is None else replace(pipeline, pattern=SUPERWORD.text)
    if superword_from is None:
        raise ValueError("superword_pattern needs superword_from, to say where it starts to apply")
    return replace(pipeline, pattern=resolve_pattern(superword_pattern))


def _check_superwords(
    superword_from: int, vocab_size: int, corpus: object, languages: Languages | None
) -> None:
    if superword_from > vocab_size:
        raise ValueError(f"superword_from must be at most vocab_size ({vocab_size:,})")
    if languages:
        raise ValueError("parity and superword_from can't be combined: leave one out")
    if isinstance(corpus, WordCounts):
        raise ValueError("superwords need the text: counts don't say which words are neighbours")


def _warn_of_split_tokens(model: Model, pipeline: TextPipeline) -> None:
    words = pattern_for(pipeline.pattern).words
    texts = (token.decode(errors="ignore") for token in model.vocab.values())
    if split := [text for text in texts if len(words(text)) > 1]:
        warn(
            f"superword_pattern splits {len(split):,} tokens of the first stage, such as "
            f"{split[0]!r}, so encoding may never use them. Choose a pattern that only joins the "
            "words of the first"
        )
