"""Puts the begin token before the documents of a unit, and settles a document that leaves it.

A very long document may go on in the next unit. Each unit chooses its validation documents alone,
so the two parts could land in different splits. With validation, each part is therefore a document.
"""

from collections.abc import Iterator

import numpy as np

from tokkit.data._manifest import Job
from tokkit.data._shard_writer import Assigned


class DocumentEdges:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._at_start: bool | None = None  # whether the next id is the first of a document
        self._parts_stand_alone = False

    def marked(self, encoded: Assigned, starts_document: bool) -> Assigned:
        """`starts_document` counts only for the unit's first ids."""
        (ids, ends, held_out), job = encoded, self._job
        self._parts_stand_alone = bool(job.version > 1 and job.validation and held_out is None)
        starts = np.append(0, ends)  # of the documents that end here, and of the open one
        is_new = np.ones(len(starts), np.bool_)
        at_first = starts_document or self._parts_stand_alone
        is_new[0] = at_first if self._at_start is None else self._at_start
        # The open document gets its begin token only once it has an id, or has ended.
        self._at_start = bool(is_new[-1] and starts[-1] == len(ids))
        is_new[-1] &= not self._at_start
        if job.begin_token_id is None:
            return encoded
        ids = np.insert(ids, starts[is_new], job.begin_token_id)
        return ids, ends + is_new[:-1].cumsum(), held_out

    def rest(self) -> Iterator[Assigned]:
        """What follows the unit's last ids."""
        if self._parts_stand_alone and not self._at_start:
            end = self._job.end_token_id
            ids = np.array([] if end is None else [end], self._job.dtype)
            yield ids, np.array([len(ids)]), None
