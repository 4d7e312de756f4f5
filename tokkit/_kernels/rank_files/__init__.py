"""Loads tiktoken's rank files: parses their lines, and recovers the merges."""
