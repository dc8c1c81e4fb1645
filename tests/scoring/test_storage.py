"""The model file: old ones still open, new ones give the same bits, and a bad one gets a clear error."""

import errno
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

import fastknn as fk
from fastknn.kernels.scoring.votes import rank_items, strongest_voters
from fastknn.scoring.storage import archive

from .samples import assert_same, sample
from .test_recency import timed, times_for

# Written once, by the release that brought in each format. Never write them again.
FORMAT_1 = Path(__file__).with_name("models") / "format-1"
SHOP = FORMAT_1 / "shop.fastknn"


def test_a_shop_of_format_1_gives_its_values():
    model = fk.load(SHOP)
    later = fk.Ratings.from_triples(["c3"], ["torch"], [5], time=["2024-03-09"])
    for table, items, scores in [
        (model.recommend("c3"), ["stove"], [0.441605]),
        (model.recommend("c3", recent=["tent"]), ["stove"], [0.418219]),
        (model.recommend("nobody", n=2), ["stove", "map"], [0.0246, 0.009613]),
        (model.recommend_for(["café"], n=2), ["stove", "whisk"], [0.150355, 0.085297]),
        (model.updated(later).recommend("nobody", n=2), ["torch", "stove"], [0.029727, 0.006674]),
    ]:
        assert (table.item.tolist(), table.score.tolist()) == (items, pytest.approx(scores, abs=1e-6))
    similar = model.similar_items("tent", 2)
    assert (similar.neighbor.tolist(), similar.overlap.tolist()) == (["whisk", "café"], [6, 5])
    assert similar.similarity == pytest.approx([0.227661, 0.15686], abs=1e-6)
    assert repr(model.ratings_) == "<Ratings: 12 users, 8 items, 52 ratings from 1 to 13>"
    assert (model.ridge, model.feedback_, model.recency_) == (5, "counts", True)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("similarity", [1.114989, -0.340753]),
        ("by-user", [2.405621, -0.874546]),
        ("vote", [2.792502, 2.488119]),
        ("neighbors", [2.926945, 2.710386]),
    ],
)
def test_the_other_models_of_format_1_give_their_values(name, expected):
    model = fk.load(FORMAT_1 / f"{name}.fastknn")
    found = (
        model.predict(20, [100, 106]).rating
        if isinstance(model, fk.Predictor)
        else model.recommend(20, n=2).score
    )
    assert found == pytest.approx(expected, abs=1e-6)


def answers(model):
    """Ask a model everything that it can answer."""
    ratings = model.ratings_
    user, items = ratings.users[1], ratings.items[:3].tolist()
    more = fk.Ratings.from_triples([user], items[:1], [4])
    if isinstance(model, fk.Predictor):
        return [model.predict_missing(), model.explain(user, items[0]), model.updated(more).predict_missing()]
    by_item = model.by == "item"
    return [
        model.recommend(because=by_item),
        model.recommend(user, recent=items, exclude=items[:1]),
        model.recommend_for(items),
        model.explain(user, items[0]),
        model.updated(more).recommend(),
        *([model.similar_items()] if by_item else []),
    ]


def sources():
    X = sample()
    dates = np.datetime64("1969-12-31T23:59:59.999") + times_for(X) * np.timedelta64(1, "ms")
    labels = ["", "\udce9", *(f"é\0{number}" for number in range(22))]
    return {
        "stars": fk.Ratings.from_matrix(X / 2 + 2.5, np.arange(30, dtype=np.uint64)[::-1] + 2**63, labels),
        "float32": timed(sample(stars=False).astype(np.float32), times_for(X) / 3),
        "counts": timed(np.exp(X).round(), dates),
    }


@pytest.mark.parametrize("source", ["stars", "float32", "counts"])
@pytest.mark.parametrize(
    "model",
    [
        fk.Recommender(k=5),
        fk.Recommender(weights="similarity", neutral=np.float32(3), w=np.arange(30)),
        fk.Recommender(by="user", n_jobs=2),
        fk.Predictor(clip=(2, 4)),
        fk.Predictor(k=5),
    ],
    ids=["learned", "similarity", "by user", "vote", "neighbors"],
)
def test_a_loaded_model_gives_the_same_bits_with_the_same_kernels(model, source, tmp_path):
    path = tmp_path / "model.fastknn"
    expected = answers(model.fit(sources()[source]))
    model.save(path)
    compiled = [len(kernel.signatures) for kernel in (rank_items, strongest_voters)]
    loaded = fk.load(path, n_jobs=1)
    for each in loaded, pickle.loads(pickle.dumps(loaded)):
        for found, table in zip(answers(each), expected, strict=True):
            assert_same(found, table)
            assert [column.dtype for column in found.columns.values()] == [
                one.dtype for one in table.columns.values()
            ]
    assert [len(kernel.signatures) for kernel in (rank_items, strongest_voters)] == compiled
    loaded.save(tmp_path / "again.fastknn")
    assert (tmp_path / "again.fastknn").read_bytes() == path.read_bytes()


