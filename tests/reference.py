"""Naive oracles: slow, short, and written to be plainly right. They use nothing of tokkit."""

import math
import unicodedata
from collections import Counter, defaultdict
from fractions import Fraction
from heapq import heappop, heappush
from itertools import accumulate, combinations, compress, pairwise, product

import regex

PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
    "llama3": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "qwen2": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "o200k": r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "nanochat": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
    "qwen35": r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "tekken": r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "kimi": r"(?V1-f)[\p{Han}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*"
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+"
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    "deepseek3": (
        r"\p{N}{1,3}",
        "[一-龥぀-ゟ゠-ヿ]+",
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
        r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ),
    "code": r"[^\p{L}\p{M}\p{N}]+[\p{L}\p{M}\p{N}]*|[\p{L}\p{M}\p{N}]+",
}


def cut_out(text, special_tokens):
    """The text as (piece, is_special): the leftmost special token first, then the longest."""
    pieces, start, at = [], 0, 0
    while at < len(text):
        token = max((t for t in special_tokens if text.startswith(t, at)), key=len, default="")
        if token:
            pieces += [(text[start:at], False), (token, True)]
            start = at + len(token)
        at += len(token) or 1
    return [*pieces, (text[start:], False)]


def normalized(text, normalize):
    for name in normalize:
        if name == "crlf":
            text = text.replace("\r\n", "\n")
        else:
            text = unicodedata.normalize(name.upper(), text)
    return text


def split(text, pattern):
    """Every match, and every stretch that the pattern skips, as bytes. A tuple is a chain."""
    pattern = PATTERNS.get(pattern, pattern)
    if pattern and isinstance(pattern, tuple):
        earlier = [word.decode("utf-8", "surrogateescape") for word in split(text, pattern[:-1])]
        return [word for each in earlier for word in split(each, pattern[-1])]
    words, done = [], 0
    for match in regex.finditer(pattern, text) if pattern else ():
        words += [text[done : match.start()], match.group()]
        done = match.end()
    return [word.encode("utf-8", "surrogateescape") for word in [*words, text[done:]] if word]


def count_words(documents, pattern="gpt2", special_tokens=(), normalize=()):
    return Counter(
        word
        for document in documents
        for piece, is_special in cut_out(document, special_tokens)
        if not is_special
        for word in split(normalized(piece, normalize), pattern)
    )


def single_bytes(word):
    return [bytes([byte]) for byte in word]


def replace(tokens, pair):
    """Join each occurrence of the pair, from left to right."""
    joined, at = [], 0
    while at < len(tokens):
        size = 2 if tuple(tokens[at : at + 2]) == pair else 1
        joined.append(b"".join(tokens[at : at + size]))
        at += size
    return joined


def learn_merges(
    counts, wanted, ties="greatest", min_frequency=1, max_token_length=None, start=(), taken=()
):
    """Textbook BPE: count all the pairs, merge the best, and start again.

    It goes on from the merges `start`, and makes no token that is `taken`.
    """
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    ranks = single_bytes(printable + sorted(set(range(256)) - set(printable)))
    ranks += [left + right for left, right in start]
    words = [(apply_merges(word, start), count) for word, count in counts.items()]
    merges = list(start)
    while len(merges) < len(start) + wanted:
        pairs = Counter()
        for tokens, count in words:
            for left, right in pairwise(tokens):
                fits = max_token_length is None or len(left + right) <= max_token_length
                if fits and left + right not in taken:
                    pairs[left, right] += count
        most = max(pairs.values(), default=0)
        if most < min_frequency:
            break
        tied = [pair for pair, count in pairs.items() if count == most]
        if ties == "greatest":
            best = max(tied)
        else:
            best = min(tied, key=lambda pair: (ranks.index(pair[0]), ranks.index(pair[1])))
        merges.append(best)
        ranks.append(best[0] + best[1])
        words = [(replace(tokens, best), count) for tokens, count in words]
    return merges


def apply_merges(word, merges):
    """Join the earliest-learned pair, at its leftmost place, until none is left."""
    return apply_ranked_merges(word, {pair: rank for rank, pair in enumerate(merges)})


def encode(text, vocab, merges, special_tokens, pattern, normalize=()):
    """`special_tokens` maps each to its id."""
    ids = {token: n for n, token in vocab.items() if n not in special_tokens.values()}
    encoded = []
    for piece, is_special in cut_out(text, special_tokens):
        if is_special:
            encoded.append(special_tokens[piece])
        else:
            words = split(normalized(piece, normalize), pattern)
            encoded += [ids[token] for word in words for token in apply_merges(word, merges)]
    return encoded


def segmentations(word, tokens):
    """Every way to spell the word with the tokens."""
    if not word:
        yield []
    for at in range(len(word)):
        if word[at:] in tokens:
            yield from ([*start, word[at:]] for start in segmentations(word[:at], tokens))


def best_segmentation(word, scores):
    """The greatest sum of scores. Of equals, the longest last token, and so on backwards."""
    return max(
        segmentations(word, scores),
        key=lambda path: (sum(map(scores.get, path)), [len(token) for token in reversed(path)]),
    )


