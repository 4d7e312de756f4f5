"""From text to ids: single strings, batches, streams, and where each token came from."""
