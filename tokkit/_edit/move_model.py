"""`move_model`: gives a model of transformers the rows and the ids of a new vocabulary."""

import re
from collections.abc import Iterator
from copy import deepcopy
from importlib import import_module
from typing import Any

from tokkit._edit.map_ids import map_ids, shared_tokens
from tokkit._runtime.atomic_files import StrPath
from tokkit._tokenizer import Tokenizer, as_tokenizer

_ROW_MULTIPLE = 64
_MAX_SPARE_ROWS = 128  # if the vocabulary shrinks
_ROWS_AT_ONCE = 4096
_ID_KEY = re.compile(
    r".*(token_ids?|token_index|_to_id|words_ids|suppress_tokens)|(bos|eos|pad|unk|mask)_index"
)
_PAIRS = {"forced_decoder_ids": 1, "sequence_bias": 0}  # where the ids are in each of their pairs


def move_model(model: Any, new: Tokenizer | StrPath, original: Tokenizer | StrPath) -> None:
    """Change a model of transformers in place, so that it takes the ids of a new tokenizer.

    A token that both tokenizers have keeps its embedding, and its row and bias in the output layer.
    Any other starts at the mean of the tokens that spell it, as `map_ids` lists them, so the model
    needs more training. Each token id in the model's `config` and `generation_config` is updated.

    Args:
        model: a `PreTrainedModel` in PyTorch, whose weights are not quantized.
        new: a `Tokenizer`, or a path or name for `Tokenizer.load`. It may come from `adapt`,
            `bpe.extend`, `train_like` or `with_tokens`.
        original: the tokenizer that the model has now, given in the same way.

    Raises:
        ValueError: `original` doesn't fit the model, or a config needs a token that `new` lacks.
            The model is then unchanged.

    Example:
        >>> import transformers  # doctest: +SKIP
        >>> model = transformers.AutoModelForCausalLM.from_pretrained("gpt2")  # doctest: +SKIP
        >>> original = tokkit.Tokenizer.load("gpt2")  # doctest: +SKIP
        >>> tokkit.move_model(model, original.with_tokens(["CRISPR"]), original)  # doctest: +SKIP
        >>> model.config.vocab_size  # doctest: +SKIP
        50258
    """
    if not hasattr(type(model), "resize_token_embeddings"):
        raise TypeError(
            f"model must be a model of transformers, not {type(model).__name__}. If it has an "
            "adapter, merge that first"
        )
    new, original, torch = as_tokenizer(new), as_tokenizer(original), import_module("torch")
    rows = len(model.get_input_embeddings().weight)
    _check_is_its_tokenizer(original, model, rows)
    axes, sizes = _sized_by_vocabulary(model, rows, torch)
    ids, tensors = _NewIds(new, original), _tensors(model)
    configs = [*_configs(model.config, rows), getattr(model, "generation_config", None)]
    changes = [(c, key, value) for c in configs if c for key, value in ids.in_config(c).items()]
    for name, module in model.named_modules():
        if (padding := getattr(module, "padding_idx", None)) is not None and ids.moves(padding):
            # RoBERTa counts its positions from the id of its padding token.
            if isinstance(module, torch.nn.Embedding) and f"{name}.weight" not in axes:
                raise ValueError(
                    "this model's positions depend on its padding token's id: keep that id"
                )
            changes.append((module, "padding_idx", ids.of(padding, "padding_idx")))

    named = (id for _, key, value in changes if key.endswith("_id") for id in _listed(value))
    size = _size(max([new.vocab_size, *(id + 1 for id in named if id < rows)]), original, rows)
    # A spare row stays as it is, and any other id without a source starts at the mean of all.
    sources = {id: [id] for id in range(rows) if original.id_to_token(id) is None}
    sources |= {id: old for id, old in map_ids(new, original).items() if old}
    spelt = [sources.get(id, []) for id in range(size)]
    with torch.no_grad():
        tables = {tensors[name]: axis for name, axis in axes.items()}  # A tied one is here once.
        moved = {t: _moved(t.movedim(axis, 0), spelt, torch) for t, axis in tables.items()}

    # Nothing can fail from here on. `resize_token_embeddings` would tie Flan-T5's two tables.
    for table, axis in tables.items():
        table.grad, table.data = None, moved[table].movedim(0, axis).contiguous()
    for owner, key, value in [*changes, *((owner, key, size) for owner, key in sizes)]:
        setattr(owner, key, value)
    model._tokkit_vocab = _mark(new)


