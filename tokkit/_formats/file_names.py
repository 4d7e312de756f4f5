"""The names of each format's files in a folder. Finding a file needs no format's code.

A main file holds a vocabulary. The side files beside it hold settings and added tokens.
"""

from pathlib import Path
from typing import NamedTuple

HUGGINGFACE = "tokenizer.json"
GPT2_VOCAB, GPT2_MERGES = "vocab.json", "merges.txt"
TIKTOKEN = "tokenizer.tiktoken"
PAIRS = "pairs.json"
TOKENGEEX = "tokengeex.json"
TEKKEN = "tekken.json"
MODEL = "tokenizer.model"  # Llama's rank files have this name, as do SentencePiece models
SENTENCEPIECE = (MODEL, "spiece.model", "sentencepiece.bpe.model")
WORDPIECE = "vocab.txt"
GGUF, GGUF_MAGIC = "tokenizer.gguf", b"GGUF"

# The side files, in which transformers keeps a tokenizer's settings.
CONFIG = "tokenizer_config.json"
SPECIAL_TOKENS_MAP = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
CHAT_TEMPLATE = "chat_template.jinja"
MODEL_CONFIG = "config.json"
SIDE_FILES = (CONFIG, SPECIAL_TOKENS_MAP, ADDED_TOKENS, CHAT_TEMPLATE, MODEL_CONFIG)
CHAT_TEMPLATES = "additional_chat_templates"  # a folder, with a .jinja file for each template
GENERATION_CONFIG = "generation_config.json"
# A processor, which joins a tokenizer to code for images or sound, has its own files.
PROCESSOR_CONFIG, PROCESSOR_CHAT_TEMPLATE = "processor_config.json", "chat_template.json"
PROCESSOR_FILES = (PROCESSOR_CONFIG, PROCESSOR_CHAT_TEMPLATE, "preprocessor_config.json")


class MainFile(NamedTuple):
    """A file that holds a vocabulary."""

    name: str
    needs: tuple[str, ...] = ()  # the files that must lie beside it
    # Whether transformers knows it. Then it is looked for on the Hub, and has side files.
    of_transformers: bool = True
    default_class: str | None = None  # its tokenizer class, where no side file names one


# In a folder or on the Hub, `load` takes the first of these that it finds.
MAIN_FILES = (
    MainFile(HUGGINGFACE),
    MainFile(GPT2_VOCAB, needs=(GPT2_MERGES,)),
    MainFile(TIKTOKEN, of_transformers=False),
    MainFile(PAIRS, of_transformers=False),
    MainFile(TOKENGEEX, of_transformers=False),
    MainFile(TEKKEN),
    *map(MainFile, SENTENCEPIECE),
    MainFile(WORDPIECE, default_class="Bert"),
    MainFile(GGUF, of_transformers=False),
)


class Location(NamedTuple):
    path: Path
    kind: MainFile | None  # None for a file whose name is not in the table
    # The user named a file that says all, so it alone decides the ids, whatever lies beside it.
    stands_alone: bool = False


def kind_of(name: str) -> MainFile | None:
    return next((kind for kind in MAIN_FILES if name in (kind.name, *kind.needs)), None)
