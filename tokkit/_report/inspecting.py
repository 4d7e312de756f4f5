"""The lines that `tokkit inspect` prints about a tokenizer. The caller escapes control codes."""

import json
from collections.abc import Iterable, Iterator
from hashlib import sha256

import regex

from tokkit._model import BPE, Model, Spacing, WordPiece
from tokkit._model.pipeline import PatternText
from tokkit._model.template import Slot
from tokkit._pretokenize.patterns.named import pattern_name
from tokkit._pretokenize.patterns.spaced import BERT, BETWEEN_SPACES, METASPACE
from tokkit._report.tables import counted
from tokkit._tokenizer import Tokenizer

_MOST_NAMED = 8  # how many tokens a summary names
_LONGEST_VALUE = 120
_PREFIXES = {"first": "a space before a document", "always": "a space before each text"}
_SPLITS: dict[PatternText, str] = {
    METASPACE.text: "before each space",
    BETWEEN_SPACES.text: "at whitespace",
    BERT.text: "at whitespace, and around each punctuation mark",
}
_WHITESPACE = {"drop": "whitespace only separates words", "one": "one space before each word"}


def description(tok: Tokenizer) -> Iterator[str]:
    facts = _facts(tok)
    width = max(map(len, facts))
    return (f"{key:{width}}  {value}" for key, value in facts.items())


def token_lines(tok: Tokenizer, search: regex.Pattern[str] | None) -> Iterator[str]:
    """A token's *name* is how its file writes it, and its *text* is what it stands for."""
    kinds, width = _kinds(tok._model), len(str(tok.vocab_size))
    for id, token in tok.vocab.items():
        name, text = tok.id_to_token(id) or "", token.decode(errors="replace")
        if search is None or search.search(text) or search.search(name):
            yield f"{id:{width}}  {name}  {_quoted(token)}  {kinds.get(id, '')}".rstrip()


def differences(first: Tokenizer, second: Tokenizer) -> Iterator[str]:
    """Tokens are compared by their text, so that two families can be compared."""
    ours, theirs = _facts(first), _facts(second)
    lines = [
        f"{key}: {ours.get(key, 'none')} -> {theirs.get(key, 'none')}"
        for key in ours | theirs
        if ours.get(key) != theirs.get(key)
    ]
    old, new = _ids_by_text(first._model), _ids_by_text(second._model)
    moved = [token for token in old if new.get(token, old[token]) != old[token]]
    for title, tokens in [
        ("only in the first", [token for token in old if (0, token[1]) not in new]),
        ("only in the second", [token for token in new if (0, token[1]) not in old]),
        ("in both, with another id", moved),
    ]:
        if tokens:
            texts = (_quoted(text) for _, text in tokens)
            lines.append(f"{title}: {counted(len(tokens), 'token')}: {_some(texts, len(tokens))}")
    if old == new:
        parts = {
            "merges or scores": (first._model.algorithm, second._model.algorithm),
            "options of their pipelines": (_options(first._model), _options(second._model)),
            "templates for pairs of texts": (_pair(first._model), _pair(second._model)),
        }
        lines += [f"the {name} differ" for name, (a, b) in parts.items() if a != b]
    same = len(old.keys() & new.keys()) - len(moved)
    yield from lines
    yield f"in both, with the same id: {counted(same, 'token')}" if lines else "no difference"


def _facts(tok: Tokenizer) -> dict[str, str]:
    model = tok._model
    pattern = model.pipeline.pattern
    pattern = _SPLITS.get(pattern) or pattern_name(pattern)
    unused = tok.vocab_size - len(tok.vocab)
    facts = {
        "family": _family(model),
        "vocabulary": counted(len(tok.vocab), "token") + f", {unused:,} ids unused" * bool(unused),
        "merges": f"{len(model.merges):,}" if isinstance(model.algorithm, BPE) else "",
        "normalizers": ", ".join(tok.normalize) or "none",
        "spaces": _spaces(model.pipeline.spacing),
        "pattern": "  then  ".join(pattern) if isinstance(pattern, tuple) else pattern or "none",
        "special tokens": _numbered(tok.special_tokens) or "none",
        "added tokens": _numbered(tok.added_tokens),
        "template": _template(tok),
    }
    settings = {key: _short(value) for key, value in tok.settings.items() if value is not None}
    facts |= {key: value for key, value in settings.items() if key not in facts}
    return {key: value for key, value in facts.items() if value}


