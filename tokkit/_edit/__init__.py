"""Makes a new tokenizer from an existing one, of any family.

    add.py             `add_tokens`, which learns more tokens, and `bpe.extend`
    remove.py          `remove_tokens`, which drops the least used ones, and `bpe.shrink`
    adapt.py           `adapt`, which does both
    train_like.py      `train_like`, which replaces all learned tokens
    map_ids.py         `map_ids` and `bpe.old_ids`, which relate the new ids to the old ones
    move_model.py      `move_model`, which gives a model of transformers the new ids
    model_folder.py    the same from one folder to another, for `tokkit adapt --model`

They build on these:

    ids.py             renumbering and dropping tokens, and the ids that must stay
    pieces.py          adding characters and merges to a model that is not byte-level
    implied_merges.py  the merges that tiktoken and sentencepiece infer from the tokens
    presets.py         the models that `train_like` knows by name
    arguments.py       the checks that several edits share
"""
