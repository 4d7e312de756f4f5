"""Keeps tokenizers usable that were pickled, in a checkpoint say, when `Model` had no parts."""

from dataclasses import replace

from tokkit._model.algorithms import BPE, Algorithm, Unigram
from tokkit._model.model import Model
from tokkit._model.pipeline import TextPipeline
from tokkit._model.template import Template


def from_pickle(model: Model) -> Model:
    old = vars(model)
    if "algorithm" in old:
        # A template that was pickled before it had settings lacks that field.
        return replace(model, template=Template(**vars(model.template)))
    algorithm: Algorithm = BPE(old["merges"], old["whole_words"])
    if old["scores"] is not None:
        algorithm = Unigram(old["scores"], old["keep"])
    pipeline = TextPipeline(old["pattern"], old["added"], old["normalize"])
    return Model(old["vocab"], algorithm, pipeline, template=Template(old["post_processor"]))
