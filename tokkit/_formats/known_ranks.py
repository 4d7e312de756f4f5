"""The rank files of well-known models, with the pattern and special tokens that their makers use.

A file is known by its SHA-256, so a file that differs in any token is not taken for one of these.
The facts are those of tiktoken 0.14, llama-models 0.3, dashscope 2.0 and openai-whisper 20250625.
"""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from tokkit._pretokenize.pattern import Pattern
from tokkit._pretokenize.patterns import CL100K, GPT2, LLAMA3, O200K, QWEN2


class KnownFile(NamedTuple):
    pattern: Pattern
    special_tokens: Callable[[], dict[str, int]]  # a function, since some files have thousands
    roles: tuple[tuple[str, str], ...] = ()  # settings that name some of them
    normalizers: tuple[str, ...] = ()  # what the model's own code does before it calls tiktoken


def recognise(data: bytes) -> KnownFile | None:
    """Line ends don't matter, since git and editors change them."""
    as_published = data.replace(b"\r", b"").strip() + b"\n"
    return BY_SHA256.get(hashlib.sha256(as_published).hexdigest())


def _from_id(first: int, names: list[str]) -> dict[str, int]:
    """The token `<|name|>` for each name, with consecutive ids."""
    return {f"<|{name}|>": id for id, name in enumerate(names, first)}


def _reserved(group: str, start: int, stop: int) -> list[str]:
    return [f"{group}reserved_special_token_{number}" for number in range(start, stop)]


def _gpt2() -> dict[str, int]:
    return {"<|endoftext|>": 50_256}


def _cl100k() -> dict[str, int]:
    names = ["endoftext", "fim_prefix", "fim_middle", "fim_suffix"]
    return _from_id(100_257, names) | {"<|endofprompt|>": 100_276}


def _o200k() -> dict[str, int]:
    return {"<|endoftext|>": 199_999, "<|endofprompt|>": 200_018}


def _llama3() -> dict[str, int]:
    names = ["begin_of_text", "end_of_text", *_reserved("", 0, 2), "finetune_right_pad_id"]
    names += ["step_id", "start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag"]
    return _from_id(128_000, [*names, "image", *_reserved("", 2, 246)])


def _llama4() -> dict[str, int]:
    names = ["begin_of_text", "end_of_text", "fim_prefix", "fim_middle", "fim_suffix"]
    names += ["header_start", "header_end", "eom", "eot", "step"]
    names += [*_reserved("text_post_train_", 0, 6), "python_start", "python_end"]
    names += ["finetune_right_pad", *_reserved("text_post_train_", 8, 69)]
    names += ["image_start", "image_end", *_reserved("vision_", 0, 2)]
    names += ["tile_x_separator", "tile_y_separator", *_reserved("vision_", 2, 6)]
    names += ["image", *_reserved("vision_", 6, 7), "patch", *_reserved("vision_", 7, 1048)]
    names += [*_reserved("reasoning_", 0, 8), "reasoning_thinking_start", "reasoning_thinking_end"]
    return _from_id(200_000, names + _reserved("", 0, 904))


def _qwen() -> dict[str, int]:
    extras = [f"extra_{number}" for number in range(205)]
    return _from_id(151_643, ["endoftext", "im_start", "im_end", *extras])


def _whisper() -> dict[str, int]:
    raise ValueError(
        "it is Whisper's rank file, which doesn't say whether its model is large-v3 or an earlier "
        "one, and their special tokens have different ids: load the model's tokenizer.json, or "
        "give special_tokens (--special)"
    )


# Llama's texts start with its BOS. The other files need no roles: they have no BOS,
# and their EOS is the default, `<|endoftext|>`.
_LLAMA_ROLES = (("bos_token", "<|begin_of_text|>"), ("eos_token", "<|end_of_text|>"))

BY_SHA256 = {
    # r50k_base, which is GPT-2's vocabulary, and then p50k_base.
    "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930": KnownFile(GPT2, _gpt2),
    "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069": KnownFile(GPT2, _gpt2),
    "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7": KnownFile(CL100K, _cl100k),
    "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d": KnownFile(O200K, _o200k),
    "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55": KnownFile(
        LLAMA3, _llama3, roles=_LLAMA_ROLES
    ),
    "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed": KnownFile(
        O200K, _llama4, roles=_LLAMA_ROLES
    ),
    "b2b1b8dfb5cc5f024bafc373121c6aba3f66f9a5a0269e243470a1de16a33186": KnownFile(
        QWEN2, _qwen, normalizers=("nfc",)
    ),
    "b34b360dbb493e781e479794586d661700670d65564001f23024971d1f2fa126": KnownFile(GPT2, _whisper),
}
