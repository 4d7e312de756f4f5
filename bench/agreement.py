"""Whether tokkit gives the ids that each file's own tool gives, document by document."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from bench.real_files import locate, open_judge, open_tokenizers_1
from bench.table import print_table
from bench.texts import END, documents, title
from bench.trials import Figures, Trial, TrialError

LLAMA3_SHAPE = "llama3-shape"
TOKENIZERS = (
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "openai/whisper-tiny",
    "EleutherAI/pythia-70m",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    LLAMA3_SHAPE,
    *("llama3.tiktoken", "llama4.tiktoken", "qwen.tiktoken", "tekken.json"),
    *("mistral-v1.model", "mistral-v3.model", "mistral-v1.model.json", "mistral-v3.model.json"),
    *("google-t5/t5-small", "google-t5/t5-small/spiece.model"),
    *("FacebookAI/xlm-roberta-base", "FacebookAI/xlm-roberta-base/sentencepiece.bpe.model"),
    *("google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"),
    "google-bert/bert-base-multilingual-cased/vocab.txt",
    "sentence-transformers/all-MiniLM-L6-v2",
)
_KINDS = ("equal", "equal word by word", "differ", "refused")
_LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def fetch(name: str, corpora: list[str], folder: str) -> Figures:
    """The tokenizer's file. That of Llama 3's shape is trained here, by tokenizers alone."""
    from tokenizers import Regex, Tokenizer, decoders, models, trainers
    from tokenizers import pre_tokenizers as pre

    if name != LLAMA3_SHAPE:
        return {"file": locate(name, folder)}
    tokenizer = Tokenizer(models.BPE(ignore_merges=True))
    split = pre.Split(Regex(_LLAMA3_PATTERN), "isolated")
    as_bytes = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre.Sequence([split, as_bytes])
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=16_000, initial_alphabet=pre.ByteLevel.alphabet(), show_progress=False
    )
    sample = chain.from_iterable(documents(path, 3) for path in corpora)
    tokenizer.train_from_iterator(sample, trainer)
    tokenizer.add_special_tokens([END])
    tokenizer.save(f"{folder}/llama3.json")
    return {"file": f"{folder}/llama3.json"}


def compare(file: str, path: str, limit_mb: float | None, quick: bool) -> Figures:
    import tokkit

    ours, judge = tokkit.Tokenizer.load(file), (open_tokenizers_1 if quick else open_judge)(file)
    tally = Counter(dict.fromkeys(_KINDS, 0))
    texts = documents(path, limit_mb)
    while batch := list(islice(texts, 200)):
        found = _our_ids(ours, batch, judge.special)
        for text, ids, expected in zip(batch, found, judge.encode(batch), strict=True):
            if ids is None:  # which is right only if the judge lost some of the text
                tally[
                    "refused" if judge.decode and judge.decode(expected) != text else "differ"
                ] += 1
            elif ids == expected:
                tally["equal"] += 1
            else:  # Rounding lets the earlier text sway sentencepiece's Unigram.
                is_equal = judge.by_word and judge.by_word(text) == ids
                tally["equal word by word" if is_equal else "differ"] += 1
    return {**tally, "judge": judge.name}


def _our_ids(tokenizer: Any, batch: list[str], special: str) -> Iterator[list[int] | None]:
    """None for a text that is refused."""
    try:
        ids, offsets = tokenizer.encode_batch(batch, special=special)
    except ValueError:
        if len(batch) == 1:
            yield None
        else:
            for text in batch:
                yield from _our_ids(tokenizer, [text], special)
    else:
        yield from (ids[offsets[n] : offsets[n + 1]].tolist() for n in range(len(batch)))


def _judged(file: str, path: Path, args: Namespace) -> Figures:
    """If the quick judge refuses the file or disagrees, the usual one decides."""
    if args.quick and file.endswith(".json") and Path(file).name != "tekken.json":
        with suppress(TrialError):
            if not (tally := Trial(compare, file, path, args.mb, True).run())["differ"]:
                return tally
    return Trial(compare, file, path, args.mb, False).run()


def run(args: Namespace, folder: Path) -> None:
    rows, differences = [], 0
    for name in args.tokenizers:
        file = Trial(fetch, name, args.corpora, folder).run()["file"]
        row, judges = [name], set()
        for path in args.corpora:
            tally = _judged(file, path, args)
            judges.add(tally["judge"])
            differences += tally["differ"]
            kinds = [kind for kind in _KINDS if tally[kind]]
            row.append(", ".join(f"{tally[kind]:,} {kind}" for kind in kinds))
            print(f"{name} {path.stem}: {row[-1]} ({tally['judge']})", file=sys.stderr)
        rows.append([*row, ", ".join(sorted(judges))])
    scope = f"the first {args.mb:g} MB of each corpus" if args.mb else "whole corpora"
    caption = f"Documents, by whether tokkit's ids equal the judge's, on {scope}:"
    print_table(caption, ["", *map(title, args.corpora), "judge"], rows)
    if differences:
        raise ValueError(f"the ids of {differences:,} documents differ")
