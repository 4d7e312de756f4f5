"""Writes the same documents in each format, with the libraries that people use for it."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from samples import END, random_document

from tokkit import Corpus

DOCUMENTS = [random_document(seed, seed % 50) for seed in range(1, 200)]


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


COMPRESSORS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress, ".zst": zstd}


def tar(members, **options):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", **options) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def zip_of(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def wet(documents, kind="conversion"):
    from warcio.warcwriter import WARCWriter

    writer = WARCWriter(file := io.BytesIO(), gzip=False)
    writer.write_record(writer.create_warcinfo_record("a.wet", {"software": "a test"}))
    for text in documents:
        payload = io.BytesIO(text.encode("utf-8", "surrogateescape"))
        writer.write_record(writer.create_warc_record("urn:page", kind, payload))
    return file.getvalue()


def arrow_stream(columns):
    with tempfile.TemporaryDirectory() as folder:
        pytest.importorskip("datasets").Dataset.from_dict(columns).save_to_disk(folder)
        return next(Path(folder).glob("*.arrow")).read_bytes()


def content(name, documents):
    columns, file = {"id": list(range(len(documents))), "text": documents}, io.BytesIO()
    if name.endswith(".parquet"):
        pq.write_table(pa.table(columns), file, 37)
    elif name.endswith(".feather"):
        pyarrow.feather.write_feather(pa.table(columns), file, chunksize=37)
    elif ".arrow" in name:
        return arrow_stream(columns)
    elif ".csv" in name or ".tsv" in name:
        import pandas

        options = {"sep": "," if ".csv" in name else "\t", "lineterminator": "\r\n"}
        return pandas.DataFrame(columns).to_csv(index=False, **options).encode()
    elif ".wet" in name:
        return wet(documents)
    elif any(suffix in name for suffix in (".tar", ".tgz", ".zip")):
        members = {f"texts/{n:05}.txt": (text + END).encode() for n, text in enumerate(documents)}
        return zip_of(members) if ".zip" in name else tar(members)
    elif ".txt" in name:
        return "".join(text + END for text in documents).encode()
    else:
        records = [{"id": index, "text": text} for index, text in enumerate(documents)]
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        return (json.dumps(records, indent=1) if "array" in name else "".join(lines)).encode()
    return file.getvalue()


def write(name, documents=DOCUMENTS):
    """The documents, in the format that the name's suffixes say."""
    path = Path(name)
    compress = COMPRESSORS.get(path.suffix.lower().replace("tgz", "gz"), bytes)
    return put(path, compress(content(name.lower(), documents)))


def corpus_of(name, *others, **options):
    """The corpus of what `write` wrote. Only plain text has a separator."""
    is_text = any(suffix in str(name).lower() for suffix in (".txt", ".tar", ".tgz", ".zip"))
    return Corpus([name, *others], **{"separator": END} if is_text else {}, **options)


def put(name, data):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path
