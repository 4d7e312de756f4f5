"""Published templates, judged by transformers, by rendering prefixes, and by TRL's copies."""

import json
import re
from collections import defaultdict
from os.path import commonprefix

import pytest
from chats import TOOLS, conversation, for_all_templates, stock_templates, templates, trained

# The tokens at which these models stop generating.
STOP = re.compile(
    r"<\|(im_end|eot_id|eot|end|return|call|END_OF_TURN_TOKEN|content_model_end_sampling)\|>"
    r"|<eos>|<end_of_(turn|utterance)>|<turn\|>|<\|tool_response>|</assistant>|<｜end▁of▁sentence｜>"
    r"|<\|(user|observation)\|>|</s>"
)
# DiffusionGemma writes this after a tool's result, where its generation prompt has none.
HEADER = re.compile(r"(\w+<\|\"\|>\}<tool_response\|><\|turn>model\n)?")
# These take content only as a list of parts.
ONLY_PARTS = ["idefics2", "idefics3", "llava_next", "smolvlm"]


def cases(name):
    """Each is the messages, and the other arguments."""
    for seed in range(12):
        kinds = {"tools": seed % 4 in (1, 2), "reasoning": seed >= 6}
        messages = conversation(seed, **kinds, parts=name in ONLY_PARTS and seed < 6)
        options = {"tools": TOOLS if kinds["tools"] else None}
        yield (
            messages,
            options | [{}, {"enable_thinking": False}, {"enable_thinking": True}][seed % 5 % 3],
        )
    messages = conversation(2, tools=True)
    for each in (call for message in messages for call in message.get("tool_calls", ())):
        each["function"]["arguments"] = json.dumps(each["function"]["arguments"])
    yield messages, {"tools": TOOLS}
    yield conversation(1, parts=True), {}


def outcome(function, *args, **options):
    try:
        return function(*args, **options)
    except Exception as error:
        return error


def test_there_are_enough_templates():
    assert len(stock_templates()) == 108


@pytest.mark.parametrize("group", range(4))
def test_the_text_is_that_of_transformers(group):
    judge, tok = for_all_templates()
    compared = 0
    for name, template in list(stock_templates().items())[group::4]:
        for n, (messages, options) in enumerate(cases(name)):
            options |= {"chat_template": template, "add_generation_prompt": n % 2 == 1}
            theirs = outcome(judge.apply_chat_template, messages, tokenize=False, **options)
            ours = outcome(tok.render_chat, messages, **options)
            if isinstance(theirs, str):
                assert ours == theirs, (name, n)
                compared += 1
            else:
                assert isinstance(ours, ValueError), (name, n, theirs)
    assert compared > 250


def spans_by_prefixes(render, messages, text):
    """A turn starts where it departs from its prompt, and ends at the next stop token."""
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            prompt, before = (
                render(messages[:index], add_generation_prompt=True),
                f"end{index - 1}x",
            )
            at = text.rindex(before)
            start = at + len(commonprefix([prompt[prompt.rindex(before) :], text[at:]]))  # noqa: RUF071
            start = max(start, HEADER.match(text, at).end())
            stop = STOP.search(text, text.rindex(f"end{index}x"))
            yield start, stop.end() if stop else len(text)


def mask_of(spans, offsets):
    spans = list(spans)
    return [any(a < end and b > start for start, end in spans) for a, b in offsets]


@pytest.mark.parametrize("group", range(4))
def test_masks_are_those_of_rendering_each_prefix(group):
    judge, tok = for_all_templates()
    for name, template in list(stock_templates().items())[group::4]:
        masked = 0
        for n, (messages, options) in enumerate(cases(name)):
            options |= {"chat_template": template}

            def render(messages, options=options, **more):
                return judge.apply_chat_template(messages, tokenize=False, **options, **more)

            if isinstance(result := outcome(tok.encode_chat, messages, **options), Exception):
                causes = "refuses these|leaves out|a second time|print the list"
                assert isinstance(result, ValueError) and re.search(causes, str(result)), (name, n)
                continue
            (ids, mask), text = result, render(messages)
            if not STOP.search(text, text.rindex(f"end{len(messages) - 1}x")):
                is_call = "tool_calls" in messages[-1]
                text += ("<|observation|>" if is_call else "<|user|>") if "glm" in name else "<eos>"
            expected = judge(text, add_special_tokens=False, return_offsets_mapping=True)
            assert ids == expected["input_ids"], (name, n)
            spans = spans_by_prefixes(render, messages, text)
            theirs = mask_of(spans, expected["offset_mapping"])
            assert trained(tok, ids, mask) == trained(tok, ids, theirs), (name, n)
            assert mask == theirs
            masked += 1
        assert masked >= 2, name


def differences_from_trl():
    """For each way in which a trained text differs from that of TRL's copy, the templates."""
    judge, tok = for_all_templates()
    found = defaultdict(set)
    for name, template in stock_templates().items():
        marked = templates().get(f"{name}_training", template)
        for messages, options in cases(name) if "endgeneration" in marked else ():
            options |= {"return_dict": True, "return_assistant_tokens_mask": True}
            theirs = outcome(judge.apply_chat_template, messages, chat_template=marked, **options)
            del options["return_dict"], options["return_assistant_tokens_mask"]
            ours = outcome(tok.encode_chat, messages, chat_template=template, **options)
            if isinstance(theirs, Exception) or isinstance(ours, Exception):
                continue
            ids, mask = theirs["input_ids"], theirs["assistant_masks"]
            if ours[0][: len(ids)] == ids:
                found["compared"].add(name)
                pairs = list(zip(ours[1], map(bool, mask), strict=False))
                for side, wanted in ("only ours", (True, False)), ("only theirs", (False, True)):
                    for text in trained(tok, ids, [pair == wanted for pair in pairs]):
                        found[side, text].add(name)
    return found


# Each difference from TRL's marks: the side that trains the text, the text, and the templates.
EXPLAINED = [
    # TRL trains what follows the stop token, which the model never gets to write.
    ("only theirs", r"\n", ""),
    ("only theirs", r"\n?<eos>", "phi"),
    ("only theirs", r" ", "llava_next"),
    # TRL trains a start of reasoning that the generation prompt supplies.
    ("only theirs", r"<think>\n?|<think>\n\n</think>\n\n", "lfm2_2_5_v3|nemotron|qwen3_[68]_v2"),
    ("only theirs", r"<\|channel>thought\n", "gemma4"),
    # With thinking off, TRL leaves out reasoning that a message has anyway. No prompt supplies it.
    ("only ours", r"(?s)(<think>)?\s?So .* why\d+x\s?</think>(\n\n)?", "glm|laguna|qwen3"),
    # The prompt ends with one newline and the turn starts with another, and the two are one token.
    ("only ours", r"\n\n", "qwen3"),
    # The template writes a space before an answer, and its prompt lacks that space.
    ("only ours", r" ", "mistral_v2"),
    # The prompt opens `<think>`, so a turn without reasoning has to close it. TRL agrees for GLM.
    ("only ours", r"</think>", "deepseekv4"),
]


def test_each_difference_from_the_masks_of_trl_is_explained():
    found = differences_from_trl()
    assert len(found.pop("compared")) >= 100
    for (side, text), names in found.items():
        for name in names:
            assert any(
                side == own and re.fullmatch(pattern, text) and re.match(family, name)
                for own, pattern, family in EXPLAINED
            ), (side, text, name)
