"""The loader under PyTorch's own, and the example that trains a model."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from samples import BYTES, END, python_sources

from tokkit import Tokenizer
from tokkit.data import ShardLoader, write_shards

torch = pytest.importorskip("torch")
EXAMPLE = Path(__file__).parents[2] / "examples/tiny_model.py"


@pytest.fixture
def folder(tmp_path):
    write_shards(iter(python_sources(2)[0].split("\n\n")), Tokenizer(BYTES, [], [END]), tmp_path)
    return tmp_path


def lists(batches):
    return [[array.tolist() for array in batch] for batch in batches]


def test_a_loader_is_a_dataset(folder):
    loader = ShardLoader(folder, 4, 70)
    batches = torch.utils.data.DataLoader(loader, batch_size=None, num_workers=2)
    for epoch in range(2):
        loader.set_epoch(epoch)
        served = list(batches)
        assert served[0][0].dtype == torch.int64
        assert lists(served) == lists(loader)


@pytest.mark.parametrize(
    "workers",
    [
        {},
        {"num_workers": 2, "persistent_workers": True},
        {"num_workers": 1, "multiprocessing_context": "spawn", "persistent_workers": True},
    ],
)
def test_the_position_follows_the_loop_and_not_the_workers(folder, workers):
    options = {"packing": "best_fit", "boundaries": True, "drop_last": False}
    plain, loader = (ShardLoader({folder: 1}, 4, 70, **options) for _ in range(2))
    batches = loader.to_torch(**workers)
    for _, batch, expected in zip(range(3), batches, plain, strict=False):
        assert (lists([batch]), loader.state_dict()) == (lists([expected]), plain.state_dict())
    state, rest, later = loader.state_dict(), lists(plain), lists(plain)
    assert (lists(batches), lists(batches)) == (rest, later)
    loader.load_state_dict(state)
    assert lists(batches) == rest and len(batches) == len(later)
    with pytest.raises(TypeError, match="shuffle="):
        loader.to_torch(shuffle=True)


def test_the_example_is_killed_on_two_ranks_and_resumes_on_one(tmp_path):
    (tmp_path / "text.txt").write_text(END.join(python_sources(40)), "utf-8")
    command = [sys.executable, EXAMPLE, tmp_path / "text.txt", tmp_path / "run", "--steps"]
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(unused.getsockname()[1])}
    shared = os.environ | address | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen(
            [*command, "1000000"],
            env=shared | {"RANK": rank, "WORLD_SIZE": "2"},
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        for rank in "01"
    ]
    try:
        deadline = time.monotonic() + 200
        while not (tmp_path / "run/checkpoint.pt").exists():
            assert time.monotonic() < deadline and all(rank.poll() is None for rank in ranks)
            time.sleep(0.05)
    finally:
        for rank in ranks:
            if rank.poll() is None:
                os.killpg(rank.pid, signal.SIGKILL)
    first, _ = (rank.communicate()[0] for rank in ranks)
    saved = torch.load(tmp_path / "run/checkpoint.pt", weights_only=True)
    assert (saved["loader"]["world_size"], saved["loader"]["batch"]) == (2, saved["step"])

    second = subprocess.run([*command, "300"], capture_output=True, text=True)
    assert second.returncode == 0, second.stderr
    steps, bits = zip(*re.findall(r"step (\d+): ([\d.]+)", first + second.stdout), strict=True)
    assert list(map(int, steps)) == [0, saved["step"], 300]
    assert float(bits[0]) > float(bits[1]) > float(bits[2]) and float(bits[2]) < 0.8 * float(
        bits[0]
    )
    resumed = torch.load(tmp_path / "run/checkpoint.pt", weights_only=True)["loader"]
    assert (resumed["world_size"], resumed["batch"]) == (1, 300)
