"""The report's figures against plain arithmetic, and its forms against hostile text."""

import itertools
import json
import math
import re
import tracemalloc
from collections import Counter
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
import reference
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import ATOMS, BYTES, END, python_sources, texts

from tokkit import Corpus, Tokenizer, bpe, evaluate
from tokkit._model import BPE
from tokkit._runtime import limits

PLAIN = Tokenizer(BYTES, [])
CJK = r"\p{Han}\p{Hiragana}\p{Katakana}"
HOSTILE = '<script>alert("&amp;\'")</script>\x1b[31m\x9b\u202e'
HOSTILE_SHOWN = '<script>alert("&amp;\'")</script>\\x1b[31m\\x9b\\u202e'


def trained(size, **options):
    documents = [python_sources()[0][:3000], "".join(ATOMS) * 3]
    return bpe.train(Corpus.from_texts(documents), size, **options)


# They disagree on where text can be cut, and on what it decodes to.
TOKENIZERS = {
    "gpt2": trained(330, special_tokens=[END]),
    "nfkc": trained(300, pattern="o200k", normalize=["crlf", "nfkc"]),
    "tokens": trained(290, pattern="cl100k", special_tokens=["a b", "<|"], specials_at="first"),
}


def from_texts(**corpora):
    return {name: Corpus.from_texts(documents) for name, documents in corpora.items()}


def figures(tokenizer, documents, **options):
    report = evaluate({"t": tokenizer}, from_texts(c=documents), **options)
    return report.to_dict()["tokenizers"]["t"]


def count_words(documents):
    return sum(len(regex.findall(rf"[{CJK}]|[^\s{CJK}]+", text)) for text in documents)


def expected(tokenizer, documents):
    """A tokenizer's figures on some documents, and its count of each id."""
    vocab = tokenizer.vocab
    model = vocab, tokenizer.merges, tokenizer.special_tokens, tokenizer.pattern
    encoded = [reference.encode(text, *model, tokenizer.normalize) for text in documents]
    decoded = [b"".join(vocab[token] for token in ids).decode() for ids in encoded]
    counts = Counter(itertools.chain(*encoded))
    size, words, tokens = len("".join(documents).encode()), count_words(documents), counts.total()
    power_sum = sum((count / tokens) ** 2.5 for count in counts.values())
    return {
        "tokens": tokens,
        "bytes_per_token": size / tokens if tokens else None,
        "tokens_per_word": tokens / words if words else None,
        "used_tokens": len(counts),
        "vocabulary_use": len(counts) / len(vocab),
        "renyi_efficiency": math.log2(power_sum) / -1.5 / math.log2(len(vocab)) if tokens else None,
        "round_trip_failures": sum(a != b for a, b in zip(documents, decoded, strict=True)),
        "missing_bytes": 0,
    }, counts


def assert_has(found, wanted):
    assert {key: found[key] for key in wanted} == pytest.approx(wanted)


def assert_is_right(found, tokenizers, corpora):
    for name, documents in corpora.items():
        assert found["corpora"][name] == {
            "documents": len(documents),
            "bytes": len("".join(documents).encode()),
            "words": count_words(documents),
        }
    for name, tokenizer in tokenizers.items():
        own, served = found["tokenizers"][name], []
        for corpus, documents in corpora.items():
            wanted, _ = expected(tokenizer, documents)
            assert_has(own["corpora"][corpus], wanted)
            served += filter(None, [wanted["bytes_per_token"]])
        wanted, counts = expected(tokenizer, list(itertools.chain(*corpora.values())))
        assert_has(own["overall"], wanted)
        assert own["vocabulary"] == len(tokenizer.vocab)
        assert own["never_used"] == sorted(tokenizer.vocab.keys() - counts.keys())
        if len(served) > 1:
            assert own["gap"]["ratio"] == pytest.approx(max(served) / min(served))
        else:
            assert own["gap"] is None
        lengths = Counter(len(tokenizer.vocab[token]) for token in counts.elements())
        assert dict(own["count_by_length"]) == lengths
        by_rank = dict(enumerate(sorted(counts.values(), reverse=True), 1))
        assert dict(own["count_by_rank"]).items() <= by_rank.items()
        assert not counts or {1, len(counts)} <= dict(own["count_by_rank"]).keys()


DOCUMENTS = st.lists(texts([*ATOMS, END, "a b", " the"]), max_size=4)


