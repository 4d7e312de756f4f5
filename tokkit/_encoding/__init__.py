"""From text to ids and back: single strings, batches, streams, and where each token came from."""
