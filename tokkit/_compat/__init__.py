"""Subclasses of other libraries' tokenizers, in which tokkit does the slow work.

`accelerating.py` is the entry. `transformers.py` and `tiktoken.py` each have one library's
subclass. `backends.py` has tokkit's stand-in for the Rust tokenizer inside one of transformers. No
module here imports those libraries before it is given one of their objects.
"""
