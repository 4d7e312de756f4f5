"""The kernel that reads plain rank files, against the Python that reads any."""

import base64
import random

import pytest

from tokkit._formats.tiktoken import _read_any_lines
from tokkit._kernels.rank_files.rank_lines import read_plain_lines

pytestmark = pytest.mark.sanitized

DAMAGE = [b"", b"=", b"A", b" ", b"\t", b"\r", b"\n", b"\0", b"-", b"0", b"9" * 20, b"\xff"]


@pytest.mark.parametrize("seed", range(20))
def test_a_plain_file_is_read_and_a_damaged_one_is_never_misread(seed):
    rng = random.Random(seed)
    ranks = sorted(rng.sample(range(rng.choice([9, 10**9])), 6))
    vocab = {rank: rng.randbytes(rng.randint(1, 9)) for rank in ranks}
    line_end = rng.choice([b"\n", b"\r\n"])
    data = line_end.join(b"%s %d" % (base64.b64encode(vocab[rank]), rank) for rank in ranks)
    assert read_plain_lines(data) == read_plain_lines(data + line_end) == vocab
    for _ in range(500):
        at = rng.randrange(len(data) + 1)
        damaged = data[:at] + rng.choice(DAMAGE) + data[at + rng.choice([0, 1, 2, 999]) :]
        if (read := read_plain_lines(damaged)) is not None:
            assert list(read.items()) == list(_read_any_lines(damaged).items())
