"""CSV and TSV, as people and spreadsheets save them."""

import csv
import io
import warnings

import pytest
from corpus_files import put
from hypothesis import given, settings
from hypothesis import strategies as st

from tokkit import Corpus, DataError
from tokkit._runtime import limits

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
CLEAN = 'id,body\n1,"hello, you"\n2,"a ""b""\nc é"\n'
EXPECTED = ["hello, you", 'a "b"\nc é']


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "\n,\n" + CLEAN + ",\n\n",
        CLEAN.replace("body", " Body "),
        CLEAN.replace("id,", "id, ").replace(',"', ', "'),
        CLEAN.replace("id,", "id;").replace(',"', ';"'),
        CLEAN.replace("id,", "id\t").replace(',"', '\t"'),
        "sep=|\r\n" + CLEAN.replace("id,", "id|").replace(',"', '|"'),
        'id,body\r1,"hello, you"\r2,"a ""b""\nc é"\r',
        'id,body,,\n1,"hello, you",,\n2,"a ""b""\nc é"\n',
        'id,body\n1,"hello, you"\n\ufeffid,body\n2,"a ""b""\nc é",\n',
        'body\nhello, you\n"a ""b""\nc é"\n',
    ],
)
def test_variants_are_read_like_the_clean_file(text):
    assert list(Corpus(put("a.csv", text), text_key="body")) == EXPECTED


@settings(max_examples=60)
@given(
    st.lists(st.text('a,;\t" \r\né\0'), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
)
def test_whatever_the_csv_module_writes(texts, delimiter, quoting, has_ids):
    rows = [["id", "text"], *enumerate(texts)]
    writer = csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting)
    writer.writerows(row if has_ids else row[1:] for row in rows)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "a.csv has (one column|a quote)")  # a few are ambiguous
        assert list(Corpus(put("a.csv", file.getvalue()))) == texts


@settings(max_examples=100)
@given(st.lists(st.tuples(*[st.text('a," \r\né')] * 3), max_size=4), st.integers(8, 200))
def test_several_fields_of_a_row_may_have_line_breaks(rows, block_size):
    csv.writer(file := io.StringIO()).writerows([["a", "b", "c", "id"], *((*r, 1) for r in rows)])
    path = put("a.csv", file.getvalue())
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as patch:
        warnings.filterwarnings("ignore", "a.csv has a quote")
        patch.setattr(limits, "BLOCK_SIZE", block_size)
        columns = [list(Corpus(path, text_key=name)) for name in "abc"]
    assert list(zip(*columns, strict=True)) == rows


def test_a_long_field_changes_no_limit_of_the_host():
    limit, text = csv.field_size_limit(), "word\n" * 200_000
    assert list(Corpus(put("a.csv", f'text\n"{text}"\n'))) == [text]
    assert csv.field_size_limit() == limit


def test_encodings_are_named_and_never_guessed():
    for encoding in "utf-16", "cp1252":
        path = put("a.tsv", CLEAN.encode(encoding))
        assert list(Corpus(path, text_key="body", encoding=encoding)) == EXPECTED
        with pytest.raises(DataError, match=r"a\.tsv is not valid utf-8 at byte offset (0|36) "):
            list(Corpus(path, text_key="body"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,words\n1,a\n", r"no column 'body' \(its columns: 'id', 'words'\)"),
        ("body,body\na,b\n", "several columns named 'body'"),
        ("Our posts\n\n" + CLEAN, "if line 3 is the header, delete the lines above it"),
        (CLEAN + "3,one, two\n", "line 5, has 3 fields, and the header has 2.*on_bad"),
        (CLEAN + "3\n", "line 5, has 1 field,"),
        (CLEAN + '3,"cut', "line 5, has a quoted field that is cut off"),
    ],
)
def test_what_is_ambiguous_is_named(text, message):
    with pytest.raises(DataError, match=rf"a\.csv.*{message}"):
        list(Corpus(put("a.csv", text), text_key="body"))


def test_quotes_that_are_just_text():
    path = put("a.tsv", 'id\ttext\n1\t"Yes," she said\n2\t"No\n')
    with pytest.raises(DataError, match=r"line 2, .*plain-tsv"), pytest.warns(match="plain-tsv"):
        list(Corpus(path))
    assert list(Corpus(path, format="plain-tsv")) == ['"Yes," she said', '"No']


def test_without_the_default_column_a_table_is_text():
    for name in "src/a.csv", "src/b.csv", "src/main.py":
        put(name, CLEAN)
    with pytest.warns(UserWarning, match=r"a\.csv has no column 'text'.*text_key.*plain") as seen:
        assert list(Corpus("src")) == [CLEAN] * 3
    assert len(seen) == 1
    assert list(Corpus("src", format="text")) == [CLEAN] * 3
    for options in {"text_key": "text"}, {"format": "csv"}:
        with pytest.raises(DataError, match="no column 'text'"):
            list(Corpus("src/*.csv", **options))
