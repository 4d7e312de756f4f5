"""CSV and TSV, as people and spreadsheets save them."""

import csv
import io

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
        "Reviews 2024,\n,\n" + CLEAN,
        "Our posts\n" + CLEAN,
        "Body\n" + CLEAN.replace("id,", "id;").replace(',"', ';"'),
        "Exported on,2024-01-31\n\n" + CLEAN,
        'Our posts\n\nbody\nhello, you\n"a ""b""\nc é"\n',
        CLEAN + "3,\n4,  \n",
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
    # A few of these are ambiguous unless the format is named.
    corpus = Corpus(put("a.csv", file.getvalue()), format="csv")
    assert list(corpus) == [text for text in texts if text.strip()]


@settings(max_examples=100)
@given(st.lists(st.tuples(*[st.text('a," \r\né')] * 3), max_size=4), st.integers(8, 200))
def test_several_fields_of_a_row_may_have_line_breaks(rows, block_size):
    csv.writer(file := io.StringIO()).writerows([["a", "b", "c", "id"], *((*r, 1) for r in rows)])
    path = put("a.csv", file.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "BLOCK_SIZE", block_size)
        columns = [list(Corpus(path, text_key=name)) for name in "abc"]
    assert columns == [[row[at] for row in rows if row[at].strip()] for at in range(3)]


@pytest.mark.parametrize("word", ["word ", "word\n"])
def test_a_long_field_changes_no_limit_of_the_host(word):
    """The csv module refuses such a field, unless its limit is raised for the whole process."""
    limit, text = csv.field_size_limit(), word * 200_000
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
        ("by,us\non,Monday\n" + CLEAN, "if line 3 is the header, delete the lines above it"),
        (CLEAN + "3,one, two\n", "line 5, has 3 fields, and the header has 2.*on_bad"),
        ("body\n1,a\n2,b\n", "one column in its header, but ',' in every row"),
        ("id,body,\n1,hello, you\n", "line 2, has 3 fields, and the header has 2"),
        ("id,body\n1,a\nbody,id\nb,2\n", "line 3, is a header with the columns in another"),
        ('body\n"a, b",\n', "line 2, has a quoted field"),
        (CLEAN.encode("utf-16-le").replace(b"\xe9", b"e"), "is not text.*UTF-16"),
        (CLEAN + "3\n", "line 5, has 1 field,"),
        (CLEAN + '3,"cut', "line 5, has a quoted field that is cut off"),
    ],
)
def test_what_is_ambiguous_is_named(text, message):
    with pytest.raises(DataError, match=rf"a\.csv.*{message}"):
        list(Corpus(put("a.csv", text), text_key="body"))


def test_quotes_that_are_just_text():
    path = put("a.tsv", 'id\ttext\n1\t"Yes," she said\n2\t"No\n')
    with pytest.raises(DataError, match=r"line 2, .*plain-tsv"):
        list(Corpus(path))
    assert list(Corpus(path, format="plain-tsv")) == ['"Yes," she said', '"No']


@pytest.mark.parametrize("rows_before", [0, 50_000])
def test_a_quote_that_would_join_rows_of_tsv(rows_before):
    rows = '0\t"Never, he said\n1\tb\n2\tc\n3\tthe end"\n'
    path = put("a.tsv", "id\ttext\n" + "7\tsome text\n" * rows_before + rows)
    with pytest.raises(
        DataError, match=rf"line {rows_before + 2}, has a quote that joins.*plain-tsv"
    ):
        list(Corpus(path, on_bad="skip"))
    assert len(list(Corpus(path, format="plain-tsv"))) == rows_before + 4
    assert len(list(Corpus(path, format="tsv"))) == rows_before + 1
    assert list(Corpus(put("b.tsv", 'id\ttext\n0\t"two\nlines"\n'))) == ["two\nlines"]


def test_a_table_without_the_column_is_an_error():
    path = put("set/a.csv", text := "id,sentence,label\n1,a,0\n")
    put("set/load.py", "import csv")
    for source in path, "set":
        with pytest.raises(DataError, match=r"its columns: 'id', 'sentence', 'label'.*text_key"):
            list(Corpus(source))
    assert list(Corpus("set", text_key="sentence")) == ["a"]
    assert list(Corpus(path, format="text")) == [text]
