"""`ModelInputs`: the dict that calling a tokenizer returns."""

from typing import Any

from tokkit._encoding.calling.rows import Row, Rows
from tokkit._encoding.calling.texts import EncodedTexts


class ModelInputs(dict[str, Any]):
    """The result of calling a tokenizer: a dict with `input_ids` and a model's other inputs.

    Its keys are also attributes. A copy or a pickle of it is a plain dict.

    Example:
        >>> inputs = tokkit.bpe.train(iter(["low lower lowest"]), 258)("slow")
        >>> inputs["input_ids"], inputs.attention_mask
        ([115, 257], [1, 1])
    """

    def __init__(self, columns: dict[str, Any], rows: Rows, texts: EncodedTexts) -> None:
        super().__init__(columns)
        self._rows = rows
        self._texts = texts

    def word_ids(self, batch_index: int = 0) -> list[int | None]:
        """For each token of a row, the number of the word that it came from.

        The template's tokens and padding have None. Each text of a pair counts from 0.

        Args:
            batch_index: the number of the row.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok(["low", "slow low"]).word_ids(1)
            [0, 0, 1, 1]
        """
        return self._rows.fill(
            self._row(batch_index),
            self._texts.words,
            lambda _: None,
            None,
        )

    def sequence_ids(self, batch_index: int = 0) -> list[int | None]:
        """For each token of a row, 0 if it came from the first text and 1 if from the second.

        The template's tokens and padding have None.

        Args:
            batch_index: the number of the row.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok("low", "slow").sequence_ids()
            [0, 1, 1]
        """
        return self._rows.fill(
            self._row(batch_index),
            lambda _, window, slot: [slot.text] * (window.stop - window.start),
            lambda _: None,
            None,
        )

    def _row(self, index: int) -> Row:
        if not -len(rows := self._rows.rows) <= index < len(rows):
            raise IndexError(f"there is no row {index}: the result has {len(rows)}")
        return rows[index]

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the result has no {name}: its keys are {', '.join(self)}")
        return self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
