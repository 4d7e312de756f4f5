"""Trains a Unigram tokenizer from nothing: the stages `generate` and `prune` in one."""

from collections.abc import Iterable

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.word_counts import WordCounts
from tokkit._pretokenize.splitter import training_pipeline
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.unigram._passes import Passes
from tokkit.unigram._pruning import PruneRules, prune_to
from tokkit.unigram._seeding import seed_vocabulary
from tokkit.unigram._shapes import TokenRules
from tokkit.unigram._sizes import finished, ordinary_size
from tokkit.unigram._user_tokens import Tokens, user_tokens

# Tokens to start from, for each that is wanted. More of them take longer and compress no better.
_SEED_FACTOR = 5


def train(
    corpus: CorpusLike | WordCounts,
    vocab_size: int,
    *,
    special_tokens: Iterable[str] | None = (),
    pattern: str | None = "code",
    allow: str | Iterable[str] | None = None,
    required: Tokens = (),
    suggested: Tokens = (),
    max_token_length: int = 32,
    shrink_factor: float = 0.75,
    em_iterations: int = 2,
    dropout: float = 0.0,
    seed: int = 0,
    normalize: Iterable[str] = (),
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """Train a tokenizer: `generate` five times too many tokens, and `prune` them to `vocab_size`.

    The arguments are those of `generate` and `prune`. The corpus is read once.
    """
    pipeline = training_pipeline(pattern, special_tokens, normalize)
    token_rules = TokenRules.of(allow, max_token_length)
    prune_rules = PruneRules(shrink_factor, em_iterations, dropout, seed)
    kept = user_tokens("required", required, pipeline)
    offered = user_tokens("suggested", suggested, pipeline)
    size = ordinary_size(vocab_size, pipeline, sum(len(token) > 1 for token in kept))

    most = _SEED_FACTOR * size + len(offered)
    resources = Resources(max_workers, client, max_memory, progress)
    passes = Passes.over(corpus, pipeline, resources, most)
    seeds = seed_vocabulary(passes, most, token_rules, kept, offered)
    return finished(prune_to(seeds, passes, size, prune_rules), pipeline, size, "substring")