def _family(model: Model) -> str:
    algorithm, alphabet = model.algorithm, model.alphabet
    name = type(algorithm).__name__
    notes = ["looks up whole words first"] * (
        isinstance(algorithm, BPE) and algorithm.ignore_merges
    )
    if alphabet.is_byte_level:
        name = f"byte-level {name}"
    elif isinstance(algorithm, WordPiece):
        notes.append(f"prefix {alphabet.prefix or 'none'}")
    else:
        name = f"SentencePiece {name}" if alphabet.space != " " else name
        notes.append("of bytes" if alphabet.of_bytes else "of characters")
        notes += [f"suffix {alphabet.suffix}"] * bool(alphabet.suffix)
        notes += ["byte fallback"] * bool(alphabet.byte_ids)
    return f"{name} ({', '.join(notes)})" if notes else name


def _spaces(spacing: Spacing) -> str:
    mark = f"{spacing.mark} counts as a space" if spacing.mark else None
    notes = _PREFIXES.get(spacing.prefix), _WHITESPACE.get(spacing.whitespace), mark
    return ", ".join(filter(None, notes))


def _template(tok: Tokenizer) -> str:
    try:
        slots = tok._model.template.processor.single
    except ValueError:
        return "one that tokkit can't apply"
    names = ("TEXT" if slot.text is not None else tok.id_to_token(slot.id) for slot in slots)
    return " ".join(map(str, names)) if len(slots) > 1 else "none"


def _pair(model: Model) -> tuple[Slot, ...] | None:
    try:
        return model.template.processor.pair
    except ValueError:
        return None


def _options(model: Model) -> object:
    return model.pipeline.normalizers, set(model.added_tokens), model.joining


def _quoted(token: bytes) -> str:
    text = token.decode(errors="backslashreplace")
    return f"'{text}'" if '"' in text else f'"{text}"'


def _numbered(tokens: dict[str, int]) -> str:
    return _some((f"{text}={id}" for text, id in tokens.items()), len(tokens)) if tokens else ""


def _some(names: Iterable[str], number: int) -> str:
    first = " ".join(name for name, _ in zip(names, range(_MOST_NAMED), strict=False))
    return first if number <= _MOST_NAMED else f"{first} and {number - _MOST_NAMED:,} more"


def _short(value: object) -> str:
    """A long value, such as a chat template, is told from others by a hash."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=dict)
    if len(text) <= _LONGEST_VALUE:
        return text
    digest = sha256(text.encode(errors="replace")).hexdigest()[:8]
    return f"{text[: _LONGEST_VALUE // 2]}... ({len(text):,} characters, SHA-256 {digest})"


def _kinds(model: Model) -> dict[int, str]:
    kinds = dict.fromkeys(getattr(model.alphabet, "byte_ids", ()), "byte")
    kinds |= {token.id: "special" if token.special else "added" for token in model.added_tokens}
    unknown = getattr(model.alphabet, "unknown", None)
    return kinds if unknown is None else kinds | {unknown: "unknown"}


def _ids_by_text(model: Model) -> dict[tuple[int, bytes], int]:
    """If several ids have one text, as `<0x41>` and `A` do, each is numbered among those."""
    ids: dict[tuple[int, bytes], int] = {}
    for id, token in reversed(model.all_tokens().items()):
        repeat = 0
        while (repeat, token) in ids:
            repeat += 1
        ids[repeat, token] = id
    return dict(reversed(ids.items()))
