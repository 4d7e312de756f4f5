"""What tests work on: nasty generated texts, real texts and real tokenizers."""

import functools
import os
import random
import sysconfig
from pathlib import Path

import pytest
from hypothesis import strategies as st

END = "<|endoftext|>"
BYTES = {byte: bytes([byte]) for byte in range(256)}
REAL = [
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "openai/whisper-tiny",
    "EleutherAI/pythia-70m",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]

# At least one of everything that some pattern or normalizer tells apart, at each UTF-8 length.
ATOMS = [
    *"aabsStTdmlLveErRxZ0179",
    *"    \n\n\r\t\v\f\x85\xa0\u2028\u3000\x1c\0",
    *"'''!/.<|>_’€😀\ufffd\u200d",
    *"éÉſßǅʰ中ああ한𝐀𝐚𠀀²٣１𝟘",
    *"\u0301\u0301\u093e\U000e0100\u0338\u1100\u1161\u0958¨",
    *["'s", "'ll", "'VE", "'re", "\r\n", "1234", "  "],
]
NAMED_PATTERNS = ["gpt2", "cl100k", "llama3", "qwen2", "o200k", "code"]
NAMED_PATTERNS += ["nanochat", "qwen35", "tekken"]
# Matches everything; has groups; skips text; matches nothing but empty strings.
CUSTOM_PATTERNS = [r"\S+|\s+", r"(a)(b)?|(\s)+", r"\p{L}{1,3}", r"(?=[ s])"]
NEEDS_REGEX = r"(?<=a)s|\S+|\s+"  # the automata can't look behind
CUSTOM_PATTERNS += [NEEDS_REGEX, (r"\p{N}{1,2}", r" ?\w+"), "kimi", "deepseek3"]

# These have such large vocabularies that loading one takes a second or more.
_LARGE = ("xlm-r", "multilingual", "sentencepiece.bpe.model", "mistral-v1-json", "mistral-v3-json")


def slow(*values):
    """One case of a parametrized test, which `make test` leaves to CI's slow step."""
    return pytest.param(*values, marks=pytest.mark.slow)


def slow_after(count, cases):
    """Only the first few cases are quick. Each case must be a single value."""
    return [case if n < count else slow(case) for n, case in enumerate(cases)]


def slow_if_large(names):
    return [slow(name) if any(part in name for part in _LARGE) else name for name in names]


def texts(atoms=ATOMS, max_size=40):
    return st.lists(st.sampled_from(atoms), max_size=max_size).map("".join)


def random_text(rng, size, atoms=ATOMS):
    """Draws on a few atoms at a time, so that rare sequences of them come up."""
    few = rng.sample(atoms, min(rng.randint(2, 12), len(atoms)))
    return "".join(rng.choices(few, k=size))


def random_document(seed, size):
    """A text that every kind of file can hold as a document: it isn't blank, and has no NUL."""
    text = random_text(random.Random(seed), size).replace("\0", "")
    return text if text.strip() else f"{text}x"


@functools.cache
def python_sources(count=40):
    """Real text that every machine has."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    # With these two, which later versions have, the first few files would be too little text.
    paths = [p for p in paths if p.stem not in ("_android_support", "_apple_support")][:count]
    return [path.read_bytes().decode() for path in paths]


# Free-threaded Python has an allocator of its own, which keeps freed memory for a while.
NEEDS_MALLOC = pytest.mark.skipif(
    bool(sysconfig.get_config_var("Py_GIL_DISABLED")), reason="Python doesn't use malloc here"
)


def data_folder(variable):
    """The folder that an environment variable names. Without it, the test is skipped."""
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to run this test")
    return Path(os.environ[variable])


@functools.cache
def corpus_sample(name, size):
    """About `size` characters of documents, from all over one of the benchmark corpora."""
    documents = (data_folder("TOKKIT_CORPORA") / f"{name}.txt").read_bytes().decode().split(END)
    return documents[:: max(sum(map(len, documents)) // size, 1)]


@functools.cache
def hub_file(name, file="tokenizer.json"):
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file))
    except OSError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"the Hub is out of reach: {error}")


@functools.cache
def hub_folder(name):
    """A model's folder in the Hub's cache, with its tokenizer.json and its side files."""
    from tokkit._formats.hub import download

    hub_file(name)  # which skips the test if the Hub is out of reach
    return download(name, None, None).parent


def can_encode(tok, text):
    try:
        tok.encode(text)
    except ValueError:
        return False
    return True
