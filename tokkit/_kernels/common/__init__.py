"""Data structures and C helpers that kernels in several folders use."""
