"""From text to words. This is all Python: `regex` defines the answer, and numpy computes it fast.

Start at `splitter.py`, which puts the steps in order.
"""
