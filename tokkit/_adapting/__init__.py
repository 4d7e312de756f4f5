"""Adapts an existing vocabulary of any family to a corpus.

`adapting.py` has `adapt`, which calls `removing.py` and `adding.py`, and then gives the tokens
their ids. `mapping.py` has `map_ids`, which relates the new ids to the old ones.
"""
