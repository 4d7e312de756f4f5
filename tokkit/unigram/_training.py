"""`train`: runs the stages `generate` and `prune` on one count of the corpus."""

from collections.abc import Iterable

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.left_out import DEFAULT_CODE, DEFAULT_EMPTY, pipeline_for
from tokkit._counts.word_counts import WordCounts
from tokkit._model.shapes import TokenRules
from tokkit._pretokenize.patterns import PatternLike
from tokkit._pretokenize.user_tokens import Tokens, user_tokens
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.unigram._passes import Passes
from tokkit.unigram._pruning import PruneRules, prune_to
from tokkit.unigram._seeding import seed_vocabulary
from tokkit.unigram._sizes import finished, ordinary_size

# Training starts with this many times the tokens wanted. More take longer and compress no better.
SEED_FACTOR = 5


def train(
    corpus: CorpusLike | WordCounts,
    vocab_size: int,
    *,
    special_tokens: Iterable[str] | None = DEFAULT_EMPTY,
    pattern: PatternLike = DEFAULT_CODE,
    allow: str | Iterable[str] | None = None,
    required: Tokens = (),
    suggested: Tokens = (),
    max_token_length: int = 32,
    shrink_factor: float = 0.75,
    em_iterations: int = 2,
    dropout: float = 0.0,
    seed: int = 0,
    normalize: Iterable[str] = DEFAULT_EMPTY,
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """Train a byte-level Unigram tokenizer, with defaults that suit source code.

    This runs `generate` for five times as many tokens as you want, and then `prune`. It reads the
    corpus only once. The result doesn't depend on the number of workers or the order of the files.

    Args:
        corpus: a path, a folder, a glob, a list of those, an iterator of documents, a `Corpus`, or
            `WordCounts`. Counts supply `pattern`, `special_tokens` and `normalize` where you leave
            those out.
        vocab_size: the number of tokens, including the 256 bytes and the special tokens. If the
            corpus has too few substrings, tokkit warns.
        special_tokens: strings that are never split or learned from. They get the last ids.
        pattern: what splits the text into words, as in `tokkit.bpe.train`.
        allow: regexes and named shapes, one of which each learned token must match in full. `tokkit
            unigram shapes` lists the names. None allows any token.
        required: tokens that are always kept, as in `tokkit.unigram.generate`.
        suggested: tokens to start with, which pruning may remove.
        max_token_length: the most bytes that a learned token may have, up to 255.
        shrink_factor: the fraction of the tokens that each round of pruning keeps.
        em_iterations: as in `tokkit.unigram.prune`.
        dropout: as in `tokkit.unigram.prune`.
        seed: as in `tokkit.unigram.prune`. It matters only with `dropout`.
        normalize: as in `tokkit.unigram.generate`.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: as in `tokkit.bpe.train`.
        progress: as in `tokkit.bpe.train`.

    Example:
        >>> corpus = tokkit.Corpus.from_texts(["low lower lowest slow slower"] * 10)
        >>> tok = tokkit.unigram.train(corpus, 260)
        >>> [tok.vocab[id] for id in tok.encode("slower")]
        [b's', b'low', b'e', b'r']
    """
    pipeline = pipeline_for(corpus, pattern, special_tokens, normalize)
    token_rules = TokenRules.of(allow, max_token_length)
    prune_rules = PruneRules(shrink_factor, em_iterations, dropout, seed)
    kept = user_tokens("required", required, pipeline)
    offered = user_tokens("suggested", suggested, pipeline)
    size = ordinary_size(vocab_size, pipeline, sum(len(token) > 1 for token in kept))

    most = SEED_FACTOR * size + len(offered)
    resources = Resources(max_workers, client, max_memory, progress)
    passes = Passes.over(corpus, pipeline, resources, most)
    seeds = seed_vocabulary(passes, most, token_rules, kept, offered)
    return finished(prune_to(seeds, passes, size, prune_rules), pipeline, size, "substring")