def _check_is_its_tokenizer(original: Tokenizer, model: Any, rows: int) -> None:
    order = "The order is move_model(model, new, original)"
    if original.vocab_size > rows:
        raise ValueError(
            f"the model has rows for {rows:,} tokens, so `original`, with {original.vocab_size:,}, "
            f"is not its tokenizer. {order}, once"
        )
    if hasattr(model, "_tokkit_vocab"):
        if model._tokkit_vocab != _mark(original):
            raise ValueError(
                "the model has been moved once, and `original` is not the tokenizer that it was "
                "moved to: give that one, or load the model again"
            )
        return
    try:
        own = Tokenizer.load(model.name_or_path).vocab if model.name_or_path else {}
    except (OSError, ValueError, ImportError):  # It has none that tokkit can read.
        return
    if any(own.get(id, token) != token for id, token in original.vocab.items()):
        raise ValueError(
            f"`original` is not the tokenizer of {model.name_or_path}, where the model comes from. "
            f'{order}. If the tokenizer there is not the model\'s, set model.name_or_path = ""'
        )


def _mark(tokenizer: Tokenizer) -> int:
    """A notebook's cell that is run twice would otherwise move the rows twice."""
    return hash(tuple(tokenizer.vocab.items()))


def _tensors(model: Any) -> dict[str, Any]:
    every = model.named_parameters, model.named_buffers
    return {name: tensor for named in every for name, tensor in named(remove_duplicate=False)}


def _sized_by_vocabulary(
    model: Any, rows: int, torch: Any
) -> tuple[dict[str, int], list[tuple[Any, str]]]:
    """The tokens' axis in each tensor that has one, and each attribute that counts the tokens.

    They are what differs in a model with one more token, which is built without any memory.
    """
    config = deepcopy(model.config)
    for part, key in _size_keys(config, rows):
        setattr(part, key, rows + 1)
    with torch.device("meta"):
        larger = type(model)(config)
    tensors, axes = _tensors(model), {}
    for name, tensor in _tensors(larger).items():
        own = tensors.get(name)
        if rows + 1 in tensor.shape and (own is None or own.shape != tensor.shape):
            axes[name] = axis = tensor.shape.index(rows + 1)
            if (
                own is None
                or own.is_meta
                or own.is_floating_point() != tensor.is_floating_point()
                or own.shape[axis : axis + 1] != (rows,)
            ):
                raise ValueError(
                    f"{name} is quantized, has an adapter or is not in memory: load the model's "
                    "plain weights"
                )
    for layer in model.get_input_embeddings(), model.get_output_embeddings():
        if layer is not None and not any(tensors[name] is layer.weight for name in axes):
            raise ValueError(
                "the model's embeddings and its output layer must both have as many rows as its "
                "config's vocab_size"
            )
    modules = dict(model.named_modules(remove_duplicate=False))
    sizes = [
        (modules[name], key)
        for name, module in larger.named_modules(remove_duplicate=False)
        for key, value in vars(module).items()
        if type(value) is int and value == rows + 1 and getattr(modules.get(name), key, 0) == rows
    ]
    # A part of the model may hold a copy of its config.
    configs = (module.config for module in modules.values() if "config" in vars(module))
    return axes, [*sizes, *(each for config in configs for each in _size_keys(config, rows))]


