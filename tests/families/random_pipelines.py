"""Small random tokenizers, made by tokenizers and by sentencepiece, and texts that strain them."""

import functools
import io
import json

import sentencepiece
import tokenizers
from families.families import FAMILY_ATOMS, path_of
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, decoders, models, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

BYTE_NAMES = [f"<0x{byte:02X}>" for byte in range(256)]
COMMON = [*"aab1  \n▁", "  ", "ab"]
RARE = [*FAMILY_ATOMS, *"\u094d\u0915\u32ff\u1df9©_-海獭", "</w>", "\xa0\u094d", "e\u0301"]
TOKENS = ["<|user|>", "</s>", "<a>", "ab", "a b", " a", "a ", "A", "1", "\n", "  ", "▁", "é", "b<"]
PATTERNS = [r"\s", r"\s+", r"\d", r"\p{N}{1,3}", r"\w+", r" ?\p{L}+", r"\s+$", "a|ab", r"[ \n]"]
PATTERNS += [r"[^(\s|[.,a])]+", r"([ab!])\1*", r"^ ", r"\b", r"(?=1)", r"\d{1,2}(?=\d*\b)"]
BEHAVIORS = ["isolated", "removed", "merged_with_next", "merged_with_previous", "contiguous"]


@functools.cache
def charsmap():
    message = sentencepiece_model_pb2.ModelProto.FromString(path_of("small-bpe.model").read_bytes())
    return message.normalizer_spec.precompiled_charsmap


def flags(rng, count, share=0.5):
    return [rng.random() < share for _ in range(count)]


def random_normalizer(rng):
    replaced = rng.choice([" ", " ", "  ", "ab", "\n", "▁", "a ", Regex(" {2,}"), Regex(r"\s+")])
    new = rng.choice([" ", "▁", "", "b"]) if isinstance(replaced, str) else " "
    plain = [norm.NFC, norm.NFD, norm.NFKC, norm.NFKD, norm.Lowercase, norm.StripAccents, norm.Nmt]
    return rng.choice(
        [
            *plain,
            *[lambda: norm.Replace(replaced, new)] * 3,
            lambda: norm.Replace(" ", "▁"),
            lambda: norm.Replace(Regex(" {2,}"), "▁"),
            lambda: norm.Strip(*flags(rng, 2, 0.7)),
            lambda: norm.Prepend(rng.choice(["▁", "▁", " ", "1"])),
            lambda: norm.BertNormalizer(*flags(rng, 4)),
            lambda: norm.Precompiled(charsmap()),
        ]
    )()


def random_split(rng):
    pattern = rng.choice([Regex(rng.choice(PATTERNS))] * 2 + [rng.choice([" ", "ab", "\n"])])
    return rng.choice(
        [
            *[lambda: pre.Split(pattern, rng.choice(BEHAVIORS), rng.random() < 0.25)] * 4,
            *[pre.Whitespace, pre.WhitespaceSplit, pre.BertPreTokenizer],
            lambda: pre.Digits(rng.random() < 0.5),
            lambda: pre.Punctuation(rng.choice(["isolated", *BEHAVIORS])),
        ]
    )()


def random_texts(rng, atoms, count, size):
    """Each text repeats a few atoms, so that they meet at every alignment."""
    fews = (rng.sample(atoms, rng.randint(2, 8)) for _ in range(count))
    return ["".join(rng.choices(few, k=rng.choice([1, 3, size, size]))) for few in fews]


