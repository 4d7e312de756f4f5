"""Calling a tokenizer, which returns a model's inputs as transformers does.

`caller.py` runs a call. `texts.py` encodes its texts, `rows.py` truncates and pads them, and
`inputs.py` has the result.
"""
