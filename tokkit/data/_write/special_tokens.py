"""Decides which special tokens go around a document, and watches for those inside one."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokkit._model import BPE, Model
from tokkit._pretokenize.blocks import DOCUMENT_END, Block
from tokkit._pretokenize.literals import Literals
from tokkit._runtime.arrays import Indices, as_array
from tokkit._runtime.errors import DataError
from tokkit._tokenizer import Tokenizer

END_OF_TEXT = "<|endoftext|>"
# A stray special token is text. This many in a regular pattern may be meant as ids.
MANY_TOKENS = 16

search_for = functools.lru_cache(maxsize=1)(Literals)


def end_token_id(tokenizer: Tokenizer, token: str | None) -> int | None:
    if token == "auto":
        eos = tokenizer.settings.get("eos_token")
        token = END_OF_TEXT if END_OF_TEXT in tokenizer.special_tokens or not eos else str(eos)
    return _special_id(tokenizer, token, "end")


def begin_token_id(tokenizer: Tokenizer, token: str | None) -> int | None:
    if token != "auto":
        return _special_id(tokenizer, token, "begin")
    if _has_no_place_for_a_template(tokenizer._model):
        return tokenizer.special_tokens.get(str(tokenizer.settings.get("bos_token")))
    if len(before := tokenizer._model.template.processor.before) > 1:
        raise ValueError(
            f"the tokenizer's template puts {len(before)} tokens before a text, and a document can "
            "have one: name it with begin_token= or --begin-token, or say None (none)"
        )
    return next(iter(before), None)


def _has_no_place_for_a_template(model: Model) -> bool:
    """A bare `.model` or rank file can't say that its BOS is used, but the models all use it."""
    algorithm, template = model.algorithm, model.template
    is_bare = isinstance(algorithm, BPE) and algorithm.from_ranks
    is_bare |= model.alphabet.space != " "
    return is_bare and not template.post_processor and "add_bos_token" not in template.settings


def _special_id(tokenizer: Tokenizer, token: str | None, role: str) -> int | None:
    # Only a special token will do. Any other added token would also match inside a record.
    known = tokenizer.special_tokens
    if token is not None and token not in known:
        raise ValueError(
            f"the {role} token {token!r} is not among the tokenizer's special tokens "
            f"{list(known)[:8]}: name one of them with {role}_token= or --{role}-token, or write "
            f"no {role} token with {role}_token=None or --{role}-token none. To train a tokenizer "
            "that has one, give special_tokens (--special)"
        )
    return None if token is None else known[token]


def may_be_ids(subject: str, example: str, more_advice: str = "") -> DataError:
    return DataError(
        f"{subject}, such as {example!r}. If they are meant as ids, as in a rendered chat, set "
        f'special="match" (--on-special match). If they are ordinary text, set it to "text"'
        f"{more_advice}"
    )


class SpecialMatches(NamedTuple):
    """The special tokens in a block."""

    starts: Indices
    ends: Indices
    first: str  # the text of the first one

    @classmethod
    def of(cls, block: Block, tokenizer: Tokenizer) -> "SpecialMatches | None":
        search = search_for(tuple(tokenizer.special_tokens))
        if not search.texts:
            return None
        starts, ends, which = search.find(block.data)
        return cls(starts, ends, search.texts[which[0]]) if len(starts) else None

    def error(self, block: Block) -> DataError:
        document = block.data.rfind(DOCUMENT_END, 0, self.starts[0]) + 1
        context = block.data[max(document, self.starts[0] - 60) : self.ends[0]]
        return DataError(
            f"a document holds the special token {self.first!r}, in "
            f'{context.decode(errors="ignore")!r}: set special= (--on-special) to "match" for its '
            'id, or to "text" to encode it as text'
        )

    def at_edges(self, block: Block) -> NDArray[np.bool_]:
        """Whether each record that ends in the block starts or ends with a special token."""
        array = as_array(block.data)
        ends = np.flatnonzero(array == DOCUMENT_END)
        starts, lasts = np.append(0, ends + 1)[:-1], ends - (array[ends - 1] == ord("\n"))
        return np.isin(starts, self.starts) | np.isin(lasts, self.ends)


class ChatDetector:
    """Stops a job whose records look like rendered chats, once `MANY_TOKENS` in a row do."""

    def __init__(self) -> None:
        self._in_a_row, self._all, self._example = 0, True, ""

    def add(self, at_edges: NDArray[np.bool_], example: str) -> None:
        plain = np.flatnonzero(~at_edges)
        runs = np.diff(plain, prepend=-1 - self._in_a_row, append=len(at_edges)) - 1
        self._in_a_row, self._example = int(runs[-1]), example or self._example
        self._all &= not len(plain)
        if runs.max() >= MANY_TOKENS:
            raise self._error()

    def check_all(self, least: int) -> None:
        """Stop a shorter unit too, if it has at least `least` records and all look like chats."""
        if self._all and self._in_a_row >= least:
            raise self._error()

    def _error(self) -> DataError:
        advice = ". For ids, start again in an empty folder"
        return may_be_ids("the records start or end with special tokens", self._example, advice)
