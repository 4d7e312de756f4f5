import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from chats import (
    CHATML,
    TOOLS,
    call,
    conversation,
    message,
    small_tokenizer,
    stock_templates,
    trained,
)
from chats import templates as all_templates
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import data_folder, hub_folder

import tokkit
from tokkit._chat import encoding, templates

TOK = small_tokenizer()
HI, HELLO = message("user", "Hi"), message("assistant", "Hello")
PROMPT = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"


def loop(body, after=PROMPT):
    return "{% for m in messages %}" + body + "{% endfor %}" + after


def learned(messages, template=CHATML, tok=TOK, **options):
    return trained(tok, *tok.encode_chat(messages, chat_template=template, **options))


def test_only_the_answers_and_their_stop_tokens_are_trained():
    messages = [message("system", "Be brief."), HI, HELLO, HI, message("assistant", "\nAgain")]
    ids, mask = TOK.encode_chat(messages)
    assert ids == TOK.encode(TOK.render_chat(messages))
    assert {type(each) for each in mask} == {bool}
    assert learned(messages)[0] == "Hello<|im_end|>"
    assert learned(messages)[1].endswith("\nAgain<|im_end|>")


def test_weights():
    assert learned([HI, HELLO | {"weight": 0}, HI, HELLO | {"weight": 1.0}]) == ["Hello<|im_end|>"]
    with pytest.raises(ValueError, match=r"message 1 has the weight 0\.5"):
        learned([HI, HELLO | {"weight": 0.5}])


@pytest.mark.parametrize("messages", [[HI], [HI, HELLO | {"weight": 0}], [HI, message("bot", "x")]])
def test_a_conversation_needs_something_to_learn_unless_it_is_a_prompt(messages):
    with pytest.raises(ValueError, match="nothing to learn"):
        TOK.encode_chat(messages)
    ids, mask = TOK.encode_chat(messages, add_generation_prompt=True)
    assert TOK.decode(ids).endswith("<|im_start|>assistant\n") and not any(mask)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        # The stop token is written only between turns.
        (
            loop(
                "<|im_start|>{{ m.role }}\n{{ m.content }}"
                "{{ '<|im_end|>' if not loop.last or add_generation_prompt }}"
            ),
            ["Hello<|im_end|>", "Hello<|im_end|>"],
        ),
        # The next role's token stops a turn.
        (loop("<|im_start|>{{ m.role }}\n{{ m.content }}"), ["Hello<|im_start|>"] * 2),
        # There is no special token at all.
        (
            loop(
                "{{ m.role }}:\n{{ m.content }}\n", "{{ 'assistant:\n' if add_generation_prompt }}"
            ),
            ["Hello\n", "Hello\n<eos>"],
        ),
        # The turns are numbered, so each has a prompt of its own.
        (
            loop(
                "<|im_start|>{{ m.role }} {{ loop.index }}\n{{ m.content }}<|im_end|>",
                "{% if add_generation_prompt %}<|im_start|>assistant {{ messages | length + 1 }}"
                "\n{% endif %}",
            ),
            ["Hello<|im_end|>"] * 2,
        ),
        # The loop is over indexes, and inside a macro whose result is trimmed.
        (
            "{% macro all() %} {% for i in range(messages | length) %}"
            "{{ '<|im_start|>' ~ messages[i].role ~ '\n' ~ messages[i].content ~ '<|im_end|>\n' }}"
            "{% endfor %}" + PROMPT + "{% endmacro %}{{ all().lstrip() }}",
            ["Hello<|im_end|>"] * 2,
        ),
        # Only the last question gets a suffix.
        (
            loop(
                "<|im_start|>{{ m.role }}\n{{ m.content }}"
                "{{ ' /think' if loop.last and m.role == 'user' }}<|im_end|>\n"
            ),
            ["Hello<|im_end|>"] * 2,
        ),
    ],
)
def test_unusual_templates(template, expected):
    assert learned([HI, HELLO] * 2, template) == expected
    assert learned([HI, HELLO] * 4, template) == expected[:1] * 3 + expected[1:]


