"""tiktoken's rank files, which have `base64(token) rank` on each line. A rank is an id.

tiktoken has no list of merges. It joins any two neighbours that spell a token, the lowest id first.
And a word that is itself a token becomes that token. Even so, only one pair can ever make a given
token, because between the token's two ends the joins happen just as they would if it stood alone.
So encoding each token on its own finds a list of merges that gives the same ids.

A rank file holds no pattern and no special tokens. The table at the end supplies them for the files
of well-known models.
"""

import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count, filterfalse, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tokkit._formats.file_names import TIKTOKEN
from tokkit._formats.shared.support import BASICS, Rendered, check_accepted
from tokkit._kernels.rank_files.last_pairs import last_pairs
from tokkit._kernels.rank_files.rank_lines import read_plain_lines
from tokkit._model import BPE, Model, Template, TextPipeline
from tokkit._model.alphabet import token_arrays
from tokkit._model.building import SpecialTokens, with_special_tokens
from tokkit._model.model import Accepted
from tokkit._model.pipeline import PatternText
from tokkit._model.template import around, processor_as_json
from tokkit._pretokenize.patterns.base import Pattern
from tokkit._pretokenize.patterns.named import CL100K, GPT2, LLAMA3, O200K, QWEN2, pattern_for
from tokkit._runtime.allocation import collector_paused
from tokkit._runtime.errors import import_extra

if TYPE_CHECKING:
    from tiktoken import Encoding

MAX_TOKEN_BYTES = 4096
ACCEPTED: Accepted = {
    **BASICS,
    BPE: ("merges", "ignore_merges"),
    TextPipeline: (*BASICS[TextPipeline], "normalizers"),  # `difference` reports them
}
_EMPTY = b"="  # how Whisper's file writes its empty token, whose base64 would leave no field


def render(model: Model) -> Rendered:
    check_ranks_suffice(model)
    lines = (
        b"%s %d\n" % (b2a_base64(token, newline=False) or _EMPTY, id)
        for id, token in sorted(model.vocab.items())
    )
    return Rendered({TIKTOKEN: b"".join(lines)}, _advice(model.pipeline), difference(model))


def difference(model: Model) -> str | None:
    names = model.pipeline.normalizer_names
    return f"the format has no place for the normalizer {names[0]}" if names else None


def check_ranks_suffice(model: Model) -> None:
    """Raise a ValueError unless tiktoken, given only the vocabulary, segments as the model does."""
    assert isinstance(model.algorithm, BPE)
    theirs = implied_by_ranks(dict(sorted(model.vocab.items())))
    # The model may have further merges, but their pairs can never come about.
    needed = set(theirs.merges)
    if [merge for merge in model.merges if merge in needed] != theirs.merges:
        raise ValueError(
            "tiktoken merges in the order of the ids, which is not the order of these merges: "
            'use format="huggingface"'
        )
    if theirs.ignore_merges and not model.algorithm.ignore_merges:
        raise ValueError(
            'tiktoken would use a token that these merges never make: use format="huggingface"'
        )


def _advice(pipeline: TextPipeline) -> str:
    specials = {token.text: token.id for token in pipeline.added_tokens}
    pattern = pat_str(pipeline.pattern)
    advice = (
        "a rank file holds no pattern and no special tokens: give tiktoken.Encoding "
        f"pat_str={pattern!r} and special_tokens={specials!r}"
    )
    if pattern_for(pipeline.pattern).is_custom:
        advice += ". tiktoken drops what a pattern skips, so this one must match all of your text"
        if pattern != pipeline.pattern:
            advice += f". That spelling is for tiktoken: give tokkit pattern={pipeline.pattern!r}"
    return advice


def pat_str(pattern: PatternText) -> str:
    """The pattern as tiktoken must be given it."""
    from tokkit._formats.dialects.fancy_regex import to_fancy_regex  # loading doesn't need it

    if isinstance(pattern, tuple):
        raise ValueError('tiktoken takes one pattern, and not a chain: use format="huggingface"')
    if pattern is None:
        return r"[\s\S]+"
    return to_fancy_regex(pattern) if pattern_for(pattern).is_custom else pattern


def is_rank_file(data: bytes) -> bool:
    return bool(re.match(rb"\s*[\w+/=]+[ \t]+\d", data))


def parse(data: bytes, has_pattern: bool, special_tokens: SpecialTokens) -> Model:
    """A well-known file supplies what the user left out. `load` sets the user's own pattern."""
    known = None if has_pattern and special_tokens is not None else _recognised(data)
    vocab = read_plain_lines(data) or _read_any_lines(data)
    algorithm = replace(implied_by_ranks(vocab), from_ranks=True)
    pipeline = TextPipeline(None)
    if known:
        pipeline = TextPipeline(known.pattern.text, normalizers=known.normalizers)
    model = Model(vocab, algorithm, pipeline, special="raise")
    if known and special_tokens is None:
        return _with_roles(with_special_tokens(model, known.special_tokens()), dict(known.roles))
    if not isinstance(special_tokens, Mapping):  # They take the ids that the file leaves unused.
        unused = filterfalse(vocab.__contains__, count())
        special_tokens = dict(zip(special_tokens or (), unused, strict=False))
    model = with_special_tokens(model, special_tokens)
    roles = known.roles if known else ()
    return _with_roles(model, {role: text for role, text in roles if text in special_tokens})


