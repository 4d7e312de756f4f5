"""From text to words. This is all Python: `regex` defines the answer, and numpy computes it fast.

Start at `splitter.py`. It runs the `steps.py` in order: `added_tokens.py`, `normalizers/` and
`splits.py`. One of the `patterns/` then finds the words, with `masks/` or `automata/`.

The text comes as `blocks.py` or as `fragments.py`. `cuts.py` finds the places where long text can
be divided among workers. `literals.py`, `regex_syntax.py`, `unicode.py` and `character_sets.py` are
tools for all of these, and `user_tokens.py` checks that a token stays one word.
"""