def expected_counts(counts, probabilities):
    """Each token's expected count over all segmentations, and the words' log likelihood."""
    expected, likelihood = Counter(), 0.0
    for word, count in counts.items():
        paths = list(segmentations(word, probabilities))
        weights = [math.prod(Fraction(probabilities[token]) for token in path) for path in paths]
        total = sum(weights)
        likelihood += count * (math.log(total.numerator) - math.log(total.denominator))
        for path, weight in zip(paths, weights, strict=True):
            for token in path:
                expected[token] += count * float(weight / total)
    return expected, likelihood


def substring_worths(counts, max_length, discount_enclosed):
    """Count times length; but only the count, if one ASCII character always precedes or follows."""
    times, before, after = Counter(), defaultdict(set), defaultdict(set)
    for word, count in counts.items():
        text = word.decode()
        for start, end in combinations(range(len(text) + 1), 2):
            token = text[start:end].encode()
            if 1 < len(token) <= max_length:
                times[token] += count
                before[token].add(text[:start][-1:])
                after[token].add(text[end : end + 1])

    def is_enclosed(token):
        sides = before[token], after[token]
        fixed = any(len(side) == 1 and "" < min(side) < "\x80" for side in sides)
        return discount_enclosed and fixed and len(token) < max_length

    return {token: n if is_enclosed(token) else n * len(token) for token, n in times.items()}


def viterbi_dropout_odds(word, scores, dropout):
    """How likely each segmentation is, if each match of a longer token may be overlooked."""
    spans = [(a, b) for a, b in combinations(range(len(word) + 1), 2) if word[a:b] in scores]
    longer = [(a, b) for a, b in spans if b - a > 1]
    odds = Counter()
    for dropped in product([False, True], repeat=len(longer)):
        gone = set(compress(longer, dropped))
        paths = [
            path
            for path in segmentations(word, scores)
            if gone.isdisjoint(pairwise(accumulate(map(len, path), initial=0)))
        ]
        best = max(paths, key=lambda path: (sum(map(scores.get, path)), [*map(len, path[::-1])]))
        odds[tuple(best)] += dropout ** len(gone) * (1 - dropout) ** (len(longer) - len(gone))
    return odds


def bpe_dropout_odds(tokens, merges, dropout):
    """At each step, each possible merge may be passed over. It ends when all of them are."""
    places = [(merges.index(p), at) for at, p in enumerate(pairwise(tokens)) if p in merges]
    odds = Counter({tuple(tokens): dropout ** len(places)})
    for passed_over, (_, at) in enumerate(sorted(places)):
        joined = [*tokens[:at], tokens[at] + tokens[at + 1], *tokens[at + 2 :]]
        for path, chance in bpe_dropout_odds(joined, merges, dropout).items():
            odds[path] += dropout**passed_over * (1 - dropout) * chance
    return odds


def last_pair(token, ids):
    """The two tokens that tiktoken joins last, if it gets as far as the whole token."""
    size = len(token)
    # The part that starts at i ends at ends[i]; the part that ends at i starts at starts[i].
    ends, starts = list(range(1, size + 1)), list(range(-1, size))
    pairs = ((ids.get(token[at : at + 2]), at, at + 1, at + 2) for at in range(size - 1))
    heap = sorted((rank, a, b, c) for rank, a, b, c in pairs if rank is not None)
    while heap:
        _, start, middle, end = heappop(heap)
        if ends[start] != middle or ends[middle] != end:
            continue
        if end - start == size:
            left, right = token[:middle], token[middle:]
            return (ids[left], ids[right]) if left in ids and right in ids else None
        ends[start], ends[middle], starts[end] = end, 0, start
        if start and (rank := ids.get(token[starts[start] : end])) is not None:
            heappush(heap, (rank, starts[start], start, end))
        if end < size and (rank := ids.get(token[start : ends[end]])) is not None:
            heappush(heap, (rank, start, end, ends[end]))
    return None


def apply_ranked_merges(word, ranks):
    """As `apply_merges`, where several pairs may share a rank."""
    tokens = single_bytes(word)
    while found := [(ranks[pair], at) for at, pair in enumerate(pairwise(tokens)) if pair in ranks]:
        _, at = min(found)
        tokens[at : at + 2] = [tokens[at] + tokens[at + 1]]
    return tokens


def viterbi(word, scores, rounded):
    """The best path, if each sum is rounded. Of equals, the one with the longer last token."""
    best = [(0.0, [])]
    for end in range(1, len(word) + 1):
        paths = [
            (rounded(score + scores[word[start:end]]), [*path, word[start:end]])
            for start, (score, path) in enumerate(best)
            if word[start:end] in scores
        ]
        best.append(max(paths, key=lambda path: path[0]))
    return best[-1][1]


def longest_matches(word, tokens):
    """WordPiece's tokens, of which the first starts with a space. None if the word is unknown."""
    rest, found = b" " + word, []
    while rest:
        fitting = [t for t in tokens if rest.startswith(t) and (found or len(t) > 1)]
        if not fitting:
            return None
        found.append(max(fitting, key=len))
        rest = rest[len(found[-1]) :]
    return found
