"""Parity-aware BPE (Foroutan et al., 2025), which evens out what languages pay for the same text.

Each language has two mergers: one over its training words, which proposes merges, and one over its
parity texts, which only counts the tokens that each merge saves. Every merge goes to all of them.
"""

import os
from collections.abc import Callable, Mapping

from tokkit._corpus.corpus import Corpus, CorpusLike
from tokkit._counts.word_counts import WordCounts
from tokkit._model import Merge, Model
from tokkit._runtime.errors import DataError
from tokkit._runtime.resources import Resources
from tokkit.bpe._merging import EncodedWords, MergeRules, guided_merger, with_merges

Source = CorpusLike | WordCounts
Languages = dict[str, tuple[Source, Source]]  # the corpus and the parity texts of each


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
    if odd := sorted(corpus.keys() ^ parity.keys()) or (not corpus and ["any language"]):
        raise ValueError(f"each language needs a corpus and parity texts, but not so {odd[0]!r}")
    return {name: (corpus[name], _as_texts(parity[name])) for name in sorted(corpus)}


def _as_texts(texts: Source) -> Source:
    """A list of strings holds the texts themselves, unless its first item is a path."""
    if isinstance(texts, list | tuple) and texts and isinstance(texts[0], str):
        return texts if os.path.exists(texts[0]) else Corpus.from_texts(texts)
    return texts


def add_fair_merges(
    model: Model,
    languages: Languages,
    words_of: Callable[[Source], EncodedWords],
    wanted: int,
    first_id: int,
    rules: MergeRules,
    resources: Resources,
) -> Model:
    """Like `add_merges`. Of two languages that cost the same, the first by name chooses."""
    proposers, counters, costs = {}, {}, {}
    for name, (corpus, texts) in languages.items():
        words = words_of(texts)
        costs[name] = int((words.offsets[1:] - words.offsets[:-1]) @ words.counts)
        if not costs[name]:
            raise DataError(f"the parity texts of {name!r} are empty")
        counters[name] = guided_merger(model, words, wanted, first_id, rules)
        proposers[name] = guided_merger(model, words_of(corpus), wanted, first_id, rules)

    merges: list[Merge] = []
    with resources.meter("merging", "merges", wanted) as meter:
        while costs and len(merges) < wanted:
            dearest = max(costs, key=costs.__getitem__)
            best = proposers[dearest].take_best()
            if best is None or best[2] < rules.min_frequency:
                del costs[dearest]  # No later merge could give it a commoner pair.
                continue
            left, right, _ = best
            for name in costs:
                proposers[name].join(left, right)
                costs[name] -= counters[name].join(left, right)
            merges.append((left, right, first_id + len(merges)))
            meter.add(1)
    return with_merges(model, merges)