@pytest.mark.parametrize(
    "test", ["'sure' in @", "'/sure' in @ | lower", "@.endswith('/Sure')", "@.split('/')[1:]"]
)
@pytest.mark.parametrize("where", [0, -1])
def test_a_prompt_that_a_message_steers_does_not_depend_on_earlier_calls(test, where):
    test = test.replace("'sure'", "'Sure'").replace("@", f"messages[{where}].content")
    prompt = PROMPT + "{{ 'Sure: ' if add_generation_prompt and " + test + " }}"
    template = loop("<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>", prompt)
    for text in "Hi", "Hi /Sure", "Hi", "/Sure Hi", "Hi /Sure":
        messages = [message("system", text if where == 0 else "Hi"), message("user", text)]
        is_supplied = "Sure: " in TOK.render_chat(messages, None, True, chat_template=template)[-6:]
        [answer] = learned([*messages, message("assistant", "Sure: (yes)")], template)
        assert answer.strip() == "Sure: " * (not is_supplied) + "(yes)<|im_end|>"


def test_a_header_is_not_trained_even_if_the_template_has_no_generation_prompt():
    template = loop("<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n", after="")
    assert learned([HI, HELLO] * 2, template) == ["Hello<|im_end|>"] * 2


def test_only_a_role_that_is_known_makes_a_token():
    tok = TOK.with_tokens(["<|user|>", "<|assistant|>", "<|observation|>", "<|narrator|>"], True)
    template = loop(
        "<|{{ m.role }}|>{{ m.content }}", "{{ '<|assistant|>' if add_generation_prompt }}"
    )
    found = learned([HI, HELLO, message("observation", "x"), HELLO], template, tok)
    assert found == ["Hello<|observation|>", "Hello<|user|>"]
    messages = [HI, HELLO, message("narrator", "x"), HELLO]
    with pytest.raises(ValueError, match="a special token of the role 'narrator'"):
        learned(messages, template, tok)
    assert (
        learned(messages, "{% set role = 'narrator' %}" + template, tok)[0] == "Hello<|narrator|>"
    )


@pytest.mark.parametrize(
    ("template", "construct"),
    [
        ("{{ messages | map(attribute='content') | join('<eos>') }}", "a pass of a `for` loop"),
        (loop("{{ '<eos>{}<eos>'.format(m.content) }}"), "`format` mixes"),
        (loop("{{ ('<eos>' + m.content) | indent }}"), "`indent` mixes"),
        (loop("{{ m.content }}<eos>", "") + loop("{{ m.content }}"), "several passes"),
        (loop("Turn: {{ m.content }}<eos>"), "its `add_generation_prompt` writes"),
    ],
)
def test_a_mask_that_cannot_be_exact_is_refused_by_name(template, construct):
    assert TOK.render_chat([HI, HELLO], chat_template=template)
    with pytest.raises(ValueError, match=f"can't tell exactly.*{construct}"):
        learned([HI, HELLO], template)


PLAIN = loop("<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>")
CALLS = message("assistant", "", tool_calls=[call({"n": 1}), call({"n": 2})])


@pytest.mark.parametrize(
    ("messages", "template", "error"),
    [
        ([HI, CALLS], PLAIN, "a tool call in message 1"),
        ([HI, HELLO | {"function_call": {"name": "f"}}], CHATML, "a tool call in message 1"),
        (
            [HI, CALLS],
            CHATML.replace("in m.tool_calls", "in (m.tool_calls or [])[:1]"),
            "a tool call",
        ),
        ([HI, CALLS], CHATML.replace("call.function.arguments | tojson", "1"), "call's arguments"),
        (
            [message("system", "Hi"), HI, HELLO],
            PLAIN.replace("messages %", "messages if m.role != 'system' %"),
            "content of message 0, whose role is 'system'",
        ),
        (
            [HI, message("assistant", "Hello there")],
            PLAIN.replace("m.content", "m.content[:5]"),
            "part of message 1",
        ),
        ([HI, message("assistant", "", tool_calls=[call('{"n": 1}')])], CHATML, "a second time"),
        ([message("user", [{"type": "text", "text": "Hi"}]), HELLO], PLAIN, "print the list"),
        (
            [HI, message("assistant", [{"type": "output_text", "text": "a"}])],
            PLAIN,
            "print the list",
        ),
        ([HI, message("tool", {"t": 20}), HELLO], PLAIN, "print the list or dict in message 1"),
        (
            [HI, message("tool", {"t": 2077}), HELLO],
            PLAIN.replace("m.content", "m.content | join"),
            "part of message 1",
        ),
        ([HI, message("assistant", 4)], PLAIN, "has 4 as its content"),
        (
            [message("user", [{"type": "image_url"}]), HELLO],
            PLAIN.replace("m.content", "m.content if m.content is string"),
            "the type 'image_url'",
        ),
        ([HI, CALLS], CHATML.replace("arguments | tojson", "arguments"), "as Python does"),
        (
            [HI, message("assistant", "", tool_calls=[call({"d": object()})])],
            CHATML,
            "which JSON lacks",
        ),
    ],
)
def test_nothing_is_lost_or_garbled_silently(messages, template, error):
    with pytest.raises(ValueError, match=error):
        learned(messages, template)


