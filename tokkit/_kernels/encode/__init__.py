"""Turns words into ids, and ids into bytes.

`encoder` looks each word up in its `word_cache`, and asks a segmenter for the ids of a new one.
There is one segmenter for each algorithm. `piece_segmenter` wraps any of them for a vocabulary
whose alphabet is characters rather than bytes. `fragment_cache` remembers the ids of whole parts of
prompts.
"""
