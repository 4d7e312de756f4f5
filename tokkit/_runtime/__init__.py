"""What every job needs and nothing about tokenizers: workers, memory, progress, errors, files."""
