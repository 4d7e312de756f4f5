"""The patterns that stand for pre-tokenizers which are not regexes, such as BERT's.

They run after a `Spacing`. If that drops whitespace, all whitespace has become spaces by then, and
the spaces at the start of a word get no token.
"""

from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.character_sets import HAN, PUNCTUATION, Ranges, ranges
from tokkit._pretokenize.patterns.neighbours import NeighbourPattern

_PUNCTUATION = PUNCTUATION.as_regex()
EACH_PUNCTUATION, PUNCTUATION_RUNS = f"[{_PUNCTUATION}]", f"[{_PUNCTUATION}]+"
_SPACE = (" ", ranges("20"))

# Each space starts a word.
METASPACE = NeighbourPattern(text=" ?[^ ]+| ", classes=(_SPACE,), joins=frozenset({" x", "xx"}))
BETWEEN_SPACES = NeighbourPattern(
    text=" *[^ ]+| +", classes=(_SPACE,), joins=frozenset({"  ", " x", "xx"})
)


def _isolating(alone: Ranges) -> NeighbourPattern:
    """Each of these characters is a word, and so is each run of others between spaces."""
    members = alone.as_regex()
    return NeighbourPattern(
        text=f" *[^ {members}]+| *[{members}]| +",
        classes=(_SPACE, ("!", alone)),
        joins=frozenset({"  ", " x", " !", "xx"}),
    )


BERT = _isolating(PUNCTUATION)
# This gives the words that `BERT` does, when no spaces have been put around the Han characters.
BERT_WITH_HAN = _isolating(Ranges(tuple(sorted(PUNCTUATION.edges + HAN.edges))))
WORDS_AND_OTHERS = r" *\w+| *[^\w ]+| +"

SPACED = (METASPACE, BERT, BERT_WITH_HAN, BETWEEN_SPACES)


def is_spaced(text: PatternText) -> bool:
    """Whether the model's own file has no regex for this pattern."""
    return text == WORDS_AND_OTHERS or any(text == pattern.text for pattern in SPACED)
