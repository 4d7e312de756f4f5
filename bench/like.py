"""Training a new vocabulary for an existing model, beside train_new_from_iterator."""

from argparse import Namespace
from pathlib import Path

from bench import peers
from bench.table import print_table
from bench.texts import documents, megabytes
from bench.trials import CORES, Figures, Trial, medians, timed

_HUB = {
    "gpt2": "openai-community/gpt2",
    "bert": "google-bert/bert-base-uncased",
    "t5": "google-t5/t5-small",
}
MODELS = (*_HUB, "characters", "mistral")
_PEER = "transformers"
_HELD_OUT = 10  # One in this many of the sampled documents is held out.
_BATCH = 1000  # The peer takes its documents in lists, as its manual advises.
_NOTES = {
    "characters": "`characters` is BPE over characters, with Metaspace and no byte fallback.",
    "mistral": "Mistral 7B has no pattern. The peer takes each document as one word, so it learns "
    "tokens that span words. tokkit keeps tokens within words, as Mistral's own are. So the two do "
    "different jobs in that row.",
}


def _texts(path: str, limit_mb: float) -> tuple[list[str], list[str]]:
    """The training and the held-out documents, taken evenly from the whole file."""
    share = min(limit_mb / megabytes(Path(path)), 1) if limit_mb else 1
    sample = [
        text for n, text in enumerate(documents(path)) if int((n + 1) * share) > int(n * share)
    ]
    held_out = sample[_HELD_OUT - 1 :: _HELD_OUT]
    del sample[_HELD_OUT - 1 :: _HELD_OUT]
    if not held_out:
        raise ValueError(f"the sample has under {_HELD_OUT} documents: raise --mb")
    return sample, held_out


def prepare(name: str, mistral: str, folder: str) -> Figures:
    """Have the peer save the model in a folder, from which both sides then load it."""
    transformers, tokenizers = peers.load(_PEER), peers.load("tokenizers")
    if name in _HUB:
        model = transformers.AutoTokenizer.from_pretrained(_HUB[name])
    elif name == "mistral":
        (source := Path(f"{folder}-source")).mkdir()
        (source / "tokenizer.model").write_bytes(Path(mistral).read_bytes())
        model = transformers.LlamaTokenizer.from_pretrained(source)
    else:
        bpe = tokenizers.Tokenizer(tokenizers.models.BPE({"<unk>": 0}, [], unk_token="<unk>"))
        bpe.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
        bpe.decoder = tokenizers.decoders.Metaspace()
        model = transformers.PreTrainedTokenizerFast(tokenizer_object=bpe, unk_token="<unk>")
    model.save_pretrained(folder)
    return {}


def train(peer: str, model: str, path: str, limit_mb: float, size: int, saved: str) -> Figures:
    """Both sides start from a loaded model, and from documents that are in memory."""
    library, (texts, _) = peers.load(peer), _texts(path, limit_mb)
    if peer == "tokkit":
        old, train_like = library.Tokenizer.load(model), library.train_like
        seconds, new = timed(lambda: train_like(old, iter(texts), size))
        new.save(saved)
    else:
        old = library.AutoTokenizer.from_pretrained(model)
        batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
        seconds, new = timed(lambda: old.train_new_from_iterator(batches, size))
        new.backend_tokenizer.save(saved)
    return {"seconds": seconds, "bytes": sum(len(text.encode()) for text in texts)}


def count(saved: list[str], path: str, limit_mb: float) -> Figures:
    """tokenizers counts the held-out tokens for both sides."""
    library, (_, texts) = peers.load("tokenizers"), _texts(path, limit_mb)
    counts = []
    for judge in map(library.Tokenizer.from_file, saved):
        judge.no_truncation()
        judge.no_padding()
        counts.append(sum(map(len, judge.encode_batch_fast(texts, add_special_tokens=False))))
    return {"tokens": counts}


def run(args: Namespace, folder: Path) -> None:
    for name in args.models:
        Trial(prepare, name, args.mistral.absolute(), folder / name).run()
    for path in args.corpora:
        _compare(path, args, folder)
    print("\n".join(_NOTES[name] for name in args.models if name in _NOTES))


def _compare(path: Path, args: Namespace, folder: Path) -> None:
    rows, saved = [], {peer: folder / f"{peer}.json" for peer in ("tokkit", _PEER)}
    for name in args.models:
        limit = args.mistral_mb if name == "mistral" else args.mb
        trials = {
            (name, peer): Trial(train, peer, folder / name, path, limit, args.vocab_size, file)
            for peer, file in saved.items()
        }
        ours, theirs = medians(trials, args.repeats).values()
        tokens, their_tokens = Trial(count, list(saved.values()), path, limit).run()["tokens"]
        rows.append(
            [
                name,
                f"{ours['bytes'] / 1e6:.1f}",
                f"{ours['seconds']:.2f}",
                f"{theirs['seconds']:.2f}",
                f"{theirs['seconds'] / ours['seconds']:.1f}",
                f"{tokens:,}",
                f"{their_tokens:,}",
                f"{tokens / their_tokens - 1:+.2%}",
            ]
        )
    header = ["", "MB", "tokkit, s", "peer, s", "times as fast"]
    print_table(
        f"Training {args.vocab_size:,} tokens on {path.stem}, {CORES} cores, median of "
        f"{args.repeats}. The peer is {peers.label(_PEER)}, with {peers.label('tokenizers')}:",
        [*header, "held-out tokens", "the peer's", "difference"],
        rows,
    )
