"""Trains a new vocabulary for an existing model of any family.

`skeleton.py` strips the model down to the tokens that it must keep, `learning.py` fills it up again
with one of the trainers, and `training.py` joins the two. `presets.py` has the models with names.
"""
