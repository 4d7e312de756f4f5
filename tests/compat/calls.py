"""Generates what programs do with a tokenizer, and compares an accelerated one with its original.

This also runs under transformers 4, so it imports nothing of the other tests'.
"""

import copy
import pickle
import random
import tempfile
import warnings
from pathlib import Path
from unittest.mock import patch

import tokkit
from tokkit._compat.backends import Current

CHOICES = {
    "add_special_tokens": [True, False],
    "padding": [True, False, "max_length", "longest"],
    "truncation": [True, False, "only_first", "only_second"],
    "max_length": [1, 8, 16, 33, 40],
    "stride": [0, 2, 30],
    "pad_to_multiple_of": [4, 8],
    "padding_side": ["left", "right"],
    "return_tensors": ["np"],
    "return_token_type_ids": [True, False],
    "return_attention_mask": [True, False],
    "return_overflowing_tokens": [True],
    "return_special_tokens_mask": [True],
    "return_offsets_mapping": [True],
    "return_length": [True],
}
RARE = {"split_special_tokens": [True], "max_length": [-1, 0], "text_target": ["a target"]}
WRONG_TEXTS = ["a\ud800", b"bytes", None, 5, [], [[]], ["a", 5], [("a", "b", "c")]]


def random_call(rng, atoms):
    def text():
        few = rng.sample(atoms, rng.randint(2, 12))
        return "".join(rng.choices(few, k=rng.choice([0, 1, 3, 10, 40])))

    options = {key: rng.choice(values) for key, values in CHOICES.items() if rng.random() < 0.25}
    options |= {key: rng.choice(values) for key, values in RARE.items() if rng.random() < 0.02}
    in_words, size = rng.random() < 0.2, rng.choice([None, None, 1, 3, 3, 60])
    if in_words:
        options["is_split_into_words"] = True

    def side():
        each = (lambda: [text() for _ in range(rng.randrange(5))]) if in_words else text
        return each() if size is None else [each() for _ in range(size)]

    args = [side() for _ in range(rng.choice([1, 1, 2]))]
    if len(args) == 2 and size and rng.random() < 0.3:
        args = [list(zip(*args, strict=True))]
    if rng.random() < 0.04:
        args[0] = rng.choice(WRONG_TEXTS)
    return args, options


def plain(value):
    if hasattr(value, "tolist"):
        return [str(value.dtype), *map(plain, value.tolist())] if value.ndim else value.tolist()
    return type(value)(map(plain, value)) if isinstance(value, list | tuple) else value


def seen_in(result, asks_more):
    seen = {"type": type(result), "keys": list(result), "sequences": result.n_sequences}
    seen |= {key: plain(value) for key, value in result.items()}
    rows = range(len(result.encodings))
    seen["words"] = [result.word_ids(row) for row in rows]
    if asks_more:
        result = pickle.loads(pickle.dumps(result)) if len(rows) % 2 else result
        seen["tokens"] = [(result.tokens(row), result.sequence_ids(row)) for row in rows]
        seen["places"] = [(result.char_to_token(row, 1), result[row].offsets) for row in rows]
    return seen


def random_use(rng, atoms, size):
    args, options = random_call(rng, atoms)
    asks_more = rng.random() < 0.2
    ids = [rng.randrange(size) for _ in range(rng.randrange(9))]
    ids += rng.choices([0, 1, size - 1, size - 2, size + 9, -1], [4, 4, 4, 4, 1, 1], k=2)
    rng.shuffle(ids)
    flags = ["skip_special_tokens", "clean_up_tokenization_spaces"]
    flags = {flag: rng.random() < 0.5 for flag in flags if rng.random() < 0.5}
    uses = [
        *[lambda tok: seen_in(tok(*args, **options), asks_more)] * 6,
        lambda tok: plain(tok.encode(*args, **options)),
        lambda tok: tok.decode(ids, **flags),
        lambda tok: tok.batch_decode([ids, ids[:1], ids[::-1]], **flags),
        lambda tok: (tok.decode(ids[0]), tok.batch_decode(ids), tok.decode([])),
        lambda tok: tok.decode(tok.encode(args[0]), **flags),
    ]
    return rng.choice(uses), (args, options, ids, flags)


