"""Support that knows nothing about tokenizers: workers, memory, progress, errors and files."""