def _recognised(data: bytes) -> "KnownFile":

    if (known := recognise(data)) is None:
        raise ValueError(
            "a tiktoken file holds no pattern and no special tokens, and this is not a well-known "
            "one, so give both: for example pattern='cl100k', "
            "special_tokens={'<|endoftext|>': 100257}, or special_tokens=[] for none "
            "(flags: --pattern, and --special, which may be empty)"
        )
    return known


def _with_roles(model: Model, roles: dict[str, str]) -> Model:
    """The template puts the BOS, if there is one, before each text."""
    bos = {t.id: t.text for t in model.added_tokens if t.text == roles.get("bos_token")}
    return replace(model, template=Template(processor_as_json(around([*bos], []), bos), roles))


def _read_any_lines(data: bytes) -> dict[int, bytes]:
    vocab: dict[int, bytes] = {}
    for number, line in enumerate(data.splitlines(), 1):
        try:
            encoded, rank = line.split()
            id = int(rank)
            token = b"" if encoded == _EMPTY else a2b_base64(encoded, strict_mode=True)
        except ValueError:
            if not line.strip():
                continue
            raise ValueError(f"line {number} is not `base64(token) rank`") from None
        if id in vocab:
            raise ValueError(f"line {number} repeats the rank {id}")
        vocab[id] = token
    return dict(sorted(vocab.items()))


def implied_by_ranks(vocab: dict[int, bytes]) -> BPE:
    """The BPE that gives the same ids as tiktoken does. `vocab` is in the order of its ids."""
    data, offsets = token_arrays(vocab.values())
    lengths = np.diff(offsets)
    ids = np.fromiter(vocab, object, len(vocab))  # the merges share these integer objects
    if len(too_long := ids[lengths > MAX_TOKEN_BYTES]):
        raise ValueError(f"the token {too_long[0]} is over {MAX_TOKEN_BYTES:,} bytes long")
    pairs = last_pairs(data, offsets)
    is_made = pairs[:, 0] >= 0
    lefts, rights = ids[pairs[is_made].T].tolist()
    with collector_paused():
        merges = list(zip(lefts, rights, ids[is_made].tolist(), strict=True))
    # tiktoken reaches a token that no pair makes only as a whole word.
    return BPE(merges, ignore_merges=bool((lengths[~is_made] > 1).any()))


def to_tiktoken(model: Model) -> "Encoding":
    specials = {token.text: token.id for token in model.added_tokens}
    try:
        check_accepted(model, ACCEPTED)
        if reason := difference(model):
            raise ValueError(reason)
        check_ranks_suffice(model)
        _check_none_starts_another(specials)
        pattern = _skipping_nothing(model.pipeline.pattern)
    except ValueError as error:
        reason = str(error).removesuffix(': use format="huggingface"')
        raise ValueError(
            f"tiktoken can't give this tokenizer's ids: {reason}. To use it in another library, "
            "save it as a tokenizer.json"
        ) from None
    encoding: Encoding = import_extra("tiktoken", "tiktoken", "Calls of to_tiktoken").Encoding(
        "tokkit",
        pat_str=pattern,
        mergeable_ranks={token: id for id, token in model.vocab.items()},
        special_tokens=specials,
    )
    return encoding


def _check_none_starts_another(specials: dict[str, int]) -> None:
    """Where two special tokens match at one place, tiktoken doesn't always take the longer."""
    for shorter, longer in pairwise(sorted(specials)):
        if longer.startswith(shorter):
            raise ValueError(f"it may take the special token {shorter!r} out of {longer!r}")


def _skipping_nothing(pattern: PatternText) -> str:
    """tiktoken drops the text between two matches, so that text gets an alternative of its own."""
    spelling = pat_str(pattern)
    if pattern is None or not pattern_for(pattern).is_custom:
        return spelling
    return rf"(?:{spelling})|(?:(?!{spelling})[\s\S])+"


class KnownFile(NamedTuple):
    """A well-known model's rank file, with the pattern and special tokens that its makers use.

    It is known by its SHA-256, so a file that differs in any token is not taken for it. The facts
    are those of tiktoken 0.14, llama-models 0.3, dashscope 2.0 and openai-whisper 20250625.
    """

    pattern: Pattern
    special_tokens: Callable[[], dict[str, int]]  # a function, since some files have thousands
    roles: tuple[tuple[str, str], ...] = ()  # settings that name some of them
    normalizers: tuple[str, ...] = ()  # what the model's own code does before it calls tiktoken


def recognise(data: bytes) -> KnownFile | None:
    """Line ends don't matter, since git and editors change them."""
    import hashlib  # on first use, since it loads OpenSSL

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
