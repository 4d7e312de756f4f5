"""What each way of designing or adapting a vocabulary saves on held-out text."""

from argparse import Namespace
from pathlib import Path

from bench import adapting, parity
from bench.table import print_table
from bench.texts import END, documents, title
from bench.trials import Figures, Trial, timed


def hold_out(path: str, folder: str) -> Figures:
    """Every tenth document."""
    with open(f"{folder}/train.txt", "wb") as train, open(f"{folder}/test.txt", "wb") as test:
        for index, text in enumerate(documents(path)):
            (train if index % 10 else test).write((text + END).encode())
    return {}


def trained(folder: str, size: int, superword_from: int | None) -> Figures:
    import tokkit

    train, path = tokkit.bpe.train, f"{folder}/train.txt"
    seconds, tokenizer = timed(
        lambda: train(path, size, special_tokens=[END], superword_from=superword_from)
    )
    tokenizer.save(f"{folder}/tokenizer.json")
    ids, _ = tokenizer.encode_batch(documents(f"{folder}/test.txt"))
    return {"seconds": seconds, "tokens": len(ids)}


def shortest(folder: str, size: int) -> Figures:
    import tokkit

    train = tokkit.unigram.train_shortest
    seconds, tokenizer = timed(lambda: train(f"{folder}/train.txt", size, [END]))
    tokenizer.save(f"{folder}/tokenizer.json")
    ids, _ = tokenizer.encode_batch(documents(f"{folder}/test.txt"))
    return {"seconds": seconds, "tokens": len(ids)}


def extended(folder: str, name: str, new_tokens: int) -> Figures:
    import tokkit

    original = tokkit.Tokenizer.load(name)
    seconds, larger = timed(lambda: tokkit.bpe.extend(original, f"{folder}/train.txt", new_tokens))
    larger.save(f"{folder}/tokenizer.json")
    test = list(documents(f"{folder}/test.txt"))
    before, after = (len(tokenizer.encode_batch(test)[0]) for tokenizer in (original, larger))
    return {"seconds": seconds, "saved": 1 - after / before}


def agrees(folder: str) -> Figures:
    """Whether tokenizers gives the last tokenizer's ids on the first 2 MB that were held out."""
    import tokenizers

    import tokkit

    file, test = f"{folder}/tokenizer.json", list(documents(f"{folder}/test.txt", 2))
    theirs = tokenizers.Tokenizer.from_file(file).encode_batch_fast(test, add_special_tokens=False)
    return {
        "same": [each.ids for each in theirs] == [*map(tokkit.Tokenizer.load(file).encode, test)]
    }


def saving(args: Namespace, folder: Path) -> None:
    size, rows = args.vocab_size, []
    for path in args.corpora:
        Trial(hold_out, path, folder).run()
        plain = Trial(trained, folder, size, None).run()
        loose = Trial(trained, folder, size, size * 4 // 5).run()
        same = Trial(agrees, folder).run()["same"]
        fewest = Trial(shortest, folder, size).run()
        same &= Trial(agrees, folder).run()["same"]
        larger = Trial(extended, folder, args.tokenizer, 5000).run()
        if not (same and Trial(agrees, folder).run()["same"]):
            raise ValueError(f"tokenizers gives other ids on {path.name}")
        rows.append(
            [
                title(path),
                f"{1 - loose['tokens'] / plain['tokens']:.1%}",
                f"{loose['seconds']:.1f} s, {loose['peak_mb']:,.0f} MB",
                f"{1 - fewest['tokens'] / plain['tokens']:.1%}",
                f"{fewest['seconds']:.1f} s ({fewest['seconds'] / plain['seconds']:.0f}× BPE), "
                f"{fewest['peak_mb']:,.0f} MB",
                f"{larger['saved']:.1%}",
                f"{larger['seconds']:.1f} s",
            ]
        )
    caption = (
        f"Fewer tokens on a held-out tenth: superwords from {size * 4 // 5:,} and train_shortest "
        f"against plain BPE, at {size:,} tokens; and {args.tokenizer} with 5,000 more tokens "
        "against itself:"
    )
    head = ["superwords", "training", "train_shortest", "training", "extended", "extending"]
    print_table(caption, ["", *head], rows)


PARTS = {"saving": saving, "adapting": adapting.run, "parity": parity.run}


def run(args: Namespace, folder: Path) -> None:
    for name in args.only:
        PARTS[name](args, folder)
