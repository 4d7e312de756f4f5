"""The part of `vocabularies` that measures parity-aware BPE on the Debian Handbook."""

import html
import re
from argparse import Namespace
from pathlib import Path

from bench.table import print_table
from bench.texts import documents
from bench.trials import Figures, Trial, timed

_ENGLISH = "en-US"
_PARAGRAPH = re.compile(r'<div class="para">(.*?)</div>', re.DOTALL)


def _pages(folder: Path) -> list[list[str]]:
    """The paragraphs of each page of one language."""
    return [
        [" ".join(html.unescape(re.sub("<[^>]+>", "", part)).split()) for part in parts]
        for parts in (
            _PARAGRAPH.findall(p.read_text("utf-8")) for p in sorted(folder.glob("*.html"))
        )
    ]


def _translations(handbook: Path) -> dict[str, dict[tuple[int, int], str]]:
    """The translated paragraphs by page and number, for each language that has at least half."""
    pages = {folder.name: _pages(folder) for folder in sorted(handbook.glob("??-??"))}
    found = {
        language: {
            (page, number): text
            for page, (own, english) in enumerate(zip(own_pages, pages[_ENGLISH], strict=True))
            if len(own) == len(english)
            for number, text in enumerate(own)
            if text and (text != english[number] or language == _ENGLISH)
        }
        for language, own_pages in pages.items()
    }
    return {name: each for name, each in found.items() if 2 * len(each) >= len(found[_ENGLISH])}


def compared(handbook: str, english: str, size: int) -> Figures:
    """Of every ten pages, one is held out, one gives the parity texts, and eight are trained on."""
    import tokkit

    texts = _translations(Path(handbook))
    in_all = sorted(set.intersection(*map(set, texts.values())))
    test, parity = (
        {name: [own[key] for key in in_all if key[0] % 10 == rest] for name, own in texts.items()}
        for rest in (0, 1)
    )
    train = {name: [t for key, t in own.items() if key[0] % 10 > 1] for name, own in texts.items()}
    sizes = {name: len("".join(each).encode()) / 1e6 for name, each in train.items()}
    others = sum(sizes.values()) - sizes[_ENGLISH]
    train[_ENGLISH] += documents(english, 9 * others - sizes[_ENGLISH])
    share = (mb := len("".join(train[_ENGLISH]).encode()) / 1e6) / (mb + others)

    corpora = {name: tokkit.Corpus.from_texts(each) for name, each in train.items()}
    trained = {
        "plain BPE": timed(lambda: tokkit.bpe.train(list(corpora.values()), size)),
        "parity": timed(lambda: tokkit.bpe.train(corpora, size, parity=parity)),
    }
    held_out = {name: tokkit.Corpus.from_texts(each) for name, each in test.items()}
    report = tokkit.evaluate({n: tok for n, (_, tok) in trained.items()}, held_out, parallel=True)
    rows = [
        [
            name,
            f"{got['gini']:.4f}",
            f"{got['overall']['tokens']:,}",
            f"{got['corpora'][_ENGLISH]['tokens']:,}",
            f"{trained[name][0]:.1f} s",
        ]
        for name, got in report.to_dict()["tokenizers"].items()
    ]
    return {"rows": rows, "languages": len(texts), "share": share, "held": len(test[_ENGLISH])}


def run(args: Namespace, folder: Path) -> None:
    if not (args.handbook / _ENGLISH).is_dir():
        raise ValueError(f"{args.handbook} has no folder {_ENGLISH}: give --handbook")
    got = Trial(compared, args.handbook.absolute(), args.corpora[0], args.vocab_size).run()
    caption = (
        f"{got['held']:,} held-out paragraphs in {got['languages']} languages, with English as "
        f"{got['share']:.0%} of the training text:"
    )
    print_table(caption, ["", "Gini", "tokens", "in English", "training"], got["rows"])
