"""GPT-2's pair of files, vocab.json and merges.txt."""

from dataclasses import replace
from itertools import chain

import msgspec

from tokkit._formats.file_names import GPT2_MERGES, GPT2_VOCAB
from tokkit._formats.shared.files import to_json
from tokkit._formats.shared.support import BASICS, Rendered, unsupported
from tokkit._formats.shared.vocabularies import (
    ids_by_name,
    named_merges,
    names_by_id,
    parse_merges,
    parse_vocab,
    vocab_of,
)
from tokkit._formats.transformers.rebuilding import PIPELINES
from tokkit._formats.transformers.side_files import SideFiles
from tokkit._model import BPE, BYTES, AddedToken, Merge, Model, PieceAlphabet, Spacing
from tokkit._model.alphabet import Alphabet
from tokkit._model.model import Accepted
from tokkit._model.pipeline import JoinAtSuffix
from tokkit._pretokenize.patterns.named import GPT2_PATTERN, pattern_name

ACCEPTED: Accepted = {
    **BASICS,
    BPE: ("merges",),
    # tokenizer_config.json holds these.
    AddedToken: ("text", "id", "special", "lstrip", "rstrip", "normalized", "single_word"),
}

# The files don't say how text is split, but their tokenizer class does.
_FAMILIES = (
    "CLIP",
    "Cohere",
    "Deberta",
    "GPT2",
    "GPTNeoX",
    "Qwen2",
    "Qwen3_5",
    "Roberta",
    "Whisper",
)
_SUFFIX = "</w>"


def render(model: Model) -> Rendered:
    merges = "#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in named_merges(model))
    files = {GPT2_VOCAB: to_json(ids_by_name(model)), GPT2_MERGES: merges.encode()}
    if (pattern := model.pipeline.pattern) == GPT2_PATTERN:
        return Rendered(files)
    reason = f"the files have no place for the pattern {pattern_name(pattern)!r}"
    return Rendered(files, difference=f"{reason}, so their readers would split text as GPT-2 does")


def parse(
    vocab_json: bytes,
    merges_text: bytes,
    has_pattern: bool,
    special_tokens: tuple[str, ...],
    side: SideFiles,
) -> Model:
    family = side.family if side.family in _FAMILIES else "GPT2"
    if side.class_name is not None and side.family != family and not has_pattern:
        raise ValueError(
            "the files don't say how text is split, and tokkit doesn't know how that is done for "
            f"{side.class_name}: load the model's tokenizer.json, or give pattern= (--pattern)"
        )
    ids = msgspec.json.decode(vocab_json, type=dict[str, int])
    lines = merges_text.decode().splitlines()
    # Only the first line can be a comment. Any other that starts with # is a merge.
    pairs = lines[1:] if lines and lines[0].startswith("#version") else lines
    merges = parse_merges(list(filter(None, map(str.strip, pairs))), ids)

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
    needed_by_words = set(chain.from_iterable(merges)) | set(map(ids.get, BYTES.names_in_text))
    only_added = {token.id for token in added} - needed_by_words
    vocab = parse_vocab(ids, only_added)
    _check_complete(vocab, merges, BYTES)
    built = PIPELINES[family]
    spacing = Spacing("always" if side.settings.get("add_prefix_space") else "never")
    if spacing != Spacing() and built.pattern != GPT2_PATTERN:  # Each word would get a space.
        raise unsupported(f"add_prefix_space in a {side.family} tokenizer")
    return Model(vocab, BPE(merges), replace(built, added_tokens=added, spacing=spacing))


def _clip(ids: dict[str, int], merges: list[Merge], side: SideFiles) -> Model:
    """The model that transformers's CLIPTokenizer builds, as yet without its special tokens."""
    unknown = ids.get(side.settings.get("unk_token") or "")
    alphabet = PieceAlphabet(suffix=_SUFFIX, of_bytes=True, unknown=unknown)
    vocab = vocab_of(names_by_id(ids), alphabet)
    added = {ids.get(token.text) for token in side.tokens}.difference(chain.from_iterable(merges))
    words = {id: t for id, t in vocab.items() if id not in added or alphabet.is_symbol(t)}
    _check_complete(words, merges, alphabet)
    return Model(vocab, BPE(merges), PIPELINES["CLIP"], alphabet, joining=JoinAtSuffix())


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
