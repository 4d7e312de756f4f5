"""`Resources`: what a job may use, and whom it tells about its progress."""

from dataclasses import dataclass
from functools import cached_property

from tokkit._runtime.errors import check_integer, warn
from tokkit._runtime.memory import Budget
from tokkit._runtime.progress import Meter, ProgressOption
from tokkit._runtime.workers import MAX_WORKERS, Client, Workers, usable_cores


@dataclass(frozen=True)
class Resources:
    """The four options of the same names that public functions take, as the user gave them.

    `tokkit._corpus.scheduling` decides from them how a corpus is divided among workers.
    """

    max_workers: int | None = None
    client: Client | None = None
    max_memory: int | str | None = None
    progress: ProgressOption = None

    def __post_init__(self) -> None:
        if self.max_memory is not None:
            Budget.of(self.max_memory)  # This rejects a bad size before any text is read.

    @cached_property
    def budget(self) -> Budget:
        return Budget.of(self.max_memory)

    def threads(self) -> Workers:
        """Workers that are threads of this process, even if there is a cluster."""
        count = usable_cores() if self.max_workers is None else self.max_workers
        return Workers(min(check_integer("max_workers", count, 1), MAX_WORKERS))

    def workers(self, *, holds_the_gil: bool) -> Workers:
        """The cluster if there is one. Otherwise threads, or processes if the work needs them."""
        threads = self.threads()
        if self.client is None:
            return threads.as_processes() if holds_the_gil else threads
        if not hasattr(self.client, "nthreads"):
            raise TypeError(f"client must be a dask.distributed.Client, not {self.client!r}")
        if not (count := sum(self.client.nthreads().values())):
            warn("the cluster has no workers yet: waiting for some (start them with `dask worker`)")
        return Workers(max(count, 1), processes=True, independent=True, client=self.client)

    def meter(self, phase: str, unit: str, total: int | None, workers: int = 1) -> Meter:
        return Meter(self.progress, phase, unit, total, workers)