def random_change(rng):
    from tokenizers import AddedToken, normalizers, processors

    word, side = rng.choice(["the", "é", " a", "<new>", "ing"]), rng.choice(["left", "right"])
    flags = {flag: rng.random() < 0.3 for flag in ("lstrip", "rstrip", "normalized", "single_word")}
    changes = [
        lambda tok: tok.add_tokens([word]),
        lambda tok: tok.add_tokens([AddedToken(word.strip(), **flags)]),
        lambda tok: tok.add_special_tokens({"pad_token": "<new>"}),
        lambda tok: tok.backend_tokenizer.add_special_tokens(["Hello"]),
        lambda tok: setattr(tok, "pad_token", tok.eos_token),
        lambda tok: setattr(tok, "padding_side", side),
        lambda tok: setattr(tok, "truncation_side", side),
        lambda tok: setattr(tok, "model_max_length", 24),
        lambda tok: setattr(tok, "clean_up_tokenization_spaces", flags["lstrip"]),
        lambda tok: setattr(tok.backend_tokenizer, "normalizer", normalizers.Lowercase()),
        lambda tok: setattr(tok.backend_tokenizer, "post_processor", processors.ByteLevel()),
    ]
    return rng.choice(changes)


def outcome(use, tok):
    try:
        return use(tok)
    except BaseException as error:  # The backend's panics have no narrower class.
        if isinstance(error, KeyboardInterrupt):
            raise
        return type(error).__name__, str(error)


def first_difference(ours, theirs, path=()):
    """The keys and indices that lead to it, and the two values."""
    if type(ours) is type(theirs) and isinstance(ours, dict | list) and len(ours) == len(theirs):
        for key in ours if isinstance(ours, dict) else range(len(ours)):
            if ours[key] != theirs[key]:
                return first_difference(ours[key], theirs[key], (*path, key))
    return path, ours, theirs


def saved_files(tok):
    with tempfile.TemporaryDirectory() as folder:
        tok.save_pretrained(folder)
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@patch("tokkit._compat.backends._PAUSE_FACTOR", 0)
@patch("tokkit._compat.backends._PAUSE_IF_REFUSED", 0)
def compare(source, atoms, seed, steps, changes):
    """Return the share of the uses in which tokkit encoded."""
    import transformers

    if Path(source).suffix == ".json":
        original = transformers.PreTrainedTokenizerFast(tokenizer_file=source)
        original.pad_token = next(iter(original.get_added_vocab()), None)
    else:
        original = transformers.AutoTokenizer.from_pretrained(source)
    fast, rng, ran = tokkit.accelerate(original), random.Random(seed), []
    assert isinstance(fast, type(original)) and type(fast) is not type(original)
    atoms = [*atoms, *original.all_special_tokens[:4], *["<new>", " the", " a", " "] * 3]
    change_at, real_run = set(rng.sample(range(steps), changes)), Current.run

    def run(*args):
        result = real_run(*args)
        ran.append(step)
        return result

    size = len(original)
    with patch.object(Current, "run", run), warnings.catch_warnings(action="ignore"):
        for step in range(steps):
            if step in change_at:
                change = random_change(rng)
                assert outcome(change, fast) == outcome(change, original)
                size = len(original)
            use, arguments = random_use(rng, atoms, size)
            ours, theirs = outcome(use, fast), outcome(use, original)
            assert ours == theirs, (step, first_difference(ours, theirs), arguments)
        for tok in fast, original:
            tok("a text", truncation=True, max_length=20)
        assert saved_files(fast) == saved_files(original)
        for copied in copy.deepcopy, lambda tok: pickle.loads(pickle.dumps(tok)):
            use, _ = random_use(rng, atoms, size)
            assert type(twin := copied(fast)) is type(fast)
            assert outcome(use, twin) == outcome(use, copied(original))
    return len(set(ran)) / steps