@settings(max_examples=40)
@given(first=DOCUMENTS, second=DOCUMENTS, size=st.sampled_from([4, 16, 1 << 21]))
def test_figures_equal_plain_arithmetic(first, second, size):
    corpora = {"first": first, "second": second}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "BLOCK_SIZE", size)
        report = evaluate(TOKENIZERS, from_texts(**corpora), max_workers=2)
    assert_is_right(
        report.to_dict(), TOKENIZERS, {k: [*filter(None, v)] for k, v in corpora.items()}
    )


@pytest.mark.parametrize("separator", [None, END])
@pytest.mark.parametrize("custom", [False, True])
def test_a_file_is_cut_only_where_every_tokenizer_allows(tmp_path, block_size, separator, custom):
    tokenizers = TOKENIZERS | ({"custom": trained(280, pattern=r"[^\n]+")} if custom else {})
    text = END.join([python_sources()[0][:700], "a b\r\n中文x1,a b<|ﬁ " * 20, "", "e\u0301 a b"])
    path = tmp_path / "corpus.txt"
    path.write_bytes(text.encode())
    block_size(16)
    report = evaluate(tokenizers, {"file": Corpus(path, separator=separator)})
    documents = [*filter(None, text.split(END))] if separator else [text]
    assert_is_right(report.to_dict(), tokenizers, {"file": documents})


def test_renyi_efficiency_equals_the_authors_examples(monkeypatch):
    """The two in the README of their tokenization-scorer, with a letter for each token.

    It prints them beside power=2.5, but they are the values for the package's default, 3.
    """
    monkeypatch.setattr("tokkit._report.figures.RENYI_ALPHA", 3)
    for text, wanted in ("peplepx", 0.8031528501359657), ("pedpledples", 0.9105681923824472):
        tokenizer = Tokenizer({n: char.encode() for n, char in enumerate(sorted(set(text)))}, [])
        assert figures(tokenizer, [text])["overall"]["renyi_efficiency"] == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("text", "words"),
    [("it's a  dog.\n", 3), ("我爱北京", 4), ("GPTは速い", 4), ("a\u3000b\xa0c", 3), (" \n", 0)],
)
def test_what_a_word_is(text, words):
    report = evaluate({"t": PLAIN}, from_texts(c=[text, text]))
    assert report.to_dict()["corpora"]["c"]["words"] == 2 * words


def test_the_gap_names_its_corpora_and_passes_over_empty_ones():
    tokenizer = Tokenizer(BYTES | {256: b"aa"}, [(b"a", b"a")])
    report = evaluate({"t": tokenizer}, from_texts(half=["aab"], none=[], all=["aaaa"], b=["bb"]))
    assert report.to_dict()["tokenizers"]["t"]["gap"] == {"ratio": 2, "best": "all", "worst": "b"}
    assert "t takes 2.00 times as many tokens a byte on b as on all." in str(report)


def test_the_curve_equals_encoding_with_fewer_merges():
    tokenizer, text = TOKENIZERS["gpt2"], python_sources()[0][:1500] + END
    curve = figures(tokenizer, [text])["corpora"]["c"]["tokens_by_vocabulary"]
    assert (curve[0][0], curve[-1][0]) == (257, 330) and len(curve) > 20
    for size, tokens in curve:
        smaller = Tokenizer(tokenizer.vocab, tokenizer.merges[: size - 257], [END])
        assert tokens == len(smaller.encode(text))


def test_merges_that_cannot_be_undone_give_one_point():
    vocab = BYTES | {256: b"ab", 257: b"bc", 258: b"abc"}
    in_order = [(b"a", b"b"), (b"b", b"c"), (b"ab", b"c")]
    model = Tokenizer(vocab, in_order)._model
    whole_words = Tokenizer._of(replace(model, algorithm=BPE(model.merges, ignore_merges=True)))
    two_ways = Tokenizer(vocab, [*in_order, (b"a", b"bc")])
    for tokenizer in whole_words, two_ways, Tokenizer(vocab, in_order[::-1]):
        curve = figures(tokenizer, ["abc"])["corpora"]["c"]["tokens_by_vocabulary"]
        assert curve == [[259, len(tokenizer.encode("abc"))]]


def test_a_missing_byte_costs_a_token_and_fails_the_round_trip():
    ascii_only = Tokenizer({n: BYTES[n] for n in range(128)} | {128: b"ab"}, [(b"a", b"b")])
    report = evaluate({"t": ascii_only}, from_texts(c=["ab", "ab é ab", "中"]))
    own = report.to_dict()["tokenizers"]["t"]
    wanted = {"tokens": 1 + 6 + 3, "missing_bytes": 5, "round_trip_failures": 2, "used_tokens": 2}
    assert_has(own["overall"], wanted)
    assert own["vocabulary"] == 129
    assert own["corpora"]["c"]["first_failure"] == {"document": 1, "character": "é"}
    assert "U+00E9 (é) in document 1 (counting from 0). It has no token for 5 bytes" in str(report)
    assert "no token, no token" in Page(report.to_html()).values("title")
    with pytest.raises(ValueError, match="no token for byte"):
        ascii_only.encode("é")