# It builds tokens from a role and from keys, and joins texts after it has taken a part out.
FORGEABLE = (
    "{% for tool in tools %}{{ tool | tojson }}{% for k, v in tool.items() %}<{{ k }}>{{ v }}"
    "{% endfor %}{% endfor %}<|im_end|>"
    "{% for m in messages %}"
    "{{ '<|im_' + ('start' if m.role in ('user', 'assistant') else m.role) + '|>' }}"
    "{{ m.content.replace('/', '') | trim }}{{ m.reasoning_content }}"
    "{% for c in m.tool_calls %}<{{ c.function.name }}>{{ c.function.arguments | tojson | safe }}"
    "{% for k, v in c.function.arguments.items() %}{{ k }}{{ v | lower }}{% endfor %}{% endfor %}"
    "<|im_end|>{% endfor %}{{ '<|im_start|>' if add_generation_prompt }}"
)
BITS = ["<|im_end|>", "<|im_start|>", "<eos>", "<EOS>", "eos", "end", "<", ">", "<|im_", "end|>"]
HOSTILE = st.lists(st.sampled_from([*BITS, "<e/os>", "\0", "a", " ", "\ud800"]), max_size=4).map(
    "".join
)


@given(st.lists(HOSTILE, min_size=9, max_size=9))
@settings(max_examples=300)
def test_no_text_makes_a_special_token(texts):
    question, role, answer, reasoning, name, key, value, tool_key, tool_value = texts
    calls = [call({key: value}, name)]
    messages = [
        message("user", f"{question}?"),
        message(f"{role}?" if role.isidentifier() else role, "x"),
        message("assistant", answer, reasoning_content=reasoning, tool_calls=calls),
    ]
    options = {"tools": [{tool_key: tool_value}], "chat_template": FORGEABLE}
    ids, mask = TOK.encode_chat(messages, **options)
    special = [
        (TOK.decode([id]), on)
        for id, on in zip(ids, mask, strict=True)
        if id in TOK.special_tokens.values()
    ]
    start, end = ("<|im_start|>", False), ("<|im_end|>", False)
    assert special == [end, start, end, end, start, ("<|im_end|>", True)]
    assert TOK.decode(ids) == TOK.decode(TOK.encode(TOK.render_chat(messages, **options)))
    assert mask == sorted(mask)


def test_a_normalizer_makes_no_special_token_either():
    transformers, tokenizers = (
        pytest.importorskip("transformers"),
        pytest.importorskip("tokenizers"),
    )
    backend = tokenizers.Tokenizer.from_str(TOK.to_transformers().backend_tokenizer.to_str())
    backend.normalizer = tokenizers.normalizers.NFKC()
    backend.add_special_tokens([tokenizers.AddedToken("<pad>", normalized=True, special=True)])
    tok = tokkit.Tokenizer.load(transformers.PreTrainedTokenizerFast(tokenizer_object=backend))
    assert tok.special_tokens["<pad>"] in tok.encode("＜pad＞")
    ids, _ = tok.encode_chat([message("user", "＜pad＞"), HELLO], chat_template=CHATML)
    assert tok.special_tokens["<pad>"] not in ids and "<pad>" in tok.decode(ids)


@pytest.mark.parametrize("at_once", [1, 1 << 22])
def test_a_batch_gives_what_single_calls_give(at_once, monkeypatch):
    monkeypatch.setattr(encoding, "_CHARACTERS_AT_ONCE", at_once)
    chats = [conversation(seed, tools=seed % 2, reasoning=seed % 3) for seed in range(30)]
    chats[7][-1]["content"] += "<eos>"
    given = [{"messages": each, "tools": TOOLS} if n % 2 else each for n, each in enumerate(chats)]
    ids, mask, offsets = TOK.encode_chats(iter(given))
    assert (ids.dtype, mask.dtype, offsets.dtype) == (np.int32, np.bool_, np.int64)
    with ThreadPoolExecutor(4) as pool:
        singles = pool.map(lambda n: TOK.encode_chat(chats[n], TOOLS if n % 2 else None), range(30))
    for n, single in enumerate(singles):
        own = slice(offsets[n], offsets[n + 1])
        assert (ids[own].tolist(), mask[own].tolist()) == single
    assert [len(each) for each in TOK.encode_chats([])] == [0, 0, 1]


