"""Parity-aware BPE (Foroutan et al., 2025), which evens out what languages pay for the same text.

Each language has two mergers: one over its training words, which proposes merges, and one over its
parity texts, which only counts the tokens that each merge saves. Every merge goes to all of them.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tokkit._corpus.corpus import Corpus, CorpusLike, refuse_path
from tokkit._counts.word_counts import WordCounts
from tokkit._model import Merge, Model
from tokkit._runtime.errors import DataError
from tokkit._runtime.resources import Resources
from tokkit.bpe._merging import MergeRules, guided_merger, with_merges
from tokkit.bpe._word_array import EncodedWords

_LIKE_A_PATH = re.compile(r"[!-~]+(/[!-~]+|\.\w{1,8})")

Source = CorpusLike | WordCounts


class Language(NamedTuple):
    corpus: Source
    parity_texts: Source  # its translation of the texts that all the languages share


Languages = dict[str, Language]


def languages_of(corpus: object, parity: Mapping[str, Source] | None) -> Languages | None:
    """Check the two arguments. This gives None for ordinary training."""
    by_language = isinstance(corpus, Mapping) and not isinstance(corpus, WordCounts)
    if parity is None:
        if type(corpus) is dict:
            raise TypeError(
                "a dict of corpora needs parity=, with a translation of one text for each "
                "language. To train on several corpora as one, give a list"
            )
        return None
    if not (by_language and isinstance(corpus, Mapping) and isinstance(parity, Mapping)):
        raise TypeError('with parity, both it and the corpus must be dicts, such as {"en": ...}')
    if not corpus:
        raise ValueError("the corpus has no language: give at least one")
    if lacking := sorted(corpus.keys() - parity.keys()):
        raise ValueError(f"{lacking[0]!r} has a corpus but no parity texts")
    if lacking := sorted(parity.keys() - corpus.keys()):
        raise ValueError(f"{lacking[0]!r} has parity texts but no corpus")
    return {name: Language(corpus[name], _as_texts(parity[name])) for name in sorted(corpus)}


def _as_texts(texts: Source) -> Source:
    """Here a list of strings holds the texts themselves, where a corpus would hold paths."""
    if not (isinstance(texts, list | tuple) and texts and isinstance(texts[0], str)):
        return texts
    if _LIKE_A_PATH.fullmatch(texts[0]):
        raise DataError(
            f"{texts[0]!r} is given as a parity text, but it looks like a path. To read files, put "
            "the list in a Corpus. If these are the texts, use Corpus.from_texts"
        )
    refuse_path(texts[0], "put the list in a Corpus")
    return Corpus.from_texts(texts)


def add_parity_merges(
    model: Model,
    languages: Languages,
    count_words: Callable[[Source], EncodedWords],
    wanted: int,
    first_id: int,
    rules: MergeRules,
    resources: Resources,
) -> Model:
    """Like `add_merges`. Of two languages that cost the same, the first by name chooses."""
    proposers, counters, costs = {}, {}, {}  # A cost is the number of tokens in the parity texts.
    for name, (corpus, texts) in languages.items():
        try:
            words = count_words(texts)
        except DataError as error:
            raise DataError(f"in the parity texts of {name!r}: {error}") from None
        costs[name] = int((words.offsets[1:] - words.offsets[:-1]) @ words.counts)
        if not costs[name]:
            raise DataError(f"the parity texts of {name!r} are empty")
        counters[name] = guided_merger(model, words, wanted, first_id, rules)
        proposers[name] = guided_merger(model, count_words(corpus), wanted, first_id, rules)

    merges: list[Merge] = []
    with resources.meter("merging", "merges", wanted) as meter:
        while costs and len(merges) < wanted:
            worst_compressed = max(costs, key=costs.__getitem__)
            best = proposers[worst_compressed].take_best()
            if best is None or best[2] < rules.min_frequency:
                del costs[worst_compressed]  # No later merge could give it a commoner pair.
                continue
            left, right, _ = best
            for name in costs:
                proposers[name].join(left, right)
                costs[name] -= counters[name].join(left, right)
            merges.append((left, right, first_id + len(merges)))
            meter.add(1)
    return with_merges(model, merges)
