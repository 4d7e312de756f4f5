"""`move_model`: gives a model of transformers the rows and the ids of a new vocabulary."""

import re
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from tokkit._edit.map_ids import map_ids, shared_tokens
from tokkit._runtime.atomic_files import StrPath
from tokkit._tokenizer import Tokenizer, as_tokenizer

_ROW_MULTIPLE = 64  # for a table that had spare rows, which are there for speed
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
    if not hasattr(model, "resize_token_embeddings"):
        raise TypeError(f"model must be a model of transformers, not {type(model).__name__}")
    new, original, torch = as_tokenizer(new), as_tokenizer(original), import_module("torch")
    tables, rows = _tables(model), len(model.get_input_embeddings().weight)
    if original.vocab_size > rows or getattr(model, "_tokkit_vocab", None) not in (
        None,
        _mark(original),
    ):
        raise ValueError(
            f"the model has rows for {rows:,} tokens, and `original`, with "
            f"{original.vocab_size:,}, "
            "is not its tokenizer. The order is move_model(model, new, original), once"
        )
    ids = _NewIds(new, original, rows)
    changes = [(config, ids.in_config(config)) for config in _configs(model, rows)]
    padded = [m for m in model.modules() if getattr(m, "padding_idx", None) is not None]
    for module in padded:  # RoBERTa counts its positions from the id of its padding token.
        is_table = any(getattr(module, "weight", None) is table for table in tables.values())
        if (
            isinstance(module, torch.nn.Embedding)
            and not is_table
            and ids.moves(module.padding_idx)
        ):
            raise ValueError(
                "this model's positions depend on its padding token's id: keep that id"
            )

    sources, size = map_ids(new, original), _size(new, original, rows, ids.tokenless)
    # A spare row stays as it is, and any other id without a source starts at the mean of all.
    spelt = [
        sources.get(id) or [id] * (id < rows and original.id_to_token(id) is None)
        for id in range(size)
    ]
    with torch.no_grad():
        moved = {id(t): _moved(t, rows, spelt, torch) for t in tables.values()}
        by_name = {name: moved[id(table)] for name, table in tables.items()}
        for module in padded:
            module.padding_idx = (
                ids.of(module.padding_idx, "padding_idx")
                if ids.moves(module.padding_idx)
                else module.padding_idx
            )
        if size != rows:
            model.resize_token_embeddings(size, mean_resizing=False)
        tensors = _tensors(model)
        for name, values in by_name.items():
            tensors[name].data = values
    for config, values in changes:
        for key, value in values.items():
            setattr(config, key, value)
        for key in "vocab_size", "vocab_size_per_layer_input":
            if vars(config).get(key) == rows:
                setattr(config, key, size)
    model._tokkit_vocab = _mark(new)


def _mark(tokenizer: Tokenizer) -> int:
    """A notebook's cell that is run twice would otherwise move the rows twice."""
    return hash(tuple(tokenizer.vocab.items()))


def _tensors(model: Any) -> dict[str, Any]:
    every = (
        model.named_parameters(remove_duplicate=False),
        model.named_buffers(remove_duplicate=False),
    )
    return {name: tensor for named in every for name, tensor in named}


def _tables(model: Any) -> dict[str, Any]:
    """The tensors that have a row for each token, by all their names."""
    embeddings, head = model.get_input_embeddings(), model.get_output_embeddings()
    rows, tensors = len(embeddings.weight), _tensors(model)
    known = [embeddings.weight, getattr(head, "weight", None), getattr(head, "bias", None)]
    tables = {
        name: tensor
        for name, tensor in tensors.items()
        if any(tensor is each for each in known)
        # These are a second stack's embeddings, and the biases that BERT and BART keep apart.
        or (
            re.search(r"embed_tokens\w*\.weight$|(head|predictions)\.bias$", name)
            and len(tensor) == rows
        )
        or name.endswith("final_logits_bias")
    }
    for name, table in tables.items():
        if not table.is_floating_point() or table.is_meta:
            raise ValueError(
                f"{name} is quantized or not in memory: load the model's plain weights"
            )
        if rows not in table.shape or "lora" in name:
            raise ValueError(
                f"{name} doesn't have the embeddings' {rows:,} rows, so it can't be moved"
            )
    return tables


def _size(new: Tokenizer, original: Tokenizer, rows: int, tokenless: set[int]) -> int:
    needed = max([new.vocab_size, *(id + 1 for id in tokenless)])
    if needed <= rows and (
        new.vocab_size >= original.vocab_size or rows - needed < _MAX_SPARE_ROWS
    ):
        return rows if rows > original.vocab_size else needed
    return needed if rows == original.vocab_size else -(-needed // _ROW_MULTIPLE) * _ROW_MULTIPLE


def _moved(table: Any, rows: int, spelt: list[list[int]], torch: Any) -> Any:
    """A kept row is copied exactly, and a mean is taken in float32."""
    if len(table) != rows:  # BART's bias is one row, with a column for each token.
        return _moved(table[0], rows, spelt, torch)[None]
    firsts = torch.tensor([ids[0] if ids else 0 for ids in spelt], device=table.device)
    result = table[firsts]
    mean = sum(part.float().sum(0) for part in table.split(_ROWS_AT_ONCE)) / rows
    for id, ids in enumerate(spelt):
        if len(ids) != 1:
            result[id] = table[ids].float().mean(0) if ids else mean
    return result


def _configs(model: Any, rows: int) -> Iterator[Any]:
    """A part for images or sound may have a vocabulary of its own, whose ids must stay."""
    waiting = [model.config]
    while waiting:
        yield (config := waiting.pop())
        parts = (each for each in vars(config).values() if hasattr(each, "to_diff_dict"))
        waiting += (part for part in parts if getattr(part, "vocab_size", rows) == rows)
    if getattr(model, "generation_config", None) is not None:
        yield model.generation_config


class _NewIds:
    def __init__(self, new: Tokenizer, original: Tokenizer, rows: int) -> None:
        self._new, self._original, self._rows = new, original, rows
        self._ids = {old: id for id, old in shared_tokens(new._model, original._model).items()}
        # A spare token that has been given a use keeps its id.
        added = {t.id for t in new._model.added_tokens} - set(self._ids.values())
        self._ids = {t.id: t.id for t in original._model.added_tokens if t.id in added} | self._ids
        self.tokenless: set[int] = set()  # the spare rows that a config names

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
        self.tokenless |= {id} if 0 <= id < self._rows else set()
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
