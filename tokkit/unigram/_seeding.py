"""`generate`: makes a first vocabulary from the substrings that cover the most text.

A substring's *worth* is usually its count times its length.
`_kernels/unigram/substring_finder.pyx` defines it exactly.
"""

import threading
from collections.abc import Iterable

import numpy as np

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.word_counts import (
    DEFAULT_CODE,
    DEFAULT_EMPTY,
    WordCounts,
    pipeline_from_options_or_counts,
)
from tokkit._kernels.unigram.substring_finder import SubstringFinder, Text
from tokkit._model import BYTES
from tokkit._model.token_rules import TokenRules
from tokkit._pretokenize.patterns.named import PatternLike
from tokkit._pretokenize.user_tokens import Tokens, user_tokens
from tokkit._runtime.arrays import Indices
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.unigram._passes import BATCH_BYTES, Passes
from tokkit.unigram._vocabulary import Vocabulary, ordinary_size, scores_from, warn_if_too_small

_FIRST_BYTES = [*range(0x80), *range(0xC2, 0xF5)]  # the bytes that can start a UTF-8 character


def generate(
    corpus: CorpusLike | WordCounts,
    vocab_size: int,
    *,
    special_tokens: Iterable[str] | None = DEFAULT_EMPTY,
    pattern: PatternLike = DEFAULT_CODE,
    allow: str | Iterable[str] | None = None,
    required: Tokens = (),
    suggested: Tokens = (),
    max_token_length: int = 32,
    normalize: Iterable[str] = DEFAULT_EMPTY,
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """Make a Unigram tokenizer from the substrings that cover the most text, ready for `prune`.

    Args:
        corpus: a path, a folder, a glob, a list of those, an iterator of documents, a `Corpus`, or
            `WordCounts`. Counts supply `pattern`, `special_tokens` and `normalize` where you leave
            those out.
        vocab_size: the number of tokens, including the 256 bytes and the special tokens. If the
            substrings run out first, tokkit warns.
        special_tokens: strings that are never split or learned from. They get the last ids.
        pattern: what splits the text into words, as in `tokkit.bpe.train`.
        allow: regexes and named shapes, one of which each learned token must match in full. `tokkit
            unigram shapes` lists the names. None allows any token.
        required: tokens that no stage removes, as strings or bytes. They don't have to satisfy
            `allow` or `max_token_length`.
        suggested: tokens to start with, which pruning may remove. They too don't have to satisfy
            `allow` or `max_token_length`.
        max_token_length: the most bytes that a learned token may have, up to 255.
        normalize: changes to make to the text, in order: `"crlf"` (to LF), `"nfc"`, `"nfd"`,
            `"nfkc"` or `"nfkd"`. The tokenizer also makes them when it encodes.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: as in `tokkit.bpe.train`.
        progress: as in `tokkit.bpe.train`.

    Example:
        >>> corpus = tokkit.Corpus.from_texts(["low lower lowest slow slower"] * 10)
        >>> seed = tokkit.unigram.generate(corpus, 258, required=["est"])
        >>> seed.vocab[256], seed.vocab[257]
        (b'low', b'est')
    """
    pipeline = pipeline_from_options_or_counts(corpus, pattern, special_tokens, normalize)
    rules = TokenRules.of(allow, max_token_length)
    kept = user_tokens("required", required, pipeline)
    offered = user_tokens("suggested", suggested, pipeline)
    given = sum(len(token) > 1 for token in kept | offered)
    size = ordinary_size(vocab_size, pipeline, given, "required and suggested")

    resources = Resources(max_workers, client, max_memory, progress)
    passes = Passes.over(corpus, pipeline, resources, vocab_size)
    seeds = seed_vocabulary(passes, size, rules, kept, offered)
    warn_if_too_small(seeds, pipeline, size, "substring")
    return Tokenizer._of(seeds.to_model(pipeline))


def seed_vocabulary(
    passes: Passes, size: int, rules: TokenRules, required: set[bytes], suggested: set[bytes]
) -> Vocabulary:
    """The bytes, the user's tokens and the best substrings, up to `size` tokens in all."""
    found = best_substrings(passes, size, rules)
    byte_counts = _byte_counts(passes)
    # A user's token that was not found starts with the greatest worth, and EM then corrects that.
    worths = dict.fromkeys(required | suggested, max(found.values(), default=1))
    worths |= dict(zip(BYTES.symbols, byte_counts.tolist(), strict=True))
    for token, worth in found.items():
        if token in worths or len(worths) < size:
            worths[token] = worth
    counted = Vocabulary.of(worths, required)
    return Vocabulary(counted.tokens, scores_from(counted.scores), counted.required)


def best_substrings(passes: Passes, size: int, rules: TokenRules) -> dict[bytes, int]:
    """The `size` substrings of greatest worth that the rules admit, with the best first."""
    text = Text(*passes.words)
    best_so_far = _BestSoFar(size)
    with passes.meter("finding substrings", "first bytes", len(_FIRST_BYTES)) as meter:

        def search(byte: int) -> None:
            # A substring is worth less if a longer one always encloses it. That doesn't hold with
            # `allow`, because the longer one might not have an allowed shape.
            finder = SubstringFinder(text, byte, rules.max_length, rules.shapes is None)
            data = passes.words.data.data  # Without the GIL, threads can't share one memoryview.
            while not finder.finished:
                rows = finder.step(best_so_far.floor).tolist()
                found = [(worth, bytes(data[at : at + length])) for worth, at, length in rows]
                best_so_far.add(
                    [row for row in found if rules.admit(row[1])] if rules.shapes else found
                )
                meter.add()
            meter.add(1)

        for _ in passes.workers.map(search, _FIRST_BYTES, ordered=False, while_waiting=meter.add):
            pass
        return best_so_far.best()


class _BestSoFar:
    """The `size` best substrings that any thread has found so far.

    `floor` is the least worth that can still be among them. It shuts out only substrings that could
    not be among the best at the end, so the timing of the threads changes nothing.
    """

    def __init__(self, size: int) -> None:
        self.floor = 1
        self._size = size
        self._by_worth: dict[int, list[bytes]] = {}
        self._count = 0
        self._lock = threading.Lock()

    def add(self, found: list[tuple[int, bytes]]) -> None:
        with self._lock:
            for worth, token in found:
                if worth >= self.floor:
                    self._by_worth.setdefault(worth, []).append(token)
                    self._count += 1
            # Drop the lowest worths for as long as `size` substrings remain without them.
            for worth in sorted(self._by_worth) if self._count > self._size else ():
                tied = self._by_worth[worth]
                if self._count - len(tied) < self._size:
                    self.floor = worth
                    if self._count > 2 * self._size:  # Of many ties, keep the first in byte order.
                        tied.sort()
                        del tied[self._size - self._count :]
                        self._count = self._size
                    break
                self._count -= len(self._by_worth.pop(worth))

    def best(self) -> dict[bytes, int]:
        best: dict[bytes, int] = {}
        for worth in sorted(self._by_worth, reverse=True):
            best |= dict.fromkeys(sorted(self._by_worth[worth])[: self._size - len(best)], worth)
        return best


def _byte_counts(passes: Passes) -> Indices:
    counts = np.zeros(256, np.int64)
    for data, offsets, weights in passes.words.batches(BATCH_BYTES):
        # bincount sums floats, but that is exact here, because no sum reaches 2**53.
        counts += np.bincount(data, np.repeat(weights, np.diff(offsets)), 256).astype(np.int64)
    return counts
