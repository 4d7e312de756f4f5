"""Train byte-level Unigram tokenizers, with `train` or one stage at a time.

A Unigram tokenizer gives each token a score, which is its log probability. It encodes a word as the
tokens whose scores have the greatest sum.

`train` runs the stages `generate` and `prune`. `merge` and `filter` grow and shrink a trained
tokenizer, and `mine` finds strings to suggest as tokens. Each stage gives the tokens new ids: first
the 256 bytes, then the other tokens from the highest score to the lowest, and last the special
tokens.

`train_shortest` is another trainer, which makes the vocabulary that needs the fewest tokens.

Example:
    >>> corpus = tokkit.Corpus.from_texts(["low lower lowest slow slower"] * 10)
    >>> seed = tokkit.unigram.generate(corpus, 280)
    >>> tokkit.unigram.prune(seed, corpus, 260).vocab_size
    260
"""

# A stage counts the corpus's words once, and then makes passes over them (`_passes.py`) to improve
# a `Vocabulary` (`_vocabulary.py`), which becomes a `Tokenizer` at the end. `_seeding.py` makes the
# first vocabulary, `_pruning.py` shrinks one, `_merging.py` grows one, and `_training.py` joins the
# first two. `_mining.py` alone reads the text itself, and `_shortest.py` is the other trainer.

from tokkit.unigram._merging import merge
from tokkit.unigram._mining import mine
from tokkit.unigram._pruning import filter, prune
from tokkit.unigram._seeding import generate
from tokkit.unigram._shortest import train_shortest
from tokkit.unigram._training import train

__all__ = ["filter", "generate", "merge", "mine", "prune", "train", "train_shortest"]
