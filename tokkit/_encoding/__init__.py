"""From text to ids and back.

- `encoding.py` encodes one text, with the kernel that `segmenters.py` builds for the model. Start
  there. `strings.py` is its quick way for a line or a prompt.
- `batches.py` and `streams.py` do the same for many texts, and for one that comes in pieces.
- `offsets.py` finds where each token came from, and `truncation.py` cuts a text to a length.
- `calling/` turns texts into a model's inputs, as transformers does.
- `decoding.py` turns ids into text, and `piece_decoding.py` does so for SentencePiece and
  WordPiece.
- `missing_bytes.py` says where a text has a byte that the vocabulary lacks.
"""
