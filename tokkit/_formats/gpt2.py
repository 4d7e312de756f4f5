"""GPT-2's pair of files, vocab.json and merges.txt."""

from dataclasses import replace
from itertools import chain

import msgspec

from tokkit._formats.accepted import BASICS
from tokkit._formats.common import (
    Rendered,
    ids_by_name,
    named_merges,
    names_by_id,
    parse_merges,
    parse_vocab,
    to_json,
    unsupported,
    vocab_of,
)
from tokkit._formats.file_names import GPT2_MERGES, GPT2_VOCAB
from tokkit._formats.huggingface.pre_tokenizers import CLIP_PATTERNS
from tokkit._formats.side_files import SideFiles
from tokkit._model import BPE, BYTES, AddedToken, Merge, Model, PieceAlphabet, Spacing, TextPipeline
from tokkit._model.alphabet import Alphabet
from tokkit._model.guards import Accepted
from tokkit._model.joining import JoinAtSuffix
from tokkit._pretokenize.patterns import GPT2_PATTERN, pattern_name, resolve_pattern

ACCEPTED: Accepted = {**BASICS, BPE: ("merges",)}

# The files don't say how text is split, but their tokenizer class does. These are the pattern and
# the normalizers of the classes that don't do as GPT-2 does.
_SPLITTING = {"Qwen2": ("qwen2", ("nfc",)), "Qwen3_5": ("qwen35", ("nfc",))}
_SUFFIX = "</w>"


def render(model: Model) -> Rendered:
    merges = "#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in named_merges(model))
    files = {GPT2_VOCAB: to_json(ids_by_name(model)), GPT2_MERGES: merges.encode()}
    return Rendered(files, advice(model))


def advice(model: Model, has_config: bool = False) -> str | None:
    """What `load` must be told. A tokenizer_config.json tells it the special tokens."""
    options = []
    if model.pipeline.pattern != GPT2_PATTERN:
        options.append(f"pattern={pattern_name(model.pipeline.pattern)!r}")
    if model.added_tokens and not has_config:
        options.append(f"special_tokens={[token.text for token in model.added_tokens]!r}")
    text = f"these files don't say how to split: load them with {' and '.join(options)}"
    return text if options else None


def parse(
    vocab_json: bytes, merges_text: bytes, special_tokens: tuple[str, ...], side: SideFiles
) -> Model:
    ids = msgspec.json.decode(vocab_json, type=dict[str, int])
    lines = merges_text.decode().splitlines()
    # Only the first line can be a comment. Any other that starts with # is a merge.
    pairs = lines[1:] if lines and lines[0].startswith("#version") else lines
    merges = parse_merges(list(filter(None, pairs)), ids)

    if side.family == "CLIP":
        return _clip(ids, merges, side)
    if f"a{_SUFFIX}" in ids:
        raise ValueError(
            f"its tokens end in {_SUFFIX}, and no tokenizer_config.json beside it names "
            "CLIPTokenizer: load that model's tokenizer.json"
        )

    tokens = {token.text: token for token in side.tokens}
    tokens |= {text: AddedToken(text, -1) for text in special_tokens}
    added = tuple(replace(token, id=ids[text]) for text, token in tokens.items() if text in ids)
    needed_by_words = set(chain.from_iterable(merges)) | set(map(ids.get, BYTES.symbol_names))
    only_added = {token.id for token in added} - needed_by_words
    vocab = parse_vocab(ids, only_added)
    _check_complete(vocab, merges, BYTES)
    pattern, normalizers = _SPLITTING.get(side.family or "", ("gpt2", ()))
    spacing = Spacing("always" if side.settings.get("add_prefix_space") else "never")
    if spacing != Spacing() and pattern != "gpt2":  # Each word would get a space.
        raise unsupported(f"add_prefix_space in a {side.family} tokenizer")
    pipeline = TextPipeline(resolve_pattern(pattern), added, normalizers, spacing)
    return Model(vocab, BPE(merges), pipeline)


def _clip(ids: dict[str, int], merges: list[Merge], side: SideFiles) -> Model:
    """The model that transformers's CLIPTokenizer builds, as yet without its special tokens."""
    unknown = ids.get(side.settings.get("unk_token") or "")
    alphabet = PieceAlphabet(suffix=_SUFFIX, of_bytes=True, unknown=unknown)
    vocab = vocab_of(names_by_id(ids), alphabet)
    added = {ids.get(token.text) for token in side.tokens}.difference(chain.from_iterable(merges))
    words = {id: t for id, t in vocab.items() if id not in added or alphabet.is_symbol(t)}
    _check_complete(words, merges, alphabet)
    pattern = resolve_pattern([CLIP_PATTERNS[0], GPT2_PATTERN], stored=True)
    normalizers = ("nfc", "whitespace", "lowercase")
    pipeline = TextPipeline(pattern, (), normalizers, Spacing(whitespace="drop"))
    return Model(vocab, BPE(merges), pipeline, alphabet, joining=JoinAtSuffix())


def _check_complete(vocab: dict[int, bytes], merges: list[Merge], alphabet: Alphabet) -> None:
    """Notice a merges.txt that was cut off, although the file has no mark at its end.

    It leaves a token that no merge makes, but that could be made from two tokens which exist.
    """
    made = {joined for _, _, joined in merges}
    reached = {token for id, token in vocab.items() if id in made or alphabet.is_symbol(token)}
    for id, token in vocab.items():
        middles = range(1, len(token)) if token not in reached and len(token) < 256 else ()
        if any(token[:at] in reached and token[at:] in reached for at in middles):
            raise ValueError(
                f"{GPT2_MERGES} has no merge for the token {id} ({token!r}): either it is "
                "cut off, or that token belongs in special_tokens"
            )
