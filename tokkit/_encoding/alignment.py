"""A text's tokens, with the characters and the word that each came from."""

from typing import NamedTuple

from tokkit._encoding.encoding import Encoding
from tokkit._encoding.spans import spans


class Alignment(NamedTuple):
    ids: list[int]
    offsets: list[tuple[int, int]]  # in characters, with no space trimmed
    words: list[int]  # each token's word number, as tokenizers counts them


def aligned(encoding: Encoding, text: str) -> Alignment:
    vocab, ids = encoding.model.vocab, encoding.encode(text)
    words: list[int] = []
    number = 0
    for fragment in encoding.splitter.fragments(text):
        if fragment.token_id is not None:
            words.append(number)
            number += 1
            continue
        for word in encoding.splitter.pattern.words(fragment.text):
            left = len(word.encode())
            while left > 0:
                left -= len(vocab[ids[len(words)]])
                words.append(number)
            number += 1
    return Alignment(ids, spans(encoding, vocab, text), words)
