"""Counts the words that pre-tokenization has found."""
