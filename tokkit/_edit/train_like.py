"""`train_like`: trains a new vocabulary for an existing model of any family.

1. The model is stripped down to the tokens that it has whatever the corpus: the added tokens, the
   unknown token, the byte tokens, and those that the template or the model's maker requires. They
   get the first ids.
2. The trainer that suits the model's algorithm and alphabet fills it up again.
3. The added tokens that were last in the original move behind the learned ones.
"""

from dataclasses import replace

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.counting import words_for_model
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words, count_symbols
from tokkit._edit.ids import numbered_in_order, reserved_ids
from tokkit._edit.implied_merges import with_sentencepiece_merges
from tokkit._edit.pieces import add_pieces, check_symbols_fit, new_symbols
from tokkit._edit.presets import model_and_size
from tokkit._formats.shared.vocabularies import BYTE_NAMES
from tokkit._model import BPE, BYTES, Model, PieceAlphabet, Unigram, WordPiece
from tokkit._model.algorithms import Algorithm
from tokkit._model.building import MAX_VOCAB_SIZE
from tokkit._model.names import with_template
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import check_integer, warn
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._merging import MergeRules, add_merges, merging_cost
from tokkit.bpe._word_array import EncodedWords
from tokkit.bpe._words import byte_ids
from tokkit.unigram import _training as unigram


