"""Whether threads or processes should read a corpus."""

from dataclasses import replace

from tokkit._corpus.corpus import Corpus, parts, stored_size
from tokkit._corpus.files import File, is_url
from tokkit._corpus.ranges import FileRange
from tokkit._pretokenize.cuts import Cutter
from tokkit._runtime.workers import Workers

# Splitting holds the GIL for some of its time, so threads gain little past this many.
MOST_THREADS = 6
# And those threads get through about so much while processes would still be starting.
LEAST_BYTES = 10**9


def sized_for(corpus: Corpus, workers: Workers, least_bytes: int = 0) -> Workers:
    """Threads become independent processes if they are many, and the job is large."""
    total = stored_size(corpus) or 0
    is_large = workers.count > MOST_THREADS and total >= max(least_bytes, LEAST_BYTES)
    if workers.processes or not (is_large and _can_be_shared(corpus, total // workers.count)):
        return workers
    workers = Workers.of(workers.count, processes=True)
    return replace(workers, independent=workers.processes)


def _can_be_shared(corpus: Corpus, share: int) -> bool:
    """Whether each process could read its own share."""
    # A `clean` function or a file system's settings might not reach another process.
    return all(
        isinstance(source, File) and not is_url(source.location) and options.clean is None
        for source, options in corpus._sources
    ) and all(
        part.size <= share or (isinstance(part, FileRange) and part.is_seekable)
        for part in parts(corpus, Cutter())
    )