def test_the_weights_are_not_copied_and_outlast_their_file(tmp_path):
    path = tmp_path / "model.fastknn"
    path.write_bytes(SHOP.read_bytes())
    model = fk.load(path)
    before = model.recommend()
    model.updated(fk.Ratings.from_triples(["c99"], ["torch"], [1])).save(path)
    assert "torch" in fk.load(path).ratings_.items
    assert_same(model.recommend(), before)
    weights = fk.load(path).fitted.links.weights
    assert not weights.values.flags.owndata
    assert weights.values.ctypes.data % 64 == 0


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")], ids=repr)
def test_a_save_that_stops_leaves_the_earlier_file(error, tmp_path, monkeypatch):
    path = tmp_path / "model.fastknn"
    path.write_bytes(b"earlier")

    def fail(*_):
        assert path.read_bytes() == b"earlier"
        raise error

    monkeypatch.setattr(archive.npy, "write_array", fail)
    with pytest.raises(type(error)):
        fk.load(SHOP).save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"earlier")
    with pytest.raises(ValueError, match="not fitted"):
        fk.Recommender().save(path)


def test_foreign_and_newer_files_are_named(tmp_path):
    path = tmp_path / "model.npz"
    np.savez(path, weights=np.ones(3))
    for contents in path.read_bytes(), b"", b"user,item\n1,2\n", pickle.dumps(fk.load(SHOP)):
        path.write_bytes(contents)
        with pytest.raises(fk.ModelFileError, match="is not a fastknn model"):
            fk.load(path)
    archive.write_archive(path, {"format": 2, "written_by": "9.0"}, {})
    with pytest.raises(fk.ModelFileError, match=r"format 2, which needs a newer fastknn.*9\.0"):
        fk.load(path)


def test_damage_is_refused_unless_it_changes_nothing(tmp_path):
    path, whole, rng = tmp_path / "model.fastknn", SHOP.read_bytes(), np.random.default_rng(0)
    expected = fk.load(SHOP).recommend()
    for size in [*range(0, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(fk.ModelFileError):
            fk.load(path)
    for place in rng.choice(len(whole), 400):
        path.unlink()
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ int(rng.integers(1, 256))]) + whole[place + 1 :]
        )
        try:
            model = fk.load(path)
        except fk.ModelFileError:
            continue
        assert_same(model.recommend(), expected)


def forgeries(header, arrays):
    """Yield contents that are wrong in one way each. Their checksums will be right."""
    for name, array in arrays.items():
        yield header, {other: each for other, each in arrays.items() if other != name}
        largest = np.finfo(array.dtype).max if array.dtype.kind == "f" else np.iinfo(array.dtype).max
        changed = [array[:0], array[:-1], array[::-1], array[None], array.astype(np.int8), np.tile(array, 2)]
        for place, value in (0, largest), (-1, largest), (len(array) // 2, -1), (1, array[0]), (1, np.nan):
            changed.append(array.copy())
            with np.errstate(invalid="ignore"):
                changed[-1][place] = np.array(value).astype(array.dtype)
        yield from ((header, arrays | {name: each}) for each in changed)
    for name, section in header.items():
        for value in None, -1, "user", [], 1e300:
            yield header | {name: value}, arrays
            for key in section if isinstance(section, dict) else ():
                yield header | {name: section | {key: value}}, arrays


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_forged_file_is_refused_or_harmless(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", int)
    path, refused = tmp_path / "model.fastknn", 0
    for header, arrays in forgeries(*archive.read_archive(SHOP, 1)):
        archive.write_archive(path, header, arrays)
        try:
            model = fk.load(path, n_jobs=1)
        except fk.ModelFileError:
            refused += 1
            continue
        if model.by == "item":
            items = model.ratings_.items
            assert set(model.recommend(because=True).item) | set(model.similar_items().neighbor) <= set(items)
    assert refused > 250


@pytest.mark.parametrize("name", ["ratings.items", "weights.items", "items.by_popularity"])
@pytest.mark.parametrize("fault", ["repeated", "too large"])
def test_indices_that_would_overrun_a_kernel_are_refused(name, fault, tmp_path):
    header, arrays = archive.read_archive(SHOP, 1)
    arrays[name][-1] = arrays[name][-2] if fault == "repeated" else 8
    archive.write_archive(tmp_path / "model.fastknn", header, arrays)
    with pytest.raises(fk.ModelFileError, match=name):
        fk.load(tmp_path / "model.fastknn")


def test_the_service_in_the_docs_answers_and_swaps_its_model(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")
    (tmp_path / "service.py").write_text(re.search(r"```python\n(# service.py.*?)```", page, re.DOTALL)[1])
    path, model = tmp_path / "shop.fastknn", fk.load(SHOP)
    model.save(path)
    command = [sys.executable, tmp_path / "service.py", path, "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", service.stdout.readline())[0]

            def ask(query):
                with build_opener(ProxyHandler({})).open(address + query, timeout=120) as response:
                    return json.load(response)

            assert ask("/list?user=c1&recent=map") == model.recommend("c1", recent=["map"]).item.tolist()
            assert ask("/similar?item=tent") == model.similar_items("tent").neighbor.tolist()
            model.updated(fk.Ratings.from_triples(["c1"], ["torch"], [9])).save(path)
            assert {ask("/list?user=guest")[0] for _ in range(8)} == {"torch"}
        finally:
            service.terminate()
