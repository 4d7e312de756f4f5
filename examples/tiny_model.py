"""From raw text to a tiny language model, on any number of CPU processes.

    torchrun --standalone --nproc-per-node 2 examples/tiny_model.py TEXT FOLDER
    python examples/tiny_model.py TEXT FOLDER

TEXT is a file, a folder or a glob. The run saves itself in FOLDER. If it is killed, start it again
with any number of processes, and it goes on with the rows that it has not had.
"""

import argparse
import math
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.functional import cross_entropy

import tokkit
from tokkit.data import ShardLoader, Shards, write_shards

VOCAB_SIZE, WIDTH, SEQ_LEN, ROWS_PER_STEP = 1024, 64, 64, 16


class Model(nn.Module):
    """One transformer layer, in which a token sees only the earlier ones of its own document."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.places = nn.Embedding(VOCAB_SIZE, WIDTH), nn.Embedding(SEQ_LEN, WIDTH)
        self.layer = nn.TransformerEncoderLayer(WIDTH, 1, 4 * WIDTH, 0.0, batch_first=True)
        self.head = nn.Linear(WIDTH, VOCAB_SIZE)

    def forward(self, x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        back = torch.arange(SEQ_LEN)[:, None] - torch.arange(SEQ_LEN)
        hidden = (back < 0) | (back > positions[:, :, None])
        return self.head(self.layer(self.tokens(x) + self.places(positions), hidden))


def bits_per_byte(model: Model, shards: Path, **ranks: int) -> float:
    """Over all the validation text, each token exactly once."""
    token_bytes, totals = torch.tensor(Shards(shards).token_bytes), torch.zeros(2).double()
    options = {"packing": "best_fit", "boundaries": True, "shuffle": False, "drop_last": False}
    with torch.no_grad():
        for x, y, positions, _ in ShardLoader(
            shards, 32, SEQ_LEN, split="val", **options, **ranks
        ).to_torch():
            sizes = torch.where(y >= 0, token_bytes[y.clamp(min=0)], 0)
            losses = cross_entropy(model(x, positions).transpose(1, 2), y, reduction="none")
            totals += torch.stack([losses[sizes > 0].sum(), sizes.sum()])
    if dist.is_initialized():
        dist.all_reduce(totals)
    return float(totals[0] / totals[1]) / math.log(2)


def main(text: str, folder: Path, steps: int) -> None:
    ranks = {
        key: int(os.environ.get(key.upper(), n)) for key, n in [("rank", 0), ("world_size", 1)]
    }
    is_first, shards, saved = ranks["rank"] == 0, folder / "shards", folder / "checkpoint.pt"
    if is_first and not (shards / "manifest.json").exists():
        tok = tokkit.bpe.train(text, VOCAB_SIZE, special_tokens=["<s>", "<|endoftext|>"])
        tok.save(folder / "tokenizer.json")
        write_shards(text, tok, shards, begin_token="<s>", validation=0.1)
    torch.manual_seed(0)
    model = trained = Model()
    if ranks["world_size"] > 1:
        dist.init_process_group("gloo")  # The other ranks wait here for the first one's shards.
        trained = nn.parallel.DistributedDataParallel(model)

    rows = ROWS_PER_STEP // ranks["world_size"]
    loader = ShardLoader(shards, rows, SEQ_LEN, packing="best_fit", boundaries=True, **ranks)
    parts = {
        "model": model,
        "optimizer": torch.optim.AdamW(model.parameters(), 3e-3),
        "loader": loader,
    }
    checkpoint = torch.load(saved, weights_only=True) if saved.exists() else {"step": 0}
    for name in parts.keys() & checkpoint.keys():
        parts[name].load_state_dict(checkpoint[name])

    step, batches = checkpoint["step"], loader.to_torch(num_workers=1)
    report = f"step {step}: {bits_per_byte(model, shards, **ranks):.3f} bits per byte"
    if is_first:
        print(report, flush=True)
    while step < steps:
        for x, y, positions, _ in batches:
            cross_entropy(trained(x, positions).transpose(1, 2), y).backward()
            parts["optimizer"].step()
            parts["optimizer"].zero_grad()
            if (step := step + 1) % 20 == 0 and is_first:
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save(states | {"step": step}, folder / "checkpoint.partial")
                os.replace(folder / "checkpoint.partial", saved)
            if step == steps:
                break
    report = f"step {step}: {bits_per_byte(model, shards, **ranks):.3f} bits per byte"
    if is_first:
        print(report)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("text")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=400)
    main(**vars(parser.parse_args()))