def random_tokenizer_json(rng):
    """Returns the file's text, and the atoms that texts for it should be made of."""
    kind = rng.choice(["bytes", "bytes", "bpe", "fallback", "suffix", "unigram", "wordpiece"])
    steps = [random_split(rng) for _ in range(rng.choice([0, 0, 1, 1, 2]))]
    options = {"vocab_size": 420, "show_progress": False, "special_tokens": ["<unk>"]}
    bpe = {"unk_token": "<unk>", "fuse_unk": rng.random() < 0.5}
    trainer, decoder = trainers.BpeTrainer, None
    if kind == "bytes":
        steps.append(
            pre.ByteLevel(add_prefix_space=rng.random() < 0.3, use_regex=rng.random() < 0.7)
        )
        options["initial_alphabet"] = pre.ByteLevel.alphabet()
        model, decoder = models.BPE(ignore_merges=rng.random() < 0.3), decoders.ByteLevel()
    elif kind in ("suffix", "wordpiece"):
        steps.append(rng.choice([pre.Whitespace, pre.WhitespaceSplit, pre.BertPreTokenizer])())
        if kind == "suffix":
            options["end_of_word_suffix"] = "</w>"
            model = models.BPE(end_of_word_suffix="</w>", **bpe)
        else:
            model, trainer = models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer
    else:
        if rng.random() < 0.7:
            scheme = rng.choice(["always", "always", "first", "never"])
            steps.append(pre.Metaspace(prepend_scheme=scheme, split=rng.random() < 0.6))
            steps += [pre.Digits(True)] * (rng.random() < 0.2)
        model = models.BPE(
            byte_fallback=kind == "fallback", ignore_merges=rng.random() < 0.2, **bpe
        )
        if kind == "unigram":
            model, trainer = models.Unigram(), trainers.UnigramTrainer
            options["unk_token"] = "<unk>"
    judge = tokenizers.Tokenizer(model)
    judge.normalizer = norm.Sequence([random_normalizer(rng) for _ in range(rng.randrange(4))])
    judge.pre_tokenizer, judge.decoder = pre.Sequence(steps), decoder
    added = rng.sample(TOKENS, rng.randrange(4))
    atoms = [*COMMON, *rng.sample(RARE, 8), *added * 2, *["</w>"] * 3 * (kind == "suffix")]
    judge.train_from_iterator([" a▁b", *random_texts(rng, atoms, 30, 20)], trainer(**options))

    document = json.loads(judge.to_str())
    if kind == "fallback":
        vocab = document["model"]["vocab"]
        vocab |= {name: id for id, name in enumerate(sorted({*BYTE_NAMES} - {*vocab}), len(vocab))}
    judge = tokenizers.Tokenizer.from_str(json.dumps(document))
    for text in added:
        names = "single_word", "lstrip", "rstrip", "normalized", "special"
        shares = 0.15, 0.25, 0.15, 0.5, 0.5
        chosen = {name: rng.random() < share for name, share in zip(names, shares, strict=True)}
        judge.add_tokens([AddedToken(text, **chosen)])
    return judge.to_str(), [*atoms, *rng.sample(RARE, 2)]


def random_sentencepiece_model(rng):
    """Returns the file's bytes, and the atoms that texts for it should be made of."""
    pieces = ["<sep>", "a b", "  ", "▁", "▁▁", "▁a", "\n", "\t", "[MASK]", "ab", "ﬁ", "a\nb", " a"]
    if (kind := rng.choice(["bpe", "bpe", "unigram"])) == "unigram":
        # Such a piece scores a tenth for each byte after its first, and these need no rounding.
        pieces = ["\n", "\t", "▁▁", "[MASK]", "a b ab", "ﬁ▁"]
    user_defined = rng.sample(pieces, rng.randrange(4))
    atoms = [*COMMON, *rng.sample(RARE, 8), *user_defined * 2]
    names = ["add_dummy_prefix", "remove_extra_whitespaces", "byte_fallback", "split_digits"]
    names += ["split_by_whitespace", "allow_whitespace_only_pieces"]
    rule = rng.choice(["identity", "identity", "nmt_nfkc", "nfkc", "nmt_nfkc_cf"])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["x y z", *random_texts(rng, atoms, 40, 20)]),
        model_writer=(file := io.BytesIO()),
        model_type=kind,
        normalization_rule_name=rule,
        user_defined_symbols=user_defined,
        vocab_size=380,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
        **dict(zip(names, flags(rng, len(names)), strict=True)),
    )
    message = sentencepiece_model_pb2.ModelProto.FromString(file.getvalue())
    normal = [piece for piece in message.pieces if piece.type == piece.NORMAL]
    if kind == "bpe":
        # Merged vocabularies have pieces that score alike, and lack some characters.
        for piece in normal if rng.random() < 0.4 else ():
            piece.score = piece.score if piece.piece.strip("▁") else rng.choice([0, -1e9])
        characters = [piece for piece in normal if len(piece.piece) == 1 and piece.piece != "▁"]
        if rng.random() < 0.3:
            message.pieces.remove(rng.choice(characters))
    else:
        for (
            piece
        ) in normal:  # Otherwise rounding would let earlier text break sentencepiece's ties.
            piece.score = round(piece.score * 256) / 256
    return message.SerializeToString(), [*atoms, *rng.sample(RARE, 2)]
