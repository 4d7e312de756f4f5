"""Chat templates, a tokenizer that has all their tokens, and generated conversations."""

import functools
import random
import re
from itertools import groupby

import pytest
from samples import data_folder, python_sources

import tokkit

CHATML = (
    "{% if tools %}<|im_start|>system\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.reasoning_content and loop.last %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    "{{ m.content }}"
    "{% for call in m.tool_calls %}"
    "<call>{{ call.function.name }} {{ call.function.arguments | tojson }}</call>"
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "look_up",
            "description": 'Looks <it> up, in São Paulo\'s "index".',
            "parameters": {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": "what to find"},
                    "count": {"type": "integer", "description": "how many"},
                },
                "required": ["query"],
            },
        },
    }
]
_TAG = re.compile(
    r"<[|｜][^<>\s'+~{}]*[|｜]>|<\|\w+>|<\w+\|>|<(?:start|end)_of_\w+>|\[/?[A-Z_]{4,}\]|</"
    r"?assistant>|</s>"
)
_WORDS = [
    "the",
    "Größe",
    "日本語",
    "x<y",
    "[1, 2]",
    "{a}",
    '"b"',
    "it's",
    "👍",
    "\n",
    "\n\n",
    "  ",
    "\\",
]


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def call(arguments, name="look_up", id="call00001"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


@functools.cache
def small_tokenizer():
    special = ["<|im_start|>", "<|im_end|>", "<eos>"]
    texts = [*python_sources(5), "assistant\n\n user system\n" * 99]
    tok = tokkit.bpe.train(iter(texts), 600, special_tokens=special)
    return tok.with_settings(chat_template=CHATML, eos_token="<eos>")


def trained(tok, ids, mask):
    """The text of each run of trained ids."""
    runs = groupby(zip(ids, mask, strict=True), lambda pair: bool(pair[1]))
    return [tok.decode([id for id, _ in run]) for is_trained, run in runs if is_trained]


@functools.cache
def templates():
    """TRL's copies of published templates, and those in which it has marked the turns."""
    files = sorted((data_folder("TOKKIT_MODELS") / "templates").glob("*.jinja"))
    if not files:
        pytest.skip("there are no templates in TOKKIT_MODELS")
    return {file.stem: file.read_text("utf-8") for file in files}


def stock_templates():
    return {name: text for name, text in templates().items() if not name.endswith("_training")}


@functools.cache
def for_all_templates():
    """transformers's tokenizer, with the tokens of every template, and the same one in tokkit."""
    transformers = pytest.importorskip("transformers")
    judge = transformers.PreTrainedTokenizerFast(
        tokenizer_object=small_tokenizer().to_transformers().backend_tokenizer,
        bos_token="<bos>",
        eos_token="<eos>",
    )
    tags = {tag for text in templates().values() for tag in _TAG.findall(text)}
    judge.add_tokens(sorted(tags | {"<|tool|>", "<|system|>"}), special_tokens=True)
    judge.add_tokens(["<think>", "</think>", "<tool_call>", "</tool_call>"])
    return judge, tokkit.Tokenizer.load(judge)


def conversation(seed, tools=False, reasoning=False, parts=False):
    """The last thing that message n says is the word `endNx`, which no template alters."""
    rng, messages = random.Random(seed), []

    def words(end="end"):
        text = " ".join(rng.choices(_WORDS, k=rng.randrange(4)))
        return f"{rng.choice(['', ' ', chr(10)])}So {text} {end}{len(messages)}x"

    def add(role, content, **more):
        if role == "assistant" and reasoning and rng.random() < 0.8:
            more["reasoning_content"] = words("why")
        as_parts = parts and content
        messages.append(
            message(role, [{"type": "text", "text": content}] if as_parts else content, **more)
        )

    if seed % 3 == 0:
        add("system", words())
    for _ in range(rng.randint(1, 3)):
        add("user", words())
        for _ in range(rng.randrange(3) if tools else 0):
            ids = [f"call{len(messages):03}{n:02}" for n in range(1 + (seed % 4 == 1))]
            calls = [call({"count": 3, "query": words()}, id=id) for id in ids]
            add("assistant", "", tool_calls=calls)
            for id in ids:
                add("tool", words(), tool_call_id=id, name="look_up")
        add("assistant", words())
    if tools and seed % 2:  # It ends with a call.
        messages.pop()
        add("assistant", "", tool_calls=[call({"count": 3, "query": words()})])
    return messages
