"""Unigram training: finds candidate tokens, and scores them over the counted words."""
