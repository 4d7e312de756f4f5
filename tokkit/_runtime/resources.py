"""`Resources`: what a job may use, and whom it tells about its progress."""

from dataclasses import dataclass

from tokkit._runtime.errors import check_integer
from tokkit._runtime.forks import cached_property
from tokkit._runtime.machine import usable_cores
from tokkit._runtime.memory import Budget
from tokkit._runtime.progress import Meter, ProgressOption
from tokkit._runtime.workers import MAX_WORKERS, Client, Workers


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

    def meter(self, phase: str, unit: str, total: int | None, workers: int = 1) -> Meter:
        return Meter(self.progress, phase, unit, total, workers)
