"""Splits by the built-in patterns without running a regex, by computing with masks of bits.

- `bits.py` has the masks, with one bit for each byte of text, and the operations on them.
- `block_classes.py` and `string_classes.py` make a mask for each class of characters, such as the
  letters. They use `stand_ins.py` for what is not ASCII, and `contractions.py` for `'s` and the
  like.
- `rules.py` combines those masks into the word starts of each pattern.
"""
