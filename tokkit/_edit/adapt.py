"""`adapt`: removes tokens, adds others, and numbers the result."""

from collections.abc import Iterable
from itertools import chain, count

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.counting import words_for_model
from tokkit._counts.word_counts import WordCounts
from tokkit._edit.add import add_tokens, ids_of_words, required_words, with_required
from tokkit._edit.arguments import check_room
from tokkit._edit.ids import all_ids, numbered_in_order, renumbered
from tokkit._edit.remove import remove_tokens
from tokkit._model import Model
from tokkit._model.names import with_template
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError, check_integer, warn
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer, as_tokenizer
from tokkit.bpe._merging import MergeRules


def adapt(
    tok: Tokenizer | StrPath,
    corpus: CorpusLike | WordCounts,
    add: int = 0,
    remove: int = 0,
    *,
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
    required: Iterable[str] = (),
) -> Tokenizer:
    """Remove the tokens that a corpus needs least, and then add tokens learned from it.

    This works for every family of tokenizer. Any text that `tok` could encode still encodes, and
    the special tokens, the template and the settings stay. Use `tokkit.move_model` to move a model
    to the result.

    Args:
        tok: a `Tokenizer`, or a path or name for `Tokenizer.load`. It is not changed.
        corpus: the text to adapt to, as in `tokkit.bpe.train`. `WordCounts` serve only a byte-level
            model that splits text as they were counted.
        add: how many tokens to learn. If the corpus is too small for that, you get fewer, and a
            warning.
        remove: how many tokens to remove. Of those that the corpus never uses, the model's rarest
            go first.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: as in `tokkit.bpe.train`.
        progress: as in `tokkit.bpe.train`.
        required: words that must each be one token. They count among the new tokens, as do the
            parts that they are built from. In a byte-level tokenizer, `" word"` and `"word"` are
            two tokens. For a string that is several words, use `Tokenizer.with_tokens`.

    Returns:
        A new `Tokenizer`. If `add` is at least `remove`, each surviving token keeps its id, and the
            new tokens take the free ids first. Otherwise the ids close up in their old order, and
            the new tokens come last.

    Raises:
        ValueError: `remove` is more than the tokenizer can spare.
        DataError: the corpus has no text.

    Example:
        >>> original = tokkit.bpe.train(iter(["low low ab"]), 260)
        >>> adapted = tokkit.adapt(original, iter(["low xy"]), add=1, remove=1)
        >>> original.vocab[259], adapted.vocab[259]
        (b' low', b'xy')
    """
    original = as_tokenizer(tok)._model
    add, remove = check_integer("add", add, 0), check_integer("remove", remove, 0)
    resources = Resources(max_workers, client, max_memory, progress)
    check_room(original, add, resources)
    keeps_ids = add >= remove
    wanted = required_words(original, required)
    with_required(original, wanted, add, "add")  # This fails before the corpus is read.
    kept = {id for ids in ids_of_words(original, wanted).values() for id in ids}
    words = words_for_model(original, corpus, resources)
    if not len(words.counts):
        raise DataError("the corpus has no words, and adapt needs some to choose the tokens")

    while True:
        smaller = remove_tokens(original, words, remove, resources, kept)
        larger = with_required(smaller, wanted, add, "add")
        if left := add - (larger.vocab_size - smaller.vocab_size):
            larger = add_tokens(larger, lambda: words, left, MergeRules(), resources)
        learned = len(all_ids(larger)) - len(all_ids(smaller))
        if learned >= remove or not keeps_ids:
            break
        remove = learned  # Otherwise some ids would have no token.
    if learned < add:
        warn(
            f"no token is left to learn: {learned:,} were added, not {add:,}, and {remove:,} were "
            "removed. Give more text, or add fewer tokens"
        )
    if keeps_ids:
        adapted = renumbered(larger, _kept_ids(original, smaller, larger))
    else:
        adapted = numbered_in_order(larger, all_ids(larger))
    return Tokenizer._of(with_template(adapted, original.template))


def _kept_ids(original: Model, smaller: Model, larger: Model) -> dict[int, int]:
    """The final id for each id of `larger`. New tokens take the ids of removed ones first.

    A token that was removed and then learned again gets its old id back.
    """
    ids = {id: id for id in all_ids(smaller)}
    freed = {token: id for id, token in sorted(original.vocab.items()) if id not in ids}
    new = [id for id in all_ids(larger) if id not in ids]
    ids |= {id: freed.pop(larger.vocab[id]) for id in new if larger.vocab[id] in freed}
    free = chain(freed.values(), count(original.vocab_size))
    return ids | {id: next(free) for id in new if id not in ids}
