r"""Encodes the text of a rendered chat, and maps its turns onto the tokens.

The text is encoded whole, as any other, so its ids are those of transformers. The special tokens
among them are then compared with those that the template wrote. They differ only if a message holds
one. Such a text is encoded again, one fragment at a time, with the message's tokens as text.

A turn's tokens are found without offsets. It usually ends with a special token, and starts a few
characters after one, such as `assistant\n`. The ids of those characters are known from earlier
turns.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from tokkit._chat.rendering import Renderer, Templates
from tokkit._chat.turns import Chat
from tokkit._encoding.encoding import Encodings
from tokkit._model import Model
from tokkit._model.normalizers import WHITESPACE
from tokkit._pretokenize.fragments import Start
from tokkit._pretokenize.unicode import to_utf8
from tokkit._runtime.allocation import collector_paused
from tokkit._runtime.arrays import Flags, Ids, Indices
from tokkit._runtime.resources import Resources

Batch = tuple[Ids, Flags, Indices]

_SHORT = 64  # characters; the ids of such a start of a fragment are kept
_FAR = 2048  # characters; from further away, tokens are counted only once
_CHARACTERS_AT_ONCE = 1 << 22


class ChatEncoder:
    """Threads may share it."""

    def __init__(self, model: Model, encodings: Encodings) -> None:
        self._encodings, self._templates = encodings, Templates(model)
        added = [token for token in model.added_tokens if token.reachable]
        self._model, self._added = model, {token.id: token.text for token in added}
        self._special = {token.text: token for token in added if token.special}
        self._ids = {text: token.id for text, token in self._special.items()}
        self._is_special = np.zeros(model.vocab_size, np.bool_)
        self._is_special[list(self._ids.values())] = True
        self._short_ids = lru_cache(1024)(self._raw_ids)

    def renderer(self, variables: dict[str, Any], now: datetime | None = None) -> Renderer:
        return Renderer(self._templates, variables, now)

    def encode(self, chat: Chat) -> tuple[list[int], list[bool]]:
        listed = self._encodings.get("match").encode(chat.text)
        ids = np.array(listed, np.int32)
        checked, mask, _ = self._masked([chat], ids, np.array([0, len(ids)]))
        return listed if checked is ids else checked.tolist(), mask.tolist()

    def encode_many(
        self, chats: Iterable[Chat], resources: Resources, in_memory: bool = False
    ) -> Batch:
        """`in_memory` says that taking the next chat never waits."""
        from tokkit._encoding.batches import encode_batch

        batches = [(np.zeros(0, np.int32), np.zeros(0, np.bool_), np.zeros(1, np.int64))]
        remaining = iter(chats)
        while True:
            with collector_paused() if in_memory else nullcontext():
                if not (some := _next_group(remaining)):
                    break
            texts = [chat.text for chat in some]
            encoded = encode_batch(self._encodings.get("match"), texts, resources)
            batches.append(self._masked(some, *encoded))
        if len(batches) == 2:
            return batches[1]
        ids, masks, offsets = zip(*batches, strict=True)
        lengths = np.concatenate([[0], *map(np.diff, offsets)])
        return np.concatenate(ids), np.concatenate(masks), lengths.cumsum()

    def _masked(self, chats: list[Chat], ids: Ids, offsets: Indices) -> Batch:
        positions = np.flatnonzero(self._is_special.take(ids))
        found, firsts = ids[positions].tolist(), positions.searchsorted(offsets).tolist()
        all_positions, starts, id_of = positions.tolist(), offsets.tolist(), self._ids.__getitem__
        raw, runs = ids.tobytes(), list[int]()
        again: dict[int, tuple[Ids, Flags]] = {}
        for n, chat in enumerate(chats):
            own = slice(firsts[n], firsts[n + 1])
            if found[own] == list(map(id_of, chat.tokens)):
                runs += self._runs(chat, raw, [starts[n] - 1, *all_positions[own]])
            else:
                again[n] = self._by_fragments(chat)
        mask = _mask_of(runs, len(ids))
        if not again:
            return ids, mask, offsets
        each = [again.get(n) or (ids[a:b], mask[a:b]) for n, (a, b) in enumerate(pairwise(starts))]
        all_ids, masks = zip(*each, strict=True)
        return np.concatenate(all_ids), np.concatenate(masks), np.cumsum([0, *map(len, masks)])

    def _by_fragments(self, chat: Chat) -> tuple[Ids, Flags]:
        ids: list[int] = []
        positions = [-1]
        for n, (before, after) in enumerate(pairwise([None, *chat.tokens, None])):
            text = chat.text[chat.edges[2 * n] : chat.edges[2 * n + 1]]
            is_stripped = after and self._special[after].lstrip
            ids += self._fragment_ids(before, text.rstrip(WHITESPACE) if is_stripped else text)
            if after:
                positions.append(len(ids))
                ids.append(self._ids[after])
        array = np.array(ids, np.int32)
        return array, _mask_of(self._runs(chat, array.tobytes(), positions), len(ids))

    def _fragment_ids(self, token: str | None, text: str) -> list[int]:
        """The ids of a text after this special token, or at the start. None of them is special."""
        as_text = self._encodings.get("text")
        if token is None:
            return as_text.encode(text)
        first, *ids = self._encodings.get("match").encode(token + text)
        if first == self._ids[token] and not self._is_special[ids].any():
            return ids
        text = text.lstrip(WHITESPACE) if self._special[token].rstrip else text
        return as_text.encode_from(Start.AFTER_TOKEN, to_utf8(text))

    def _raw_ids(self, token: str | None, text: str) -> bytes:
        return np.array(self._fragment_ids(token, text), np.int32).tobytes()

    def _runs(self, chat: Chat, raw: bytes, positions: list[int]) -> list[int]:
        """The first id of each turn and the one after its last, in turn.

        `raw` has the bytes of the ids, and fragment n starts after the id at `positions[n]`. A
        token that lies on both sides of a turn's edge counts as part of the turn.
        """
        text, tokens, edges, turns, _ = chat
        runs: list[int] = []
        counted, last = (-1, 0, 0), len(edges) - 1  # a fragment, a cut in it, and the id there
        for turn in turns:
            for position in turn[1:]:
                n = (bisect_right(edges, position, 0, last) - 1) // 2  # the fragment
                start, at = edges[2 * n], positions[n] + 1
                if position > start:
                    token = tokens[n - 1] if n else None
                    if position - start <= _SHORT:
                        head = self._short_ids(token, text[start:position])
                    else:
                        first, start, at = (
                            (Start.AT_CUT, *counted[1:]) if counted[0] == n else (None, start, at)
                        )
                        if position - start > _FAR and (cut := self._cut_before(text, position)):
                            at += len(self._ids_from(first, token, text[start:cut])) // 4
                            counted, start, first = (n, cut, at), cut, Start.AT_CUT
                        head = self._ids_from(first, token, text[start:position])
                    if raw.startswith(head, 4 * at):
                        at += len(head) // 4
                    else:
                        at = self._id_inside(
                            np.frombuffer(raw, np.int32), at, head, len(runs) % 2 == 1
                        )
                runs.append(at)
        return runs

    def _id_inside(self, ids: Ids, at: int, head: bytes, is_end: bool) -> int:
        """The text from `ids[at]` on starts with that of `head`, but is divided in another way."""
        alone = np.frombuffer(head, np.int32)
        together = ids[at : at + len(alone)]
        same = int(np.append(alone[: len(together)] != together, True).argmax())
        left, at = sum(map(self._length, alone[same:].tolist())), at + same
        while left > 0 and at < len(ids) and not self._is_special[ids[at]]:
            left -= self._length(int(ids[at]))
            at += 1
        return at - (left < 0 and not is_end)

    def _length(self, id: int) -> int:
        return len(self._model.vocab.get(id) or self._added.get(id, "").encode())

    def _ids_from(self, start: Start | None, token: str | None, text: str) -> bytes:
        if start is None:
            return self._raw_ids(token, text)
        ids = self._encodings.get("text").encode_from(start, to_utf8(text))
        return np.array(ids, np.int32).tobytes()

    def _cut_before(self, text: str, position: int) -> int | None:
        """A place shortly before, where dividing the text changes no id."""
        cutter, start = self._encodings.get("text").splitter.cutter, position - _FAR // 2
        data = text[start:position].encode(errors="surrogatepass")
        if data != to_utf8(text[start:position]):
            return None
        cut = cutter.find(data, cutter.margin + 4, len(data) - cutter.margin)
        return cut and start + len(data[:cut].decode())


def _next_group(chats: Iterator[Chat]) -> list[Chat]:
    group, size = [], 0
    for chat in chats:
        group.append(chat)
        if (size := size + len(chat.text)) >= _CHARACTERS_AT_ONCE:
            break
    return group


def _mask_of(runs: list[int], size: int) -> Flags:
    """Two turns may share a token, so that one starts before the other has ended."""
    edges = np.maximum.accumulate([0, *runs, size])
    return (np.arange(len(runs) + 1) % 2).astype(np.bool_).repeat(edges[1:] - edges[:-1])
