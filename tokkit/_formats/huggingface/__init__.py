"""Hugging Face's tokenizer.json, which is also tokkit's own saved form.

- `tokenizer_json.py` reads and writes the whole file. Start there.
- `models.py` has its `model` section, and `pre_tokenizers.py` its `pre_tokenizer`.
- `steps.py` has its `normalizer` and `decoder`, and the steps that several sections use.
- `sentencepiece_rules.py` has what tokkit adds to the file for a SentencePiece model.
"""

from tokkit._formats.huggingface.tokenizer_json import ACCEPTED, parse, render

__all__ = ["ACCEPTED", "parse", "render"]
