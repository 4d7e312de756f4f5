"""The loader against one made of lists, for every way of packing, mixing, dealing and resuming."""

import json
import pickle
import random
import tempfile
from collections import Counter
from itertools import count, islice, pairwise, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import BYTES, END

from tokkit import DataError, Tokenizer
from tokkit._kernels.packing import best_fit
from tokkit._runtime.randomness import permutation, uniform
from tokkit.data import ShardLoader, write_shards
from tokkit.data._load.batches import mixture_of, rows_by_source

TOK = Tokenizer(BYTES, [], [END])
PER_PLAN, PLANS_AT_ONCE, SEED = 7, 2, 3


def naive_best_fit(pieces, capacity):
    """`pieces` are lists. Of equally full rows, the one that was filled first takes the next."""
    rows, by_age = [], []
    for piece in sorted(pieces, key=len, reverse=True):
        fitting = [row for row in by_age if sum(map(len, row)) + len(piece) <= capacity]
        if not fitting:
            rows.append(row := [])
        else:
            row = max(fitting, key=lambda row: sum(map(len, row)))
        row.append(piece)
        by_age = [other for other in by_age if other is not row] + [row]
    return rows


@pytest.mark.sanitized
@settings(max_examples=200)
@given(st.integers(1, 30).flatmap(lambda n: st.tuples(st.just(n), st.lists(st.integers(1, n)))))
def test_best_fit(case):
    capacity, lengths = case[0], sorted(case[1], reverse=True)
    rows = naive_best_fit([[n] * length for n, length in enumerate(lengths)], capacity)
    expected = {piece[0]: number for number, row in enumerate(rows) for piece in row}
    found = best_fit(np.array(lengths, np.int64), capacity)
    assert found.tolist() == [expected[n] for n in range(len(lengths))]


@pytest.mark.parametrize("lengths", [[8], [1, 2], [0], [5, -(2**63), 5], [5, -(2**63)]])
def test_best_fit_refuses_lengths_that_it_cannot_pack(lengths):
    with pytest.raises(ValueError, match="never rise"):
        best_fit(np.array(lengths), 7)


def shuffled(items, key):
    return [items[n] for n in permutation(key, len(items), range(len(items)))]


