"""The names of each format's files in a folder. Finding a file needs no format's code."""

HUGGINGFACE = "tokenizer.json"
GPT2_VOCAB, GPT2_MERGES = "vocab.json", "merges.txt"
TIKTOKEN = "tokenizer.tiktoken"
PAIRS = "pairs.json"
TOKENGEEX = "tokengeex.json"
TEKKEN = "tekken.json"
MODEL = "tokenizer.model"  # Llama's rank files have this name

# `load` takes the first that it finds.
IN_FOLDER = (HUGGINGFACE, GPT2_VOCAB, TIKTOKEN, PAIRS, TOKENGEEX, TEKKEN, MODEL)
