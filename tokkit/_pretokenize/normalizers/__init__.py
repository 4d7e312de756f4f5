"""The normalizers, which change the text before it is split.

- `step.py` builds them from a pipeline, and applies them in order. Start there.
- `base.py` says what each must do.
- `forms.py` has Unicode's normal forms, and `replacing.py` those that replace strings.
- `edges.py` has those that act at the ends of a text, such as the dummy prefix.
- `character_maps.py` applies a table of characters. `bert.py` and `precompiled.py` fill such
  tables.

To add a normalizer, describe it as data in `_model/normalizers.py`, write its class here, and build
it in `step.py`. `_formats/huggingface/steps.py` reads it from a tokenizer.json and writes it there.
"""

from tokkit._pretokenize.normalizers.step import NORMALIZERS, Normalize, check_normalizers

__all__ = ["NORMALIZERS", "Normalize", "check_normalizers"]