class NaiveSource:
    """A row is a list of segments, and a segment is a list of (id, target)."""

    def __init__(self, documents, length, packing, boundaries, drop_last, shuffle):
        self.shuffle, self.is_packed = shuffle, packing == "best_fit"
        pairs = [list(zip(ids, [*ids[1:], -100], strict=True)) for ids in documents]
        if self.is_packed:
            self.plans = []
            for some in (pairs[at : at + PER_PLAN] for at in range(0, len(pairs), PER_PLAN)):
                cut = [
                    each[at : at + length] for each in some for at in range(0, len(each), length)
                ]
                rests = [
                    each[len(each) // length * length :]
                    for each in some
                    if len(each) % length > (len(each) > length)
                ]
                whole = [[piece] for piece in cut if len(piece) == length]
                self.plans.append(whole + naive_best_fit(rests, length))
            self.rows = [row for plan in self.plans for row in plan]
            return
        ids = [id for document in documents for id in document]
        flat = [pair for each in pairs for pair in each]
        flat = flat if boundaries else list(zip(ids, [*ids[1:], -100], strict=True))
        self.rows = []
        for start in range(0, len(ids) - (length if drop_last else 1), length):
            row = flat[start : start + length]
            ends = [at + 1 for at, (_, target) in enumerate(row[:-1]) if target == -100]
            self.rows.append([row[a:b] for a, b in pairwise([0, *ends, len(row)])])

    def order(self, key):
        if not self.shuffle:
            return self.rows
        if not self.is_packed:
            return shuffled(self.rows, key)
        plans, rows = shuffled(self.plans, f"{key} plans"), []
        for group, at in enumerate(range(0, len(plans), PLANS_AT_ONCE)):
            some = [row for plan in plans[at : at + PLANS_AT_ONCE] for row in plan]
            rows += shuffled(some, f"{key} {group}")
        return rows


def naive_turns(tree):
    """The source of each row of a mixture, for ever."""
    if isinstance(tree, int):
        while True:
            yield tree
    sides, taken = [naive_turns(tree.heavier), naive_turns(tree.lighter)], 0
    for rows in count(1):
        is_lighter = int(rows * tree.share + 0.5) > taken
        taken += is_lighter
        yield next(sides[is_lighter])


class NaiveLoader:
    def __init__(self, sources, weights, length, drop_last):
        self.sources, self.length, self.drop_last = sources, length, drop_last
        self.size, self.epoch, self.dealt, self.mixed = (
            sum(len(s.rows) for s in sources),
            0,
            0,
            None,
        )
        if weights:

            def endless(number):
                for turn in count():
                    yield from sources[number].order(f"{SEED} source {number} pass {turn}")

            streams = list(map(endless, range(len(sources))))
            shares = [float(f"{weight / sum(weights):.13g}") for weight in weights]
            self.in_all = 0
            self.mixed = (next(streams[source]) for source in naive_turns(mixture_of(shares)))

    def step(self, batch_size, world_size):
        """Each rank's batch."""
        wanted = batch_size * world_size
        if self.size - self.dealt < (wanted if self.drop_last else 1):
            self.epoch, self.dealt = self.epoch + 1, 0
        number = min(wanted, self.size - self.dealt)
        if self.mixed:
            rows = list(islice(self.mixed, number))
        else:
            rows = self.sources[0].order(f"{SEED} {self.epoch}")[self.dealt :][:number]
        self.dealt += number
        rows += [[]] * (wanted - number)
        if self.size - self.dealt < (wanted if self.drop_last else 1):
            self.epoch, self.dealt = self.epoch + 1, 0
        if self.mixed:
            shift = int(uniform("places", [self.in_all])[0] * world_size)
            self.in_all += number
            rows = rows[shift * batch_size :] + rows[: shift * batch_size]
            return [self.batch(rows[r * batch_size :][:batch_size]) for r in range(world_size)]
        return [self.batch(rows[rank::world_size]) for rank in range(world_size)]

    def batch(self, rows):
        x, y, positions, edges = [], [], [], [0]
        for row in rows:
            padding = [(256, -100)] * (self.length - sum(map(len, row)))
            segments = list(filter(None, [*row, padding]))
            x.append([id for segment in segments for id, _ in segment])
            y.append([target for segment in segments for _, target in segment])
            positions.append([at for segment in segments for at in range(len(segment))])
            for segment in segments:
                edges.append(edges[-1] + len(segment))
        return [x, y, positions, edges]


@pytest.fixture(scope="module")
def folders():
    """Three folders with their documents. Some documents are longer than a shard."""
    rng, made = random.Random(0), {}
    with tempfile.TemporaryDirectory() as root:
        for format, number in ("raw", 40), ("llmc", 25), ("megatron", 12):
            sizes = rng.choices([0, 1, 2, 3, 4, 5, 7, 11, 15, 70], k=number)
            texts = ["".join(rng.choices("abcdefgh", k=size)) for size in sizes]
            write_shards(
                iter(texts), TOK, folder := Path(root, format), format=format, shard_tokens=30
            )
            made[folder] = [[*text.encode(), 256] for text in texts if text]
        yield made


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr("tokkit.data._load.rows.DOCUMENTS_PER_PLAN", PER_PLAN)
    monkeypatch.setattr("tokkit.data._load.rows.PLANS_AT_ONCE", PLANS_AT_ONCE)
    monkeypatch.setattr("tokkit.data._load.batches._SHUFFLE_AHEAD", 7)


SWITCHES = list(product(["stream", "best_fit"], *[[False, True]] * 4))


@pytest.mark.filterwarnings("ignore:.*llm.c stops")
@pytest.mark.parametrize(("packing", "boundaries", "drop_last", "shuffle", "mixed"), SWITCHES)
@settings(max_examples=6)
@given(seed=st.integers(0, 10**6))
def test_every_combination(folders, packing, boundaries, drop_last, shuffle, mixed, seed):
    rng = random.Random(seed)
    names = rng.sample(list(folders), rng.randint(1, 3) if mixed else 1)
    weights, length = (
        [rng.choice([1, 2, 7]) for _ in names] if mixed else None,
        rng.choice([1, 4, 8]),
    )
    options = {
        "packing": packing,
        "boundaries": boundaries,
        "drop_last": drop_last,
        "shuffle": shuffle,
    }
    sources = [NaiveSource(folders[name], length, **options) for name in names]
    naive, state = NaiveLoader(sources, weights, length, drop_last), None
    source = dict(zip(names, weights, strict=True)) if mixed else names[0]
    for _ in range(5):  # Each time, the run is resumed with other sizes.
        batch_size, world_size = rng.randint(1, 3), rng.randint(1, 3)
        with patch("tokkit.data._load.stream.MAX_CACHED_ENDS", rng.choice([5, 1000])):
            loaders = [
                ShardLoader(
                    source,
                    batch_size,
                    length,
                    seed=SEED,
                    rank=rank,
                    world_size=world_size,
                    **options,
                )
                for rank in range(world_size)
            ]
        for loader in loaders if state else ():
            loader.load_state_dict(json.loads(state))
        loaders[0] = pickle.loads(pickle.dumps(loaders[0]))
        for _ in range(rng.randint(1, 14)):
            served = [[array.tolist() for array in next(iter(loader))] for loader in loaders]
            assert served == [
                each[: 2 + 2 * boundaries] for each in naive.step(batch_size, world_size)
            ]
            assert {loader.epoch for loader in loaders} == {naive.epoch}
        [state] = {json.dumps(loader.state_dict()) for loader in loaders}


@pytest.mark.parametrize("packing", ["stream", "best_fit"])
@pytest.mark.parametrize("world_size", [1, 2, 7, 100])
def test_a_validation_pass_has_every_target_once(folders, packing, world_size):
    (folder, documents), *_ = folders.items()
    options = {"packing": packing, "boundaries": True, "drop_last": False, "world_size": world_size}
    loaders = [ShardLoader(folder, 2, 8, rank=rank, **options) for rank in range(world_size)]
    batches = [list(loader) for loader in loaders]
    assert set(map(len, batches)) == {len(loaders[0])}
    served = Counter(
        pair
        for own in batches
        for x, y, *_ in own
        for pair in zip(x[y >= 0], y[y >= 0], strict=True)
    )
    assert served == Counter(pair for ids in documents for pair in pairwise(ids))


@settings(max_examples=60)
@given(st.lists(st.sampled_from([1, 1, 1, 2, 3, 30, 1000]), min_size=1, max_size=40))
def test_a_mixture_is_within_two_rows_of_its_weights_everywhere(weights):
    shares = np.array(weights) / sum(weights)
    for first in 0, 10**12:
        turns = np.arange(first, first + 3000)
        for source, which, earlier in rows_by_source(mixture_of(shares.tolist()), turns):
            assert (np.diff(earlier) == 1).all()
            for rows, own in (turns[which], earlier), (turns[which] + 1, earlier + 1):
                assert (abs(own - rows * shares[source]) < 2).all()


def test_an_epoch_of_a_mixture_can_be_set_and_indexed(folders):
    first, second = (ShardLoader(dict.fromkeys(folders, 1), 3, 8) for _ in range(2))
    later = [[x.tolist() for x, _ in first] for _ in range(3)][-1]
    second.set_epoch(2)
    assert [second[n][0].tolist() for n in range(len(second))] == later


def test_every_rank_gets_every_source(tmp_path):
    for letter in "ab":
        write_shards(iter([letter * 900]), TOK, tmp_path / letter)
    loader = ShardLoader({tmp_path / "a": 0.1, tmp_path / "b": 0.1}, 1, 4, rank=0, world_size=2)
    assert 0.35 < np.mean([x[0, 0] == ord("a") for x, _ in loader]) < 0.65


def test_passes(folders):
    (a, of_a), (b, of_b), _ = folders.items()
    rows = [(sum(map(len, documents)) - 1) // 4 for documents in (of_a, of_b)]
    expected = {a: pytest.approx(75 / rows[0]), b: pytest.approx(25 / rows[1])}
    assert ShardLoader({a: 3, b: 1}, 1, 4).passes(400) == expected


def test_cu_seqlens_of_a_fixed_length(folders):
    folder = next(iter(folders))
    free = ShardLoader(folder, 2, 8, boundaries=True)[0][3].tolist()
    fixed = ShardLoader(folder, 2, 8, boundaries=True, cu_seqlens_length=17)[0][3]
    assert (fixed.dtype, fixed.tolist()) == (np.int32, free + [16] * (17 - len(free)))
    with pytest.raises(ValueError, match="cu_seqlens_length is 3: raise it"):
        list(ShardLoader(folder, 2, 8, boundaries=True, cu_seqlens_length=3))


def test_mistakes(folders, tmp_path):
    a, b, _ = folders
    write_shards(iter(["text"] * 9), Tokenizer(BYTES, [], [END, "<s>"]), tmp_path)
    with pytest.raises(DataError, match="different tokenizers"):
        ShardLoader({a: 1, tmp_path: 1}, 1, 4)
    for weight in 0, -1, float("nan"), "1":
        with pytest.raises(ValueError, match="must be above 0"):
            ShardLoader({a: 1, b: weight}, 1, 4)
    with pytest.raises(ValueError, match=r"val split of .*raw has 0 tokens"):
        ShardLoader({a: 1, b: 1}, 1, 4, split="val")
    state = ShardLoader({a: 1, b: 1}, 1, 4).state_dict()
    for other, name in ({a: 1, b: 2}, "weights"), ({b: 1, a: 1}, "other shards"):
        with pytest.raises(ValueError, match=f"saved with {name}"):
            ShardLoader(other, 1, 4).load_state_dict(state)
    with pytest.raises(ValueError, match="saved with packing="):
        ShardLoader(a, 1, 4, packing="best_fit").load_state_dict(ShardLoader(a, 1, 4).state_dict())