def train_like(
    model: Tokenizer | StrPath,
    corpus: CorpusLike | WordCounts,
    vocab_size: int | None = None,
    *,
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> Tokenizer:
    """Train a new vocabulary, and take everything else from an existing tokenizer.

    The result has the model's algorithm, normalizers, pattern, decoding, special and added tokens,
    template and settings. Special tokens that come after the model's ordinary tokens are last
    again, and the others are first, in their old order.

    Args:
        model: a `Tokenizer`, anything that `Tokenizer.load` takes, or a name that needs no
            download. `"sentencepiece-bpe"` and `"sentencepiece-unigram"` work as Llama 2 does, and
            `"wordpiece"` and `"wordpiece-cased"` as BERT does.
        corpus: the text to learn from, as in `tokkit.bpe.train`. `WordCounts` serve only a
            byte-level model that splits text as they were counted.
        vocab_size: the number of ids in all. None means as many as the model has, or 32,000 for
            one of the four names. If the corpus is too small for that, you get fewer, and a
            warning.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: as in `tokkit.bpe.train`.
        progress: as in `tokkit.bpe.train`.

    Returns:
        A new `Tokenizer`. Its ids have no gaps, and are unrelated to those of `model`.

    Raises:
        ValueError: `vocab_size` has no room for the tokens that the model must have, or `corpus` is
            word counts that don't suit the model.

    Example:
        >>> tok = tokkit.train_like("wordpiece", iter(["low lower lowest"]), 20)
        >>> [tok.id_to_token(id) for id in tok.encode("Lower", add_special_tokens=True)]
        ['[CLS]', 'low', '##e', '##r', '[SEP]']
    """
    resources = Resources(max_workers, client, max_memory, progress)
    tokenizer, usual_size = model_and_size(model)
    original = tokenizer._model
    untrained, last_ids = _stripped(original)
    size = usual_size if vocab_size is None else check_integer("vocab_size", vocab_size, 0)
    if size < (least := untrained.vocab_size + len(_needed_symbols(untrained))):
        raise ValueError(
            f"vocab_size must be at least {least:,}, not {size:,}: it counts the tokens that this "
            "model has whatever the corpus, such as its special tokens and bytes"
        )
    if size > MAX_VOCAB_SIZE:
        raise ValueError(f"vocab_size must be at most {MAX_VOCAB_SIZE:,}, not {size:,}")
    resources.budget.check_vocabulary(merging_cost(size))

    trained = _learn(original, untrained, corpus, size, resources)
    if last_ids:
        others = sorted(set(range(trained.vocab_size)).difference(last_ids))
        trained = numbered_in_order(trained, others + last_ids)
    if trained.vocab_size < size:
        warn(
            f"no token is left to learn: the vocabulary has {trained.vocab_size:,} tokens, not "
            f"{size:,}. Give more text, or ask for fewer tokens"
        )
    return Tokenizer._of(with_template(replace(trained, special="match"), original.template))


def _stripped(model: Model) -> tuple[Model, list[int]]:
    """The model without its learned tokens, and those of its new ids that belong at the end."""
    original_ids, model = model.vocab.keys(), _with_all_bytes(model)
    added = {token.id for token in model.added_tokens}
    reserved, byte_symbols = added | reserved_ids(model), _byte_symbols(model)
    order = sorted(reserved - byte_symbols) + sorted(byte_symbols, key=model.vocab.__getitem__)

    last_learned = max(original_ids - reserved, default=model.vocab_size)
    last = {id for id in added - byte_symbols if id > last_learned}
    if not model.alphabet.is_byte_level:
        # tokenizers gives the last ids to the added tokens that its vocabulary doesn't list.
        last |= added - model.vocab.keys()
        listed = reserved | byte_symbols
    else:
        listed = (reserved - added) | byte_symbols
    vocab = {id: model.vocab[id] for id in sorted(listed & model.vocab.keys())}
    bare = replace(model, vocab=vocab, algorithm=_without_learned(model.algorithm, vocab))
    moving = [(old not in vocab, new) for new, old in enumerate(order) if old in last]
    return numbered_in_order(bare, order), [new for _, new in sorted(moving)]


def _byte_symbols(model: Model) -> set[int]:
    """The ids of the single bytes, in a model that merges bytes and not characters."""
    alphabet = model.alphabet
    if not alphabet.of_bytes:
        return set()
    return {id for id, token in model.vocab.items() if alphabet.is_symbol(token)}


def _with_all_bytes(model: Model) -> Model:
    """The model with a token for each byte, if it has such tokens at all. Some lack a few."""
    alphabet = model.alphabet
    if alphabet.of_bytes:
        ends = dict.fromkeys(["", alphabet.suffix])
        needed = alphabet.tokens_named(
            [BYTES.name_of(b) + end for end in ends for b in BYTES.symbols]
        )
    else:
        needed = alphabet.tokens_named(BYTE_NAMES) if alphabet.byte_ids else []
    ids = {token: id for id, token in model.vocab.items()}
    new = dict(enumerate((token for token in needed if token not in ids), model.vocab_size))
    ids |= {token: id for id, token in new.items()}
    if isinstance(alphabet, PieceAlphabet) and alphabet.byte_ids:
        alphabet = replace(alphabet, byte_ids=tuple(ids[token] for token in needed))
    return replace(model, vocab=model.vocab | new, alphabet=alphabet)


def _without_learned(algorithm: Algorithm, vocab: dict[int, bytes]) -> Algorithm:
    match algorithm:
        case BPE(_, ignore_merges, scores):
            return BPE([], ignore_merges, None if scores is None else {})
        case Unigram(scores, required):
            kept = {id: scores[id] for id in vocab if id in scores}
            return replace(algorithm, scores=kept, required=required.intersection(vocab))
    return algorithm


def _learn(
    original: Model,
    untrained: Model,
    corpus: CorpusLike | WordCounts,
    size: int,
    resources: Resources,
) -> Model:
    """The untrained model with up to `size` ids. `original` splits the corpus into words."""
    wanted = size - untrained.vocab_size
    if untrained.alphabet.is_byte_level:
        if isinstance(untrained.algorithm, BPE):
            return _byte_level_bpe(untrained, corpus, wanted, resources)
        words = words_for_model(original, corpus, resources)
        return unigram.add_byte_tokens(untrained, words, wanted, resources)
    words = words_for_model(original, corpus, resources)
    match untrained.algorithm:
        case BPE():
            trained = _bpe(untrained, words, size, resources)
            return with_sentencepiece_merges(trained, untrained.vocab_size)
        case WordPiece():
            return _wordpiece(untrained, words, size, resources)
        case Unigram():
            return _unigram(untrained, words, size, resources)


def _needed_symbols(untrained: Model) -> list[bytes]:
    """The symbols that must have a token even if the corpus lacks them."""
    alphabet, algorithm = untrained.alphabet, untrained.algorithm
    if alphabet.is_byte_level:
        return []
    needed = " " if alphabet.space != " " else ""  # Byte fallback would spell the mark otherwise.
    if isinstance(algorithm, Unigram):
        # tokenizers would take the text `<0x41>` for that byte if it held an unknown character.
        unused = untrained.vocab.keys() - algorithm.scores - {t.id for t in untrained.added_tokens}
        needed += "".join(alphabet.name_of(untrained.vocab[id]) for id in unused)
    return list(new_symbols(untrained, {symbol.encode(): 0 for symbol in sorted(set(needed))}))


def _byte_level_bpe(
    untrained: Model, corpus: CorpusLike | WordCounts, wanted: int, resources: Resources
) -> Model:
    def get_words() -> EncodedWords:
        words = words_for_model(untrained, corpus, resources, for_merging=True)
        return byte_ids(words, min(untrained.vocab))  # The bytes have consecutive ids.

    return add_merges(untrained, get_words, wanted, untrained.vocab_size, MergeRules(), resources)


def _bpe(untrained: Model, words: Words, size: int, resources: Resources) -> Model:
    needed = dict(enumerate(_needed_symbols(untrained), untrained.vocab_size))
    algorithm = untrained.algorithm if isinstance(untrained.algorithm, BPE) else BPE([])
    start = replace(untrained, vocab=untrained.vocab | needed)
    size -= start.vocab_size
    return add_pieces(replace(start, algorithm=algorithm), words, size, MergeRules(), resources)


def _wordpiece(untrained: Model, words: Words, size: int, resources: Resources) -> Model:
    """WordPiece's tokens are those that BPE learns, as in tokenizers."""
    alphabet = untrained.alphabet
    assert isinstance(alphabet, PieceAlphabet)
    if alphabet.prefix:
        return replace(untrained, vocab=_bpe(untrained, words, size, resources).vocab)
    # With an empty prefix each token fits anywhere, so the tokens are learned without their marks.
    vocab = {id: token[1:] for id, token in untrained.vocab.items()}
    unmarked = replace(untrained, vocab=vocab, alphabet=replace(alphabet, prefix=None))
    vocab = _bpe(unmarked, words, size, resources).vocab
    return replace(untrained, vocab={id: b" " + token for id, token in vocab.items()})


def _unigram(untrained: Model, words: Words, size: int, resources: Resources) -> Model:
    alphabet = untrained.alphabet
    counts = count_symbols(words, alphabet, resources.threads())
    needed = {symbol: counts.get(symbol, 0) for symbol in _needed_symbols(untrained)}
    room = size - untrained.vocab_size - len(needed)
    others = {s: count for s, count in new_symbols(untrained, counts).items() if s not in needed}
    if alphabet.byte_ids:
        # A rare character is better left to the bytes. BPE finds out quickly which ones those are.
        chosen = set(_bpe(untrained, words, size, resources).vocab.values())
        others = {symbol: count for symbol, count in others.items() if symbol in chosen}
    check_symbols_fit(len(others), room)
    return unigram.add_pieces(untrained, words, needed | others, room - len(others), resources)