def test_a_document_fails_once_however_many_blocks_it_has(block_size):
    block_size(8)
    own = figures(TOKENIZERS["nfkc"], ["fine", " ", "中 ok " * 9 + "１ ﬁ " * 30, "fine", "a\r\n"])
    assert own["overall"]["round_trip_failures"] == 2
    assert own["corpora"]["c"]["first_failure"] == {"document": 2, "character": "１"}


def test_gaps_in_the_ids_are_not_tokens():
    own = figures(Tokenizer({5: b"a", 90: b"b", 70: b"c"}, [], {END: 1000}), ["ab" + END])
    assert (own["vocabulary"], own["never_used"]) == (4, [70])
    assert_has(own["overall"], {"vocabulary_use": 0.75, "renyi_efficiency": math.log(3, 4)})


def test_special_tokens_are_ids_or_text():
    tokenizer = Tokenizer(BYTES, [], [END])
    assert figures(tokenizer, ["a" + END])["overall"]["tokens"] == 2
    assert figures(tokenizer, ["a" + END], special="text")["overall"]["tokens"] == 1 + len(END)


def test_speed_is_bytes_over_the_time_spent_encoding(monkeypatch):
    monkeypatch.setattr("time.thread_time", itertools.count(step=0.25).__next__)
    report = evaluate({"t": PLAIN}, from_texts(a=["é" * 500], b=["b" * 3000]))
    own = report.to_dict()["tokenizers"]["t"]
    assert own["corpora"]["a"]["mb_per_second"] == pytest.approx(1000 / 1e6 / 0.25)
    assert own["overall"]["mb_per_second"] == pytest.approx(4000 / 1e6 / 0.5)


@pytest.mark.parametrize("documents", [[], [""], ["a"]])
def test_next_to_no_text_makes_a_report_in_every_form(tmp_path, documents):
    report = evaluate({"t": PLAIN, "one": Tokenizer({0: b"a"}, [])}, from_texts(c=documents))
    for suffix in "html", "json", "txt":
        report.save(tmp_path / f"report.{suffix}")
        assert not re.search(r"\b(nan|inf|None)\b", (tmp_path / f"report.{suffix}").read_text())
    found = json.loads((tmp_path / "report.json").read_text())
    assert found == report.to_dict() and found["version"] == 1
    assert found["tokenizers"]["t"]["overall"]["bytes_per_token"] == (1 if any(documents) else None)


def test_an_iterator_serves_every_tokenizer(tmp_path):
    PLAIN.save(tmp_path / "plain.json")
    seen, tokenizers = [], {"given": PLAIN, "loaded": tmp_path / "plain.json"}
    with pytest.warns(UserWarning, match="skipped 1 bad record"):
        corpus = Corpus.from_texts(iter(["one", None, "three"]), on_bad="skip")
        found = evaluate(tokenizers, {"c": corpus}, progress=seen.append).to_dict()
    assert [own["overall"]["tokens"] for own in found["tokenizers"].values()] == [8, 8]
    assert (seen[-1].finished, seen[-1].done, seen[-1].documents) == (True, 8, 2)


