"""The normalizers, which change the text before it is split.

- `step.py` builds them from a pipeline, and applies them in order. Start there.
- `base.py` says what each must do.
- `forms.py` has Unicode's normal forms, and `replacing.py` those that replace strings.
- `edges.py` has those that act at the ends of a text, such as the dummy prefix.
- `character_maps.py` applies a table of characters. `bert.py` and `precompiled.py` fill such
  tables.

To add a normalizer, write its class here. If users may ask for it by name, list it in
`step.NORMALIZERS`, and otherwise build it in `step._from_file`. If it has options, add a dataclass
to `_model/normalizers.py`, and list that in `NormalizerSpec` and `NORMALIZER_FIELDS`. To save it,
give it an entry in `_formats/huggingface/steps.py` and `_formats/tokengeex.py`.
"""

from tokkit._pretokenize.normalizers.step import NORMALIZERS, Normalize, check_normalizers

__all__ = ["NORMALIZERS", "Normalize", "check_normalizers"]
