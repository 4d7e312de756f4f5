"""`generate`: a seed vocabulary of the substrings that cover the most text."""

import threading
from collections.abc import Iterable

import numpy as np

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.word_counts import WordCounts
from tokkit._kernels.substring_finder import SubstringFinder, Text
from tokkit._model import BYTES
from tokkit._pretokenize.splitter import training_pipeline
from tokkit._runtime.arrays import Indices
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.unigram._passes import BATCH_BYTES, Passes
from tokkit.unigram._shapes import TokenRules
from tokkit.unigram._sizes import finished, ordinary_size
from tokkit.unigram._user_tokens import Tokens, user_tokens
from tokkit.unigram._vocabulary import Vocabulary, scores_from

_FIRST_BYTES = [*range(0x80), *range(0xC2, 0xF5)]  # those that can start a character


def generate(
    corpus: CorpusLike | WordCounts,
    vocab_size: int,
    *,
    special_tokens: Iterable[str] | None = (),
    pattern: str | None = "code",
    allow: str | Iterable[str] | None = None,
    required: Tokens = (),
    suggested: Tokens = (),
    max_token_length: int = 32,
    normalize: Iterable[str] = (),
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """A seed tokenizer, made of the substrings that cover the most text.

    Args:
        corpus: a path, a folder, a glob, a list of those, an iterator of documents, a `Corpus`,
            or `WordCounts`.
        vocab_size: the number of tokens, with the 256 bytes and the special tokens. If substrings
            run out first, there is a warning.
        special_tokens: strings that are cut out of the text and get the last ids.
        pattern: what splits the text into words: a name, a regex, or None for no split.
        allow: regexes and named shapes, one of which each learned token must match in full.
            `tokkit unigram shapes` lists the names. None allows any token.
        required: tokens that no stage removes.
        suggested: tokens to start with, which pruning may remove. Neither kind has to pass
            `allow` or `max_token_length`.
        max_token_length: the most bytes that a learned token may have, up to 255.
        normalize: changes to the text, in order: `"crlf"` (to LF), `"nfc"`, `"nfd"`, `"nfkc"`,
            `"nfkd"`. The tokenizer remembers them.
        max_workers: how many cores to use. None means all.
        client, max_memory: as for `tokkit.bpe.train`.
        progress: True shows progress on stderr; a function is called with a `Progress`.
    """
    pipeline = training_pipeline(pattern, special_tokens, normalize)
    rules = TokenRules.of(allow, max_token_length)
    kept = user_tokens("required", required, pipeline)
    offered = user_tokens("suggested", suggested, pipeline)
    given = sum(len(token) > 1 for token in kept | offered)
    size = ordinary_size(vocab_size, pipeline, given, "required and suggested")

    resources = Resources(max_workers, client, max_memory, progress)
    passes = Passes.over(corpus, pipeline, resources, vocab_size)
    seeds = seed_vocabulary(passes, size, rules, kept, offered)
    return finished(seeds, pipeline, size, "substring")


def seed_vocabulary(
    passes: Passes, size: int, rules: TokenRules, required: set[bytes], suggested: set[bytes]
) -> Vocabulary:
    """The bytes, the tokens given, and the best substrings: `size` in all, if there are enough."""
    found = best_substrings(passes, size, rules)
    byte_counts = _byte_counts(passes)
    # A token that was given but not found starts as the equal of the best, and EM then judges it.
    worths = dict.fromkeys(required | suggested, max(found.values(), default=1))
    worths |= dict(zip(BYTES.symbols, byte_counts.tolist(), strict=True))
    for token, worth in found.items():
        if token in worths or len(worths) < size:
            worths[token] = worth
    counted = Vocabulary.of(worths, required)
    return Vocabulary(counted.tokens, scores_from(counted.scores), counted.required)


def best_substrings(passes: Passes, size: int, rules: TokenRules) -> dict[bytes, int]:
    """The `size` admitted substrings of greatest worth (see the kernel), the best first."""
    text, data = Text(*passes.words), passes.words.data.data
    leaders = _Leaders(size)
    with passes.meter("finding substrings", "first bytes", len(_FIRST_BYTES)) as meter:

        def search(byte: int) -> None:
            # The longer substring that encloses another might not be of an allowed shape.
            finder = SubstringFinder(text, byte, rules.max_length, rules.shapes is None)
            while not finder.finished:
                rows = finder.step(leaders.floor).tolist()
                found = [(worth, bytes(data[at : at + length])) for worth, at, length in rows]
                leaders.add(
                    [row for row in found if rules.admit(row[1])] if rules.shapes else found
                )
                meter.add()
            meter.add(1)

        for _ in passes.workers.map(search, _FIRST_BYTES, ordered=False, while_waiting=meter.add):
            pass
        return leaders.best()


class _Leaders:
    """The best substrings so far. The floor only ever shuts out those that could not be among the
    best at the end, so the timing of the threads changes nothing.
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
            for worth in sorted(self._by_worth) if self._count > self._size else ():
                tied = self._by_worth[worth]
                if self._count - len(tied) < self._size:
                    self.floor = worth
                    if self._count > 2 * self._size:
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
        # Exact, since no sum reaches 2**53.
        counts += np.bincount(data, np.repeat(weights, np.diff(offsets)), 256).astype(np.int64)
    return counts