def test_one_long_document_is_not_held_whole(tmp_path, block_size):
    """Caches and tables take megabytes whatever the text is, so this compares two lengths."""
    path, tokenizers = tmp_path / "long.txt", {"a": PLAIN, "b": TOKENIZERS["gpt2"]}
    block_size(1 << 14)

    def peak(repeats, **options):
        path.write_bytes("some wörds ".encode() * repeats)
        tracemalloc.start()
        try:
            report = evaluate(tokenizers, {"c": Corpus(path, **options)}, max_workers=1)
            assert report.to_dict()["corpora"]["c"]["words"] == 2 * repeats
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(30_000)  # builds the tables that all runs share
    short = peak(30_000)
    assert peak(300_000) - short < path.stat().st_size / 20
    assert peak(300_000, clean=str) - short > path.stat().st_size  # `clean` does hold it whole.


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"tokenizers": [PLAIN]}, TypeError, "tokenizers must be a dict such as"),
        ({"tokenizers": {}}, ValueError, "tokenizers is empty"),
        ({"tokenizers": {8000: PLAIN}}, TypeError, "must be a string, not 8000"),
        ({"tokenizers": {"t": BYTES}}, TypeError, "'t' must be a tokkit.Tokenizer"),
        ({"tokenizers": {"t": Tokenizer({}, [])}}, ValueError, "'t' has no tokens"),
        ({"corpora": "corpus.txt"}, TypeError, "corpora must be a dict such as"),
        ({"corpora": {"c": "missing.txt"}}, FileNotFoundError, "missing.txt"),
        ({"special": "raise"}, ValueError, "special must be one of"),
        ({"sample": b"text"}, TypeError, "sample must be a string"),
        ({"max_workers": 0}, ValueError, "max_workers must be at least 1"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        evaluate(**{"tokenizers": {"t": PLAIN}, "corpora": from_texts(c=["a"])} | arguments)


class Page(HTMLParser):
    """The elements of some HTML, each with its attributes and all the text inside it."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._open = [], []
        self.feed(html)
        assert not self._open

    def handle_starttag(self, tag, attrs):
        self.elements.append({"tag": tag, "text": "", **dict(attrs)})
        if tag not in ("meta", "br"):
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()["tag"] == tag

    def handle_data(self, data):
        for element in self._open:
            element["text"] += data

    def values(self, key, **having):
        return [e[key] for e in self.elements if key in e and having.items() <= e.items()]


@pytest.fixture(scope="module")
def hostile():
    vocab = BYTES | {256: b"</div><script>\x1b\xff"}
    tokenizers = {HOSTILE: Tokenizer(vocab, [], [HOSTILE]), "nfkc": TOKENIZERS["nfkc"]}
    corpora = from_texts(**{HOSTILE: [HOSTILE + "\xa0"], "\udcff": ["a"]})
    return evaluate(tokenizers, corpora, sample=HOSTILE)


def test_hostile_text_stays_text_on_the_page(hostile):
    html = hostile.to_html()
    page = Page(html)
    assert "script" not in page.values("tag")
    assert html.replace("\n", "").isprintable()
    assert HOSTILE_SHOWN in page.values("text", tag="span", title="257")  # in the sample
    assert page.values("text", title="256")[0] == "</div><script>\\x1b\\xff"  # never used
    assert HOSTILE_SHOWN in page.values("text", tag="th")
    assert HOSTILE_SHOWN in page.values("text", tag="title")


def test_hostile_text_stays_text_in_the_terminal(hostile, tmp_path):
    for suffix in "txt", "json":
        hostile.save(tmp_path / f"report.{suffix}")
        assert (tmp_path / f"report.{suffix}").read_text("utf-8").replace("\n", "").isprintable()
    assert f"\n{HOSTILE_SHOWN}  " in str(hostile)
    assert json.loads((tmp_path / "report.json").read_text()) == hostile.to_dict()


def test_the_page_needs_nothing_else(hostile):
    assert not re.search(r"href|src=|url\(|@import|https?:", hostile.to_html())
    assert len(Page(hostile.to_html()).values("class", tag="svg")) == 2 + 2


def test_a_notebook_keeps_its_own_styles(hostile):
    page = Page(hostile._repr_html_())
    assert "tokkit-report" in page.elements[0]["class"].split()
    [css] = page.values("text", tag="style")
    selectors = ",".join(re.findall(r"([^{}]+)\{", css)).split(",")
    assert {selector.split()[0] for selector in selectors} == {".tokkit-report"}
    assert not page.values("id")


def test_the_sample_shows_tokens_and_keeps_characters_whole():
    tokenizer = Tokenizer(BYTES | {256: b"ab"}, [(b"a", b"b")])
    page = Page(evaluate({"t": tokenizer}, from_texts(c=["ab"]), sample="ab中\n\t").to_html())
    spans = [(e["title"], e["text"]) for e in page.elements if e["tag"] == "span" and "title" in e]
    assert spans == [("256", "ab"), ("228, 184, 173", "中3"), ("10", "↵\n"), ("9", "\\t")]
    assert "6 tokens" in page.values("text", tag="small")


def test_the_page_shows_no_line_of_the_corpus():
    def shown(**options):
        report = evaluate({"t": PLAIN}, from_texts(c=["", "secret", "x" * 1000]), **options)
        assert "secret" not in report.to_html() + json.dumps(report.to_dict())
        return Page(report.to_html()).values("text", **{"class": "tk-text"})

    assert shown()[0].startswith("Tokenizers don't read words")
    assert shown(sample="mine") == ["mine"]
    assert shown(sample="") == []


def test_a_dot_lies_where_the_axes_say():
    tokenizer = TOKENIZERS["gpt2"]
    wide = Tokenizer(BYTES | {256 + n: b"%d" % (n + 10) for n in range(20_000)}, [])
    text = python_sources()[0][:3000]
    html = evaluate({"t": tokenizer, "wide": wide}, from_texts(c=[text])).to_html()
    plot = Page(re.search('<svg class="tk-plot".*?</svg>', html)[0])

    def tick(label, key):
        return float(plot.values(key, tag="text", text=label)[0])

    x, y = (float(plot.values(key, tag="circle")[0]) for key in ("cx", "cy"))
    decades = (x - tick("1k", "x")) / (tick("10k", "x") - tick("1k", "x"))
    assert 1000 * 10**decades == pytest.approx(330, rel=0.01)
    ratio = (y - tick("0", "y")) / (tick("1", "y") - tick("0", "y"))
    assert ratio == pytest.approx(len(text.encode()) / len(tokenizer.encode(text)), rel=0.01)


def test_both_tables_show_the_figures():
    merged = Tokenizer(BYTES | {256: b"aa"}, [(b"a", b"a")])
    report = evaluate({"中文": merged, "plain": PLAIN}, from_texts(c=["aaaa b"]))
    title, head, first, second = str(report).splitlines()
    assert title == "c: 6 bytes, 1 document, 2 words"
    row = dict(zip(re.split("  +", head), first.split(), strict=True))
    renyi = math.log(0.5**2.5 + 2 * 0.25**2.5, 257) / -1.5
    assert row | {"MB/s": ""} == {
        "tokenizer": "中文",
        "vocabulary": "257",
        "bytes/token": "1.500",
        "tokens/word": "2.000",
        "Rényi": f"{renyi:.3f}",
        "failures": "0",
        "MB/s": "",
        "used": "1.2%",
        "never used": "254",
    }
    assert len(head) == len(second) == len(first) + 2  # each Chinese character is two columns wide
    page = Page(report.to_html())
    assert page.values("text", tag="td") == first.split()[1:] + second.split()[1:]
    assert page.values("text", **{"class": "tk-best"})[:2] == ["1.500", "2.000"]


@pytest.fixture
def report_cli(cli):
    for folder, text in ("x", "aa bb"), ("y", "c"):
        Path(folder).mkdir()
        Path(folder, "a.txt").write_text(text)
    Path("b.txt").write_text("bbb")
    PLAIN.save("tokenizer.json")
    TOKENIZERS["gpt2"].save("x/other.json")
    return lambda *args, **options: cli("report", *args, **options)


def test_the_command_names_its_inputs_and_writes_each_form(report_cli):
    result = report_cli(
        *("-t", "mine=tokenizer.json", "-t", "x/other.json"),
        *("x/a.txt", "y/a.txt", "./b.txt", "named:y:1", "-"),
        *("-o", "r.json", "-o", "out/r.html", "--sample", "hi"),
        stdin=b"from a pipe",
    )
    assert result.code == 0 and "saved out/r.html" in result.err
    found = json.loads(Path("r.json").read_text())
    assert list(found["tokenizers"]) == ["mine", "other.json"]
    tokens = {name: own["tokens"] for name, own in found["tokenizers"]["mine"]["corpora"].items()}
    assert tokens == {"x/a.txt": 5, "y/a.txt": 1, "b.txt": 3, "named": 1, "-": 11}
    assert result.out.startswith(b"All corpora: 21 bytes, 5 documents, 8 words\n")
    page = Page(Path("out/r.html").read_text("utf-8"))
    assert page.values("text", **{"class": "tk-text"})[:2] == ["hi", "hi"]


def test_the_command_prints_json_alone_when_quiet(report_cli):
    result = report_cli("b.txt", "--format", "json", "-q")
    assert json.loads(result.out)["tokenizers"]["tokenizer.json"]["overall"]["tokens"] == 3
    assert (result.code, result.err) == (0, "")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "no input"),
        (["missing.txt"], "missing.txt: No such file"),
        (["b.txt", "-t", "a=missing.json"], "missing.json"),
        (["b.txt", "-o", "r.pdf"], "end the name in .html, .json or .txt"),
        (["b.txt", "-o", "b.txt/r.html"], "b.txt/r.html: Not a directory"),
        (["b.txt", "-o", "./b.txt"], "would replace an input"),
        (["b.txt", "-o", "tokenizer.json"], "would replace an input"),
        (["b.txt", "b.txt"], "2 corpora are called b.txt"),
        (["b.txt", "-t", "a=tokenizer.json", "-t", "a=x/other.json"], "2 tokenizers are called a"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(report_cli, args, message):
    result = report_cli(*args)
    assert (result.code, result.out) == (1, b"")
    assert message in result.err and result.err.count("\n") == 1