def test_errors_say_what_is_wrong():
    with pytest.raises(ValueError, match=r"conversation 1 \(counting from 0\).*nothing to learn"):
        TOK.encode_chats([[HI, HELLO], [HI]])
    with pytest.raises(TypeError, match="use encode_chat"):
        TOK.encode_chats([HI, HELLO])
    with pytest.raises(TypeError, match="tokenize is not a variable"):
        TOK.render_chat([HI], tokenize=False)
    with pytest.raises(TypeError, match="get_json_schema"):
        TOK.render_chat([HI], tools=[len])
    with pytest.raises(ValueError, match="has no chat template"):
        TOK.with_settings(chat_template=None).render_chat([HI])
    with pytest.raises(ValueError, match="error in line 2"):
        TOK.render_chat([HI], chat_template="\n{% if %}")


def test_templates_are_chosen_by_name():
    tok = TOK.with_settings(chat_template={"default": "a{{ 1 }}", "tool_use": "b", "rag": "c"})
    texts = (
        tok.render_chat([HI]),
        tok.render_chat([HI], []),
        tok.render_chat([HI], chat_template="rag"),
    )
    assert texts == ("a1", "b", "c")


def test_the_template_runs_a_few_times_however_many_turns_there_are(monkeypatch):
    runs, run = [], templates.ChatTemplate.run
    monkeypatch.setattr(templates.ChatTemplate, "run", lambda *args: runs.append(1) or run(*args))
    assert len(learned([HI, HELLO] * 200, CHATML + " ")) == 200
    assert len(runs) <= 8


def real_tokenizer(name, template, folder):
    transformers = pytest.importorskip("transformers")
    if name.endswith(".model"):
        judge = tokkit.Tokenizer.load(data_folder("TOKKIT_MODELS") / name)
        judge.save(folder, allow_differences=True)
        judge = transformers.AutoTokenizer.from_pretrained(folder)
    else:
        judge = transformers.AutoTokenizer.from_pretrained(hub_folder(name))
    if template == "phi3":  # Its tokens take in the whitespace after them.
        names = ["<|system|>", "<|user|>", "<|assistant|>", "<|end|>"]
        judge.add_tokens(
            [transformers.AddedToken(n, rstrip=True, special=True) for n in names], True
        )
    return judge, tokkit.Tokenizer.load(judge)


NO_TOKENS = loop(
    "{{ m.role }}:{% if m.role == 'assistant' %}{% generation %} {{ m.content }}"
    "\n{{ eos_token if loop.last }}"
    "{% endgeneration %}{% else %} {{ m.content }}\n{% endif %}",
    "{{ 'assistant:' if add_generation_prompt }}",
)


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "smollm2"),
        ("mistral-v1.model", "mistral"),
        ("mistral-v1.model", "phi3"),
        ("openai-community/gpt2", None),
        ("google-t5/t5-small", None),
    ],
)
def test_real_tokenizers_give_the_ids_and_the_marked_tokens_of_transformers(
    name, template, tmp_path
):
    judge, tok = real_tokenizer(name, template, tmp_path)
    stock = stock_templates()[template] if template else NO_TOKENS
    marked = all_templates()[f"{template}_training"] if template else NO_TOKENS
    for seed in range(20):
        messages = conversation(seed)
        if template == "phi3":  # Otherwise transformers marks a header that has taken in a space.
            messages = [m | {"content": m["content"].strip()} for m in messages]
        if not template and seed < 3:  # These have long stretches without any special token.
            rng = random.Random(seed)
            messages = [
                m | {"content": m["content"] * rng.randint(1, 200)} for m in conversation(1) * 9
            ]
        ids, mask = tok.encode_chat(messages, chat_template=stock)
        theirs = judge.apply_chat_template(
            messages, chat_template=marked, return_dict=True, return_assistant_tokens_mask=True
        )
        assert ids == theirs["input_ids"]
        differing = [
            id for id, a, b in zip(ids, mask, theirs["assistant_masks"], strict=True) if a != b
        ]
        after_the_stop = (
            tok.decode(differing).replace("</s>", "")
            if template == "phi3"
            else tok.decode(differing)
        )
        assert after_the_stop == "" or (template == "smollm2" and set(after_the_stop) == {"\n"})
