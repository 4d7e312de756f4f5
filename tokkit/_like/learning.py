"""Fills a skeleton with tokens, by the trainer that suits its algorithm and its alphabet."""

from dataclasses import replace

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.model_words import words_for
from tokkit._counts.symbols import count_symbols
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._model import BPE, Model, PieceAlphabet, Unigram, WordPiece
from tokkit._runtime.resources import Resources
from tokkit.bpe._layout import EncodedWords
from tokkit.bpe._merging import MergeRules, add_merges
from tokkit.bpe._pieces import add_pieces, check_symbols_fit, new_symbols
from tokkit.bpe._scores import with_new_scores
from tokkit.unigram import _adding as unigram


def least_size(skeleton: Model) -> int:
    return skeleton.vocab_size + len(_needed_symbols(skeleton))


def learn(
    original: Model,
    skeleton: Model,
    corpus: CorpusLike | WordCounts,
    size: int,
    resources: Resources,
) -> Model:
    """The skeleton with up to `size` ids. `original` says how the corpus is split into words."""
    wanted = size - skeleton.vocab_size
    if skeleton.alphabet.is_byte_level:
        if isinstance(skeleton.algorithm, BPE):
            return _byte_level_bpe(skeleton, corpus, wanted, resources)
        words = words_for(original, corpus, resources)
        return unigram.add_byte_tokens(skeleton, words, wanted, resources)
    words = words_for(original, corpus, resources)
    match skeleton.algorithm:
        case BPE():
            return with_new_scores(_bpe(skeleton, words, size, resources), skeleton.vocab_size)
        case WordPiece():
            return _wordpiece(skeleton, words, size, resources)
        case Unigram():
            return _unigram(skeleton, words, size, resources)


def _needed_symbols(skeleton: Model) -> list[bytes]:
    """The symbols that must have a token even if the corpus lacks them."""
    alphabet, algorithm = skeleton.alphabet, skeleton.algorithm
    if alphabet.is_byte_level:
        return []
    needed = " " if alphabet.space != " " else ""  # Byte fallback would spell the mark otherwise.
    if isinstance(algorithm, Unigram):
        # tokenizers would take the text `<0x41>` for that byte if it held an unknown character.
        unused = skeleton.vocab.keys() - algorithm.scores - {t.id for t in skeleton.added_tokens}
        needed += "".join(alphabet.name_of(skeleton.vocab[id]) for id in unused)
    return list(new_symbols(skeleton, {symbol.encode(): 0 for symbol in sorted(set(needed))}))


def _byte_level_bpe(
    skeleton: Model, corpus: CorpusLike | WordCounts, wanted: int, resources: Resources
) -> Model:
    def get_words() -> EncodedWords:
        data, offsets, counts = words_for(skeleton, corpus, resources, for_merging=True)
        first = min(skeleton.vocab)  # The bytes have consecutive ids.
        return EncodedWords(data.astype("int32") + first if first else data, offsets, counts)

    return add_merges(skeleton, get_words, wanted, skeleton.vocab_size, MergeRules(), resources)


def _bpe(skeleton: Model, words: Words, size: int, resources: Resources) -> Model:
    needed = dict(enumerate(_needed_symbols(skeleton), skeleton.vocab_size))
    algorithm = skeleton.algorithm if isinstance(skeleton.algorithm, BPE) else BPE([])
    start = replace(skeleton, vocab=skeleton.vocab | needed)
    size -= start.vocab_size
    return add_pieces(replace(start, algorithm=algorithm), words, size, MergeRules(), resources)


def _wordpiece(skeleton: Model, words: Words, size: int, resources: Resources) -> Model:
    """WordPiece's tokens are those that BPE learns, as in tokenizers."""
    alphabet = skeleton.alphabet
    assert isinstance(alphabet, PieceAlphabet)
    if alphabet.prefix:
        return replace(skeleton, vocab=_bpe(skeleton, words, size, resources).vocab)
    # With an empty prefix each token fits anywhere, so the tokens are learned without their marks.
    vocab = {id: token[1:] for id, token in skeleton.vocab.items()}
    unmarked = replace(skeleton, vocab=vocab, alphabet=replace(alphabet, prefix=None))
    vocab = _bpe(unmarked, words, size, resources).vocab
    return replace(skeleton, vocab={id: b" " + token for id, token in vocab.items()})


def _unigram(skeleton: Model, words: Words, size: int, resources: Resources) -> Model:
    alphabet = skeleton.alphabet
    counts = count_symbols(words, alphabet, resources.threads())
    needed = {symbol: counts.get(symbol, 0) for symbol in _needed_symbols(skeleton)}
    room = size - skeleton.vocab_size - len(needed)
    others = {s: count for s, count in new_symbols(skeleton, counts).items() if s not in needed}
    if alphabet.byte_ids:
        # A rare character is better left to the bytes. BPE finds out quickly which ones those are.
        chosen = set(_bpe(skeleton, words, size, resources).vocab.values())
        others = {symbol: count for symbol, count in others.items() if symbol in chosen}
    check_symbols_fit(len(others), room)
    return unigram.add_pieces(skeleton, words, needed | others, room - len(others), resources)
