"""What `extend` must know about a model that follows sentencepiece's rules.

Such a model has a score for each piece, and joins any two neighbours that spell one. So a new piece
needs a score, and it brings a merge for each way in which it is a whole or a half.
"""

from dataclasses import replace

import numpy as np

from tokkit._model import BPE, Model


def with_new_scores(model: Model, first_id: int) -> Model:
    """Give the tokens from `first_id` on falling scores, below all the old ones."""
    algorithm = model.algorithm
    if not isinstance(algorithm, BPE) or algorithm.scores is None:
        return model
    scores = algorithm.scores.copy()
    score, lowest = np.float32(min(scores.values(), default=0.0)), np.finfo(np.float32).min
    for id in range(first_id, model.vocab_size):
        if not score > lowest:
            raise ValueError(
                "the tokenizer has a piece with the lowest score that a .model file can hold, so "
                "no new piece can come after it: raise that score"
            )
        # A file holds float32, in which the number below -1e9 is 64 less.
        score = min(score - np.float32(1), np.nextafter(score, lowest))
        scores[id] = float(score)

    ids = {model.vocab[id]: id for id in scores if id in model.vocab}
    known = set(algorithm.merges)
    implied = [
        merge
        for token, id in ids.items()
        for at in range(1, len(token))
        if token[:at] in ids and token[at:] in ids
        if max(merge := (ids[token[:at]], ids[token[at:]], id)) >= first_id and merge not in known
    ]
    merges = sorted(algorithm.merges + implied, key=lambda merge: -scores[merge[2]])
    return replace(model, algorithm=replace(algorithm, merges=merges, scores=scores))