def _size_keys(config: Any, rows: int) -> list[tuple[Any, str]]:
    items = ((part, *item) for part in _configs(config, rows) for item in vars(part).items())
    return [(part, key) for part, key, value in items if "vocab_size" in key and value == rows]


def _size(needed: int, original: Tokenizer, rows: int) -> int:
    """A table that had spare rows keeps some, since they are there for speed."""
    if rows == original.vocab_size:
        return needed
    if min(original.vocab_size, rows - _MAX_SPARE_ROWS) <= needed <= rows:
        return rows
    return -(-needed // _ROW_MULTIPLE) * _ROW_MULTIPLE


def _listed(value: Any) -> list[int]:
    return [id for id in (value if isinstance(value, list) else [value]) if type(id) is int]


def _moved(table: Any, spelt: list[list[int]], torch: Any) -> Any:
    """A kept row is copied exactly, and a mean is taken in float32."""
    firsts = torch.tensor([ids[0] if ids else 0 for ids in spelt], device=table.device)
    result = table[firsts]
    if not table.is_floating_point():  # DeepSeek-V4 has a table of each token's experts.
        return result
    mean = sum(part.float().sum(0) for part in table.split(_ROWS_AT_ONCE)) / len(table)
    for id, ids in enumerate(spelt):
        if len(ids) != 1:
            result[id] = table[ids].float().mean(0) if ids else mean
    return result


def _configs(config: Any, rows: int) -> Iterator[Any]:
    """A part for images or sound may have a vocabulary of its own, whose ids must stay."""
    waiting = [config]
    while waiting:
        yield (config := waiting.pop())
        parts = (each for each in vars(config).values() if hasattr(each, "to_diff_dict"))
        waiting += (part for part in parts if getattr(part, "vocab_size", rows) == rows)


class _NewIds:
    def __init__(self, new: Tokenizer, original: Tokenizer) -> None:
        self._new, self._original = new, original
        self._ids = {old: id for id, old in shared_tokens(new._model, original._model).items()}
        # A spare token that has been given a use keeps its id.
        added = {t.id for t in new._model.added_tokens} - set(self._ids.values())
        self._ids = {t.id: t.id for t in original._model.added_tokens if t.id in added} | self._ids

    def moves(self, id: int) -> bool:
        return self._ids.get(id, id) != id

    def of(self, id: int, key: str) -> int:
        if id in self._ids:
            return self._ids[id]
        if (name := self._original.id_to_token(id)) is not None:
            if (
                role := self._new.settings.get(key.removesuffix("_id"))
            ) in self._new.special_tokens:
                return self._new.special_tokens[str(role)]
            raise ValueError(
                f"the model's {key} is {name!r}, which the new tokenizer lacks: add it with "
                "with_tokens, or take it out of the config"
            )
        if self._new.id_to_token(id) is not None:
            raise ValueError(
                f"the model's {key} is {id}, which had no token, and is now "
                f"{self._new.id_to_token(id)!r}: give that id a special token before you add others"
            )
        return id

    def in_config(self, config: Any) -> dict[str, Any]:
        """The new value of each key that has ids."""
        changes: dict[str, Any] = {}
        for key, value in vars(config).items():
            if key in _PAIRS and isinstance(value, list):
                at = _PAIRS[key]
                changes[key] = [
                    [self._in(v, key) if n == at else v for n, v in enumerate(p)] for p in value
                ]
            elif key.endswith("suppress_tokens") and value:  # What is gone needs no suppressing.
                changes[key] = [self._ids[id] for id in value if id in self._ids]
            elif _ID_KEY.fullmatch(key) and value is not None:
                changes[key] = self._in(value, key)
        return changes

    def _in(self, value: Any, key: str) -> Any:
        if isinstance(value, list | tuple):
            return [self._in(each, key) for each in value]
        if isinstance(value, dict):
            return {name: self._in(each, key) for name, each in value.items()}
        return self.of(value, key) if type(value) is int else value
