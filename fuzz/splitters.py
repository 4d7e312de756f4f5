"""Each fast way to split must give the words that `regex` gives."""

from unittest.mock import patch

import tokkit
from fuzz.choices import Choices
from tests import reference
from tests.samples import ATOMS
from tokkit import Tokenizer
from tokkit._encoding import strings
from tokkit._model import BPE, AddedToken, Model, TextPipeline
from tokkit._pretokenize.masks.string_classes import LONG_STRING
from tokkit._pretokenize.patterns.named import GPT2_LONE_DIGITS, NAMED, SUPERWORD, resolve_pattern
from tokkit._runtime import limits

ASCII = [atom for atom in ATOMS if atom.isascii()]
PATTERNS = [*NAMED, GPT2_LONE_DIGITS.text, SUPERWORD.text]
SPECIALS = [(), ("<|e|>",), ("<|e|>", "<|e|><|e|>", "<|é|>"), ("aa", " \n", "'", "中")]
NORMALIZERS = [(), (), (), ("crlf",), ("nfc",), ("nfkd", "crlf")]


def check(choices: Choices) -> None:
    choices = choices.padded()
    pattern, specials = choices.pick(PATTERNS), choices.pick(SPECIALS)
    normalize = choices.pick(NORMALIZERS)
    block_size, short_text = choices.pick([1 << 21, 16, 100]), choices.pick([0, 4096])
    atoms = choices.pick([ATOMS, choices.some(ATOMS, 6) or ATOMS, ASCII]) + list(specials)
    documents = [_text(choices, atoms) for _ in range(1 + choices.below(3))]
    if not any(documents):  # An empty corpus is an error.
        documents[0] = "x"
    if block_size > 100 and not choices.one_in(4):  # a block that is mostly ASCII has its own path
        documents[0] = "x" * 8000 + documents[0]

    with (
        patch.object(limits, "BLOCK_SIZE", block_size),
        patch.object(strings, "BLOCK_FROM_WITH_STEPS", short_text),
        patch.object(strings, "BLOCK_FROM_WITH_MASKS", short_text * 16),
        patch("tokkit._pretokenize.patterns.base.LONG_STRING", choices.pick([0, LONG_STRING])),
        patch.object(strings, "TINY_TEXT", 0),
    ):
        counts = tokkit.count_words(
            tokkit.Corpus.from_texts(documents),
            pattern=pattern,
            special_tokens=specials,
            normalize=normalize,
            max_workers=1,
        )
        assert dict(counts) == reference.count_words(documents, pattern, specials, normalize)

        # With each right word as a token, and no merges, the ids show just where words start.
        words = [
            word
            for piece, is_special in reference.cut_out(documents[0], specials)
            for word in (
                [piece.encode()]
                if is_special
                else reference.split(reference.normalized(piece, normalize), pattern)
            )
        ]
        vocab = dict(enumerate(dict.fromkeys(words), len(specials)))
        added = tuple(AddedToken(text, token) for token, text in enumerate(specials))
        pipeline = TextPipeline(resolve_pattern(pattern), added, normalize)
        tokenizer = Tokenizer._of(Model(vocab, BPE([], ignore_merges=True), pipeline))
        for ids in tokenizer.encode(documents[0]), tokenizer.encode_iterable(documents[0]):
            assert [tokenizer.vocab[token] for token in ids] == words


def _text(choices: Choices, atoms: list[str]) -> str:
    """Runs of about 64 bytes cross from one word of a bit mask to the next."""
    pieces = []
    for _ in range(choices.below(40)):
        atom = (
            choices.blob(4).decode(errors="ignore") if choices.one_in(16) else choices.pick(atoms)
        )
        pieces.append(atom * choices.pick([1] * 24 + [2, 3, 4, 21, 61, 63, 64, 130]))
    return "".join(pieces)
