"""The patterns, which say where each word starts.

- `base.py` has `Pattern`, which splits by the fastest way that it has: hand-written `masks/`, or
  else `automata/`, or else `by_regex.py`. The last one defines the right answer.
- `named.py` lists the built-in patterns, such as GPT-2's, and `custom.py` checks a user's own.
- `neighbours.py` has the kind of pattern that looks at only two characters. `spaced.py` has those
  of BERT and Metaspace, and `derived.py` makes one from a SentencePiece vocabulary.
- `digit_bytes.py` has Falcon's split of digits.
"""
