"""The matrix of tokenizers and corpora, its Gini coefficient, and groups."""

import json
import random
from itertools import product

import pandas as pd
import pytest
from corpus_files import put, tar, wet
from samples import BYTES, random_document

from tokkit import Corpus, DataError, Tokenizer, bpe, evaluate

RNG = random.Random(0)
ROWS = [
    {"language": language, "text": random_document(seed, RNG.randrange(60))}
    for seed, language in enumerate(RNG.sample(["en", "<b>\x1b", "zh"] * 40, 120))
]
GROUPS = {
    name: [row["text"] for row in ROWS if row["language"] == name]
    for name in sorted({row["language"] for row in ROWS})
}
TOKENIZERS = {"bytes": Tokenizer(BYTES, []), "zh": bpe.train(iter(GROUPS["zh"]), 400)}


def apart(clean=None, **options):
    corpora = {name: Corpus.from_texts(texts, clean=clean) for name, texts in GROUPS.items()}
    return evaluate(TOKENIZERS, corpora, **options)


def without_speeds(report):
    return json.loads(
        json.dumps(report.to_dict()), object_hook=lambda each: each | {"mb_per_second": None}
    )


@pytest.mark.parametrize("parallel", [False, True])
def test_gini_is_half_the_relative_mean_difference(parallel):
    figures = apart(parallel=parallel).to_dict()
    for name, tok in TOKENIZERS.items():
        costs = [
            sum(map(tok.count, texts)) / (1 if parallel else len("".join(texts).encode()))
            for texts in GROUPS.values()
        ]
        differences = sum(abs(a - b) for a, b in product(costs, costs))
        expected = differences / (2 * len(costs) * sum(costs))
        assert figures["tokenizers"][name]["gini"] == pytest.approx(expected)
    assert figures["parallel"] is parallel


def test_the_matrix_shows_names_as_text():
    report = apart(parallel=True)
    title, head, *rows = str(report).split("\n\n")[1].splitlines()
    assert (title, head.split()) == (
        "Side by side: tokens for the same text",
        ["corpus", *TOKENIZERS],
    )
    counts = [f"{sum(map(tok.count, GROUPS['en'])):,}" for tok in TOKENIZERS.values()]
    assert [row.split()[0] for row in rows] == [r"<b>\x1b", "en", "zh", "Gini"]
    assert rows[1].split()[1:] == counts
    assert "Side by side" in report.to_html() and "<b>\\x1b" not in report.to_html()


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet", "frame", "dicts"])
@pytest.mark.parametrize("size", [20, 1 << 20])
def test_groups_equal_separate_corpora(form, size, block_size, tmp_path):
    expected, frame = without_speeds(apart(str.upper)), pd.DataFrame(ROWS)
    path = tmp_path / f"rows.{form}"
    save = {
        "csv": lambda path: frame.to_csv(path, lineterminator="\r\n"),
        "parquet": frame.to_parquet,
    }
    save.get(form, lambda path: frame.to_json(path, orient="records", lines=True))(path)
    corpus = Corpus(frame if form == "frame" else path, clean=str.upper)
    corpus = Corpus.from_texts(iter(ROWS), clean=str.upper) if form == "dicts" else corpus
    block_size(size)
    assert without_speeds(evaluate(TOKENIZERS, {"all": corpus}, group_by="language")) == expected


@pytest.mark.parametrize("clean", [None, lambda text: None if "7" in text else text])
def test_labels_stay_with_their_texts_when_records_are_left_out(clean, tmp_path):
    """Each text is its own label. Small members of an archive would be joined into one block."""
    rows = [{"id": f"{n}", "text": [f"{n}", " ", None, f"{n}"][n % 4]} for n in range(120)]
    files = {f"{n}.jsonl": "\n".join(map(json.dumps, rows[n::3])).encode() for n in range(3)}
    corpus = Corpus(put(tmp_path / "a.tar", tar(files)), clean=clean, fraction=0.7, on_bad="skip")
    with pytest.warns(UserWarning, match="bad records"):
        expected = evaluate(TOKENIZERS, {text: iter([text]) for text in sorted(corpus)})
        grouped = evaluate(TOKENIZERS, {"all": corpus}, group_by="id")
    assert without_speeds(grouped) == without_speeds(expected)


def test_corpora_that_are_not_parallel():
    with pytest.raises(DataError, match="'b' has 0 documents and 'a' has 1"):
        evaluate(TOKENIZERS, {"a": iter(["x"]), "b": iter([""])}, parallel=True)


def test_the_flags(cli):
    TOKENIZERS["bytes"].save("tokenizer.json")
    for name in "a.jsonl", "b.jsonl":
        pd.DataFrame(ROWS).to_json(name, orient="records", lines=True)
    flags = ["--group-by", "language", "--parallel", "--format", "json"]
    figures = json.loads(cli("report", "a.jsonl", "b.jsonl", *flags).out)
    assert figures["parallel"] and list(figures["corpora"])[-2:] == ["b.jsonl/en", "b.jsonl/zh"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.txt", "en\n\ntext", "plain text"),
        ("a.jsonl", '"en\\n\\ntext"', "is a string, not an object"),
        ("a.jsonl", '{"text": "a"}', "no key 'language'.*--group-by"),
        ("a.jsonl", '{"text": "a", "language": 1}', "a number under 'language'.*--group-by"),
        ("a.jsonl", '{"language": "a"}', "no key 'text'.*--text-key"),
        ("a.csv", "id,text\n1,a", "no column 'language'.*--group-by"),
        pytest.param("a.tar", tar({"a.txt": b"en\n\nen\n\ntext"}), "plain text", id="tar"),
        pytest.param("a.wet", wet(["en\n\nen\n\ntext"]), "plain text", id="wet"),
        ("a.jsonl", '{"text": "a", "language": "b\\n\\nc"}', "has a line break"),
        ("a.jsonl", '{"text": "a", "language": "b\\n"}', "has a line break"),
    ],
)
def test_what_has_no_such_field(name, content, words, tmp_path):
    put(tmp_path / name, content)
    with pytest.raises(DataError, match=words):
        evaluate(TOKENIZERS, {"all": tmp_path / name}, group_by="language")
