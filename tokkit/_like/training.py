"""`train_like`: checks its arguments, and trains a new vocabulary for a model."""

import os
from dataclasses import replace

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.word_counts import WordCounts
from tokkit._encoding.renumbering import with_template
from tokkit._like.learning import learn, least_size
from tokkit._like.presets import PRESET_SIZE, PRESETS
from tokkit._like.skeleton import skeleton_of
from tokkit._model.validation import MAX_VOCAB_SIZE
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import check_integer, warn
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer, as_tokenizer
from tokkit.bpe._merging import merging_cost


def train_like(
    model: Tokenizer | StrPath,
    corpus: CorpusLike | WordCounts,
    vocab_size: int | None = None,
    *,
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """Train a new vocabulary, and take everything else from an existing tokenizer.

    The result has the model's algorithm, normalizers, pattern, decoding, special and added tokens,
    template and settings. Special tokens that come after the model's ordinary tokens are last
    again, and the others are first, in their old order.

    Args:
        model: a `Tokenizer`, anything that `Tokenizer.load` takes, or a name that needs no
            download. `"sentencepiece-bpe"` and `"sentencepiece-unigram"` work as Llama 2 does, and
            `"wordpiece"` and `"wordpiece-cased"` as BERT does.
        corpus: the text to learn from, as in `tokkit.bpe.train`. `WordCounts` serve only a
            byte-level model that splits text as they were counted.
        vocab_size: the number of ids in all. None means as many as the model has, or 32,000 for
            one of the four names. If the corpus is too small for that, you get fewer, and a
            warning.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: as in `tokkit.bpe.train`.
        progress: as in `tokkit.bpe.train`.

    Returns:
        A new `Tokenizer`. Its ids have no gaps, and are unrelated to those of `model`.

    Raises:
        ValueError: `vocab_size` has no room for the tokens that the model must have, or `corpus` is
            word counts that don't suit the model.

    Example:
        >>> tok = tokkit.train_like("wordpiece", iter(["low lower lowest"]), 20)
        >>> [tok.id_to_token(id) for id in tok.encode("Lower", add_special_tokens=True)]
        ['[CLS]', 'low', '##e', '##r', '[SEP]']
    """
    resources = Resources(max_workers, client, max_memory, progress)
    tokenizer, usual_size = model_and_size(model)
    original = tokenizer._model
    skeleton = skeleton_of(original)
    size = usual_size if vocab_size is None else check_integer("vocab_size", vocab_size, 0)
    if size < (least := least_size(skeleton.model)):
        raise ValueError(
            f"vocab_size must be at least {least:,}, not {size:,}: it counts the tokens that this "
            "model has whatever the corpus, such as its special tokens and bytes"
        )
    if size > MAX_VOCAB_SIZE:
        raise ValueError(f"vocab_size must be at most {MAX_VOCAB_SIZE:,}, not {size:,}")
    resources.budget.check_vocabulary(merging_cost(size))

    trained = skeleton.finished(learn(original, skeleton.model, corpus, size, resources))
    if trained.vocab_size < size:
        warn(
            f"no token is left to learn: the vocabulary has {trained.vocab_size:,} tokens, not "
            f"{size:,}. Give more text, or ask for fewer tokens"
        )
    return Tokenizer._of(with_template(replace(trained, special="match"), original.template))


def model_and_size(model: Tokenizer | StrPath) -> tuple[Tokenizer, int]:
    """The tokenizer that a `model` argument stands for, and the default for `vocab_size`."""
    if isinstance(model, str) and model in PRESETS:
        return Tokenizer._of(PRESETS[model]()), PRESET_SIZE
    meant = [name for name in PRESETS if name.partition("-")[0] == str(model).lower()]
    if meant and not os.path.exists(str(model)):
        raise ValueError(f"no model is named {model!r}: did you mean {' or '.join(meant)}?")
    tokenizer = as_tokenizer(model)
    return tokenizer, tokenizer.vocab_size
