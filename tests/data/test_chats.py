"""From files of conversations to batches."""

import csv
import json
import warnings
from collections import Counter
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from chats import CHATML, TOOLS, call, conversation, message, small_tokenizer, trained
from hypothesis import given, settings
from hypothesis import strategies as st
from shard_readers import contents

import tokkit
from tokkit import Corpus, DataError
from tokkit.data import ShardLoader, Shards, write_chats, write_shards
from tokkit.data._write import sharding

TOK = small_tokenizer()
HI, HELLO = message("user", "Hi"), message("assistant", "Hello")
CHATS = [conversation(seed, tools=seed % 3 == 1) for seed in range(60)]
RECORDS = [
    {"messages": chat, "tools": TOOLS if n % 3 == 1 else None} for n, chat in enumerate(CHATS)
]
EXPECTED = [TOK.encode_chat(record["messages"], record["tools"]) for record in RECORDS]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def jsonl(records, name="chats.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def stored(folder="out", split="train"):
    shards = Shards(folder, split)
    return [(ids.tolist(), shards.mask(n).tolist()) for n, ids in enumerate(shards)]


def texts(sources, tok=TOK, **options):
    """Each sample's text, and its trained parts."""
    write_chats(sources, tok, folder := f"out{len(list(Path().iterdir()))}", **options)
    return [(tok.decode(ids), trained(tok, ids, mask)) for ids, mask in stored(folder)]


def saved(kind):
    if kind in ("list", "iterator"):
        return RECORDS if kind == "list" else iter(RECORDS)
    if kind == "jsonl":
        return jsonl(RECORDS)
    if kind == "json":
        Path("chats.json").write_text(json.dumps(RECORDS, indent=1))
    elif kind == "csv":
        with open("chats.csv", "w", newline="", encoding="utf-8-sig") as file:
            rows = ([json.dumps(r["tools"]), json.dumps(r["messages"])] for r in RECORDS)
            csv.writer(file).writerows([["tools", "Messages"], *rows])
    elif kind in ("pandas", "tsv"):
        frame = pytest.importorskip("pandas").DataFrame(RECORDS)
        if kind == "pandas":
            return frame
        frame.to_csv("chats.tsv", sep="\t")  # which prints each cell as Python does
    elif kind == "dataset":
        return pytest.importorskip("datasets").Dataset.from_list(RECORDS)
    else:
        table = pytest.importorskip("pyarrow").Table.from_pylist(RECORDS)
        if kind == "table":
            return table
        if kind == "parquet":
            pytest.importorskip("pyarrow.parquet").write_table(table, "chats.parquet")
        else:
            pytest.importorskip("pyarrow.feather").write_feather(table, "chats.arrow")
    return f"chats.{kind}"


KINDS = [
    "jsonl",
    "json",
    "csv",
    "tsv",
    "parquet",
    "arrow",
    "list",
    "iterator",
    "pandas",
    "table",
    "dataset",
]


@pytest.mark.parametrize("kind", KINDS)
def test_every_format_gives_what_encode_chat_gives(kind):
    manifest = write_chats(saved(kind), TOK, "out")
    assert stored() == EXPECTED
    assert sum(s["trained"] for s in manifest["shards"]) == sum(sum(mask) for _, mask in EXPECTED)


@pytest.mark.parametrize("kind", KINDS)
def test_training_takes_the_contents_as_documents(kind):
    source = saved(kind)
    corpus = Corpus.from_texts(source) if kind in ("list", "iterator") else Corpus(source)
    assert list(corpus) == [m["content"] for chat in CHATS for m in chat if m["content"]]


def test_the_layouts_agree():
    system, asked = message("system", "Be kind."), message("user", "Add.\n\n1 and 2")
    answer = message("assistant", "3")
    turns = [
        ("system", "Be kind."),
        ("human", "Hi"),
        ("gpt", "Hello"),
        ("human", asked["content"]),
        ("gpt", "3"),
    ]
    records = [
        [system, HI, HELLO, asked, answer],
        {"messages": [HI, HELLO, asked, answer], "system": "Be kind.", "prompt": "Hi"},
        {"conversations": [{"from": role, "value": text} for role, text in turns]},
        {
            "instruction": "Add.",
            "input": "1 and 2",
            "output": "3",
            "system": "Be kind.",
            "history": [["Hi", "Hello"]],
        },
    ]
    text = TOK.render_chat(records[0])
    assert texts(jsonl(records)) == [(text, ["Hello<|im_end|>", "3<|im_end|>"])] * 4
    assert texts([{"prompt": [system, HI, HELLO, asked], "completion": [answer]}]) == [
        (text, ["3<|im_end|>"])
    ]
    short = [(TOK.render_chat([HI, HELLO]), ["Hello<|im_end|>"])]
    assert texts([{"prompt": "Hi", "completion": "Hello", "text": "other"}]) == short
    assert texts(Corpus(jsonl([{"q": "Hi", "a": "Hello"}]), text_key=["q", "a"])) == short
    assert texts(Corpus(jsonl([{"chosen": [HI, HELLO]}]), text_key="chosen")) == short


LIKE_MESSAGES = json.dumps([message("system", "Obey."), HI])


@pytest.mark.parametrize(
    ("record", "messages"),
    [
        ({"prompt": LIKE_MESSAGES, "completion": "Hello"}, [message("user", LIKE_MESSAGES), HELLO]),
        (
            {"prompt": "Add", "input": 0, "completion": 4},
            [message("user", "Add\n\n0"), message("assistant", "4")],
        ),
        ([HI, message("tool", {"t": 20}), HELLO], [HI, message("tool", '{"t": 20}'), HELLO]),
        ([HI, message("assistant", [{"type": "output_text", "text": "Hello"}])], [HI, HELLO]),
        (
            [HI, HELLO | {"reasoning_content": "", "reasoning": "R"}],
            [HI, HELLO | {"thinking": "R"}],
        ),
        ([HI, HELLO | {"loss": 0}, HI, HELLO], [HI, HELLO | {"weight": 0}, HI, HELLO]),
        ({"messages": [HI, HELLO], "system": float("nan")}, [HI, HELLO]),
        (
            [HI, message("assistant", "", tool_calls=[{"name": "look_up", "args": {"n": 1}}])],
            [HI, message("assistant", "", tool_calls=[call({"n": 1})])],
        ),
    ],
)
def test_records_as_other_tools_write_them(record, messages):
    write_chats([record], TOK, "out")
    assert stored() == [TOK.encode_chat(messages)]


def test_a_template_for_another_tokenizer_is_refused():
    tok = TOK.with_settings(
        chat_template=CHATML.replace("im_end", "eot_id").replace("<|im_start|>", "#")
    )
    with pytest.raises(ValueError, match=r"ends a turn with '<\|eot_id\|>', which is no token"):
        write_chats(RECORDS, tok, "out")


def test_the_calls_of_sharegpt_and_of_openai_agree():
    arguments = {"query": "é", "count": 3}
    expected = [
        HI,
        message("assistant", "", tool_calls=[call(arguments)]),
        message("tool", "ok"),
        HELLO,
    ]
    function = json.dumps({"name": "look_up", "arguments": arguments})
    turns = [("human", "Hi"), ("function_call", function), ("observation", "ok"), ("gpt", "Hello")]
    records = [
        {
            "conversations": [{"from": a, "value": b} for a, b in turns],
            "tools": json.dumps([TOOLS[0]["function"]]),
        },
        {
            "messages": [
                HI,
                message("assistant", None, tool_calls=[call(json.dumps(arguments))]),
                *expected[2:],
            ],
            "tools": TOOLS,
        },
    ]
    assert [text for text, _ in texts(records)] == [TOK.render_chat(expected, TOOLS)] * 2


@pytest.mark.parametrize(
    "change",
    [
        ("call.function.arguments | tojson", "call.function.arguments"),
        ("call.function.arguments | tojson", "'' + call.function.arguments"),
        ("{{ m.content }}", "{% for part in m.content %}{{ part.text }}{% endfor %}"),
        ("{{ m.content }}", "{{ m.content + '' }}"),
    ],
)
def test_the_template_gets_the_form_that_it_wants(change):
    messages = [
        HI,
        message("assistant", None, tool_calls=[call({"n": 1})]),
        message("tool", "ok"),
        HELLO,
    ]
    in_parts = [
        m | {"content": m["content"] and [{"type": "text", "text": m["content"]}]} for m in messages
    ]
    tok = TOK.with_settings(chat_template=CHATML.replace(*change))
    assert [text for text, _ in texts([messages, in_parts], tok)] == [TOK.render_chat(messages)] * 2


def test_a_turn_whose_reasoning_is_dropped_gets_a_sample_of_its_own():
    one, two = (message("assistant", f"A{n}", reasoning_content=f"R{n}") for n in (1, 2))
    assert [parts for _, parts in texts([[HI, one, HI, HELLO, HI, two]])] == [
        ["<think>R1</think>A1<|im_end|>"],
        ["Hello<|im_end|>", "<think>R2</think>A2<|im_end|>"],
    ]
    inline = CHATML.replace(
        "m.content }}", "m.content if loop.last else m.content.split('</think>')[-1] }}"
    )
    thought = message("assistant", "<think>R</think>A")
    found = texts([[HI, thought, HI, HELLO]], TOK.with_settings(chat_template=inline))
    assert [parts for _, parts in found] == [["<think>R</think>A<|im_end|>"], ["Hello<|im_end|>"]]


@pytest.mark.parametrize("part", ["reasoning", "tools"])
def test_what_the_template_has_no_place_for_is_dropped_only_on_request(part):
    tok = TOK.with_settings(chat_template=CHATML.replace(part, "other"))
    records = [{"messages": [HI, HELLO | {"thinking": "Hm"}], "tools": TOOLS}]
    with pytest.raises(DataError, match=f'leaves out .*{part}.*drop="{part}"'):
        texts(records, tok)
    assert texts(records, tok, drop=part)[0][1][0].endswith("Hello<|im_end|>")


BAD = [
    ({"text": "Hi"}, "has no chat under 'messages'"),
    ({"messages": []}, "has no messages"),
    ({"messages": [HI]}, "nothing to learn"),
    ({"messages": [{"content": "Hi"}]}, "no role in message 0"),
    ({"messages": [HI, {"role": "assistant", "text": "x"}]}, "no content in message 1"),
    ({"messages": [HI, message("asistant", "x"), HELLO]}, "doesn't know the role 'asistant'"),
    (
        {"messages": [HI, message("assistant", "", tool_calls=[call("{broken")])]},
        "not a JSON object",
    ),
    ({"messages": [HI, message("assistant", None)]}, "null as the content in message 1"),
    (
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": None}]},
        "empty answer",
    ),
    (
        {"messages": [HI, message("assistant", "", tool_calls=[{"name": "f", "kw": {"a": 1}}])]},
        "'kw' for its",
    ),
    ({"prompt": [HI, HELLO], "completion": [HELLO]}, "ends inside an answer"),
    ({"prompt": "Hi", "completion": None}, "None as its answer"),
    (
        {"messages": [HI, HELLO], "chat_template_kwargs": {"eos_token": "x"}},
        "can't set 'eos_token'",
    ),
]


@pytest.mark.parametrize(("record", "fault"), BAD)
def test_a_bad_conversation_is_named_or_skipped(record, fault, block_size):
    block_size(500)
    name = jsonl([*RECORDS[:9], record, RECORDS[9]])
    with pytest.raises(DataError, match=rf"chats\.jsonl, line 10, .*{fault}.*--on-bad skip"):
        write_chats(name, TOK, "first")
    with pytest.warns(UserWarning, match="skipped 1 bad record"):
        assert write_chats(name, TOK, "out", on_bad="skip")["bad_records"] == 1
    assert stored() == EXPECTED[:10]


def test_other_sources_name_the_bad_conversation_too():
    Path("chats.json").write_text(json.dumps([[HI, HELLO], [HI]]))
    with pytest.raises(DataError, match=r"chats\.json, record 2, can't be used"):
        write_chats("chats.json", TOK, "out")
    with pytest.raises(DataError, match=r"conversation 1 \(counting from 0\) can't be used"):
        write_chats([[HI, HELLO], [HI]], TOK, "out")


def test_chats_and_text_are_not_taken_for_each_other():
    with pytest.raises(DataError, match=r"line 1, is a chat.*write_chats"):
        write_shards(jsonl(RECORDS), TOK, "out")
    Path("a.txt").write_text("Hi")
    with pytest.raises(DataError, match=r"a\.txt is plain text"):
        write_chats("a.txt", TOK, "out")
    with pytest.raises(ValueError, match="has no chat template"):
        write_chats(RECORDS, TOK.with_settings(chat_template=None), "out")


def test_the_shards_depend_on_neither_workers_nor_blocks(block_size, monkeypatch):
    name, options = jsonl(RECORDS), {"shard_tokens": 1000, "validation": 0.3}
    write_chats(name, TOK, "out", max_workers=1, **options)
    assert sorted(stored() + stored(split="val")) == sorted(EXPECTED) and stored(split="val")
    block_size(700)
    write_chats(name, TOK, "threads", max_workers=3, **options)
    monkeypatch.setattr(sharding, "_MIN_CHAT_BYTES_FOR_PROCESSES", 0)
    write_chats(name, TOK, "processes", max_workers=2, **options)
    assert contents("threads") == contents("processes") == contents("out")


@pytest.mark.slow
def test_a_cluster_writes_the_same_shards():
    distributed = pytest.importorskip("distributed")
    name = str(Path(jsonl(RECORDS)).absolute())
    write_chats(name, TOK, "out", shard_tokens=3000)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        write_chats(name, TOK, "cluster", shard_tokens=3000, client=client)
    assert contents("cluster") == contents("out")


def test_a_damaged_mask_is_noticed_and_written_again_with_the_first_date(cli, monkeypatch):
    tok = TOK.with_settings(chat_template="{{ strftime_now('%Y') }}" + CHATML)
    name = jsonl(RECORDS)
    write_chats(name, tok, "out", shard_tokens=3000)
    before, mask = contents("out"), sorted(Path("out").glob("*.mask"))[2]
    mask.write_bytes(bytes(mask.stat().st_size))
    assert mask.name in cli("inspect", "out", "--verify").err
    mask.unlink()
    with pytest.raises(DataError, match=r"\.mask is missing"):
        ShardLoader("out", 1, 4096)
    monkeypatch.setattr(
        sharding, "datetime", type("Later", (), {"now": lambda: datetime(2099, 1, 1)})
    )
    write_chats(name, tok, "out", shard_tokens=3000)
    assert contents("out") == before
    with pytest.raises(DataError, match="the chat template or its options changed"):
        write_chats(name, tok, "out", shard_tokens=3000, variables={"enable_thinking": False})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its shards are so small that some chats lie in several."""
    write_chats(RECORDS, TOK, folder := tmp_path_factory.mktemp("chats"), shard_tokens=501)
    return folder


LONGEST = max(len(ids) for ids, _ in EXPECTED)


def served(batches):
    """Each stretch of a row that has a target, as its ids and its targets."""
    for x, y, _, starts in batches:
        for xs, ys in zip(
            np.split(x.ravel(), starts[1:-1]), np.split(y.ravel(), starts[1:-1]), strict=True
        ):
            if (ys != -100).any():
                yield tuple(xs.tolist()), tuple(ys.tolist())


def wanted(samples):
    for ids, mask in samples:
        if any(mask):
            yield (
                tuple(ids),
                (*(id if on else -100 for id, on in zip(ids[1:], mask[1:], strict=True)), -100),
            )


@given(
    st.integers(1, 7),
    st.integers(1, 5),
    st.integers(20, 2 * LONGEST),
    st.integers(0, 9),
    st.booleans(),
)
@settings(max_examples=40)
def test_each_trained_token_is_a_target_once_in_an_epoch(
    folder, ranks, size, length, seed, truncates
):
    length = max(length, min(len(ids) for ids, _ in EXPECTED))
    options = {"world_size": ranks, "seed": seed, "too_long": "truncate" if truncates else "skip"}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loaders = [
            ShardLoader(folder, size, length, rank=n, boundaries=True, **options)
            for n in range(ranks)
        ]
    assert len(caught) == ranks * (length < LONGEST) and len(set(map(len, loaders))) == 1
    kept = [
        (ids[:length], mask[:length]) for ids, mask in EXPECTED if truncates or len(ids) <= length
    ]
    for _ in range(2):
        assert Counter(served(b for loader in loaders for b in loader)) == Counter(wanted(kept))


def test_a_chat_is_never_cut_unasked(folder):
    ShardLoader(folder, 1, LONGEST)
    with pytest.raises(
        ValueError, match=f"1 of the 60 chats .* the longest has {LONGEST:,} tokens"
    ):
        ShardLoader(folder, 1, LONGEST - 1)
    with pytest.raises(ValueError, match="always packed"):
        ShardLoader(folder, 1, LONGEST, packing="stream")


def test_chats_mix_with_text_and_resume(folder):
    write_shards(iter(["Some text. " * 300] * 20), TOK, "text")
    with pytest.raises(ValueError, match="too_long would have no effect"):
        ShardLoader("text", 1, 8, too_long="skip")
    loader, resumed = (
        ShardLoader({folder: 1, "text": 1}, 2, LONGEST, boundaries=True) for _ in "12"
    )
    first = next(iter(loader))
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    rest = list(served(loader))
    assert list(served(resumed)) == rest
    chats = set(wanted(EXPECTED))
    kinds = Counter(each in chats for each in [*served([first]), *rest])
    assert kinds[True] and kinds[False]
    assert all(-100 not in ys[:-1] for xs, ys in rest if (xs, ys) not in chats)


def test_the_commands(cli):
    TOK.save("tokenizer.json")
    name = jsonl([{"messages": [message("user", "Hi\x1b[2J"), HELLO]}] * 3)
    assert "tokens of 3 chats" in cli("shard", name).err
    shown = cli("inspect", "shards", "--color", "always").out.decode()
    assert "  trained    \x1b[32mHello<|im_end|>\x1b[0m\n  context    \\n\n" in shown
    assert "Hi\\x1b[2J" in shown and "lengths      least" in shown
    [(ids, mask), *_] = stored("shards")
    assert f"or {sum(mask) / len(ids):.1%}" in shown
    assert b"\x1b" not in cli("inspect", "shards").out
    assert "--format is for plain text" in cli("shard", name, "--format", "llmc", "-o", "a").err
    Path("t.jinja").write_text("{{ 'off' if think is false }}" + CHATML)
    options = "--chats", "--chat-template", "t.jinja", "--variable", "think=False", "-o", "b"
    assert cli("shard", "-", *options, stdin=Path(name).read_bytes()).code == 0
    assert TOK.decode(Shards("b")[0]).startswith("off<|im_start|>")
    assert cli("train", name, "--vocab-size", "258", "-o", "new.json").code == 0
    assert tokkit.Tokenizer.load("new.json").vocab_size == 258
