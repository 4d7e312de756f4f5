"""Random patterns, made of every construct that the automata cover."""

SETS = [
    *"aabbst '1é中ſK.",
    *[r"\n", r"\s", r"\S", r"\w", r"\W", r"\d", r"\.", r"\x61", r"\u4e2d", r"\U0001f600", r"\pL"],
    *[r"\p{L}", r"\P{L}", r"\p{Lu}", r"\p{Ll}", r"\p{N}", r"\p{M}", r"\p{Han}", r"\p{^Latin}"],
    *["[ab]", "[^a]", "[^b]", "[a-t]", r"[\r\n]", r"[^\s\p{L}]", "[]a]", "[[:upper:]1]", "[à-中]"],
]
REPEATS = ["*", "+", "+", "?", "{2}", "{1,3}", "{,2}", "{2,}"]
GROUPS = ["(", "(?:", "(?:", "(?i:", "(?s:", "(?-i:", "(?>"]
# What the sets tell apart, at each length in UTF-8.
LETTERS = [*"aaabbstAS  \n\r'11.]éÉſKk中😀٣\u0301"]


def random_pattern(rng):
    return rng.choice([""] * 8 + ["(?i)", "(?s)"]) + _ways(rng, 2, 4)


def _ways(rng, depth, most):
    count = rng.randint(1, most)
    return "|".join(
        "".join(_item(rng, depth) for _ in range(rng.randint(1, 3))) for _ in range(count)
    )


def _item(rng, depth):
    kind = rng.random()
    if kind < 0.04:
        return rng.choice(["$", r"\Z"])
    if kind < 0.14:
        return f"{rng.choice(['(?=', '(?!'])}{_ways(rng, 0, 2) if depth else rng.choice(SETS)})"
    is_group = depth and kind < 0.35
    item = f"{rng.choice(GROUPS)}{_ways(rng, depth - 1, 3)})" if is_group else rng.choice(SETS)
    return item + (rng.choice(REPEATS) + rng.choice(["", "", "?", "+"])) * (rng.random() < 0.5)
