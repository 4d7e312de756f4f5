"""Calling a tokenizer, which returns a model's inputs as transformers does.

`caller.py` leads through the steps. `options.py` settles the arguments, `texts.py` encodes the
texts, `windows.py` truncates them into rows, and `rows.py` lays each row out and pads it.
"""
