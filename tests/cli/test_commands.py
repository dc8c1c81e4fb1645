"""Each command gives what the library gives, and says what went wrong."""

import io
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn.cli.commands import bench
from fastknn.cli.commands.jobs import predict_job, recommend_job, similar_job
from fastknn.cli.flags import Input, Listing, People, TitlesFile
from fastknn.cli.inputs.data import load
from fastknn.cli.messages import as_flag
from fastknn.cli.outputs.plot import draw_comparison
from fastknn.metrics import METRIC_NAMES

SAMPLES = Path(__file__).parents[1] / "files" / "samples"


def assert_holds(frame, table):
    pd.testing.assert_frame_equal(
        frame[list(table.columns)], table.to_pandas(), check_dtype=False, rtol=1e-12
    )


def test_recommend_needs_no_arguments(run, example):
    result, lists = run("recommend"), fk.Recommender().fit(example).recommend()
    assert "built-in example (simulated)" in result.err
    assert "above 5 count" in result.err
    assert_holds(result.frame, lists)
    estimates = fk.Predictor().fit(example).predict(lists.user, lists.item)
    np.testing.assert_allclose(result.frame.predicted_rating, estimates.rating)


def test_the_example_has_groups_of_taste(run):
    assert set(run("similar", "--item", "Toy Story", "-k", 3).frame.neighbor) == {
        "Toy Story 2",
        "Toy Story 3",
        "A Bug's Life",
    }
    assert run("similar").frame.shape == (200, 6)


def test_recommend_passes_its_flags_on(run, example):
    flags = "--user 7 --user 3 -n 2 --by item -k 5 --metric pearson --shrinkage 3 --neutral 7 --exclude Up"
    frame = run("recommend", *flags.split(), "--no-predicted").frame
    model = fk.Recommender("item", 5, "pearson", shrinkage=3, neutral=7).fit(example)
    assert_holds(frame, model.recommend([7, 3], n=2, exclude="Up"))
    assert "predicted_rating" not in frame


def test_a_new_person(run, example):
    person, rates = {"Up": 9.5, "Cars": 2}, ["--rate", "Up=9,5", "--rate", "cars = 2"]
    assert_holds(run("recommend", *rates).frame, fk.Recommender().fit(example).recommend_for(person))
    assert_holds(run("predict", *rates).frame, fk.Predictor().fit(example).predict_for(person))
    assert run("recommend", *rates, "--user", 1, "-n", 1, "-o", "both.parquet").status == 0
    assert pd.read_parquet("both.parquet").user.tolist() == ["new", "1"]


def test_predict_fills_gaps(run, example):
    frame = run(
        "predict", "--center", "mean", "--weights", "uniform", "--no-clip", "--min-neighbors", 3
    ).frame
    model = fk.Predictor(center="mean", weights="uniform", clip=False, min_neighbors=3).fit(example)
    assert_holds(frame, model.predict_missing())


def test_predict_pairs(run, films, example):
    Path("pairs.csv").write_text("user,item\n2,Up (2000)\n1,3\nnobody,3\n1,99\n")
    result = run("predict", *films, "--pairs", "pairs.csv")
    assert "2 of 4 pairs have an unknown" in result.err
    expected = fk.Predictor().fit(example).predict([2, 1, 0, 1], ["Up", "Cars", "Cars", "?"])
    assert_holds(result.frame, fk.Table(rating=expected.rating, source=expected.source))
    assert result.frame.title.fillna("").tolist() == ["Up (2000)", "Cars (2000)", "Cars (2000)", ""]


def test_similar(run, example):
    frame = run("similar", "--users", "-k", 3, "--metric", "manhattan", "--min-overlap", 2).frame
    assert_holds(frame, fk.similar_users(example, k=3, metric="manhattan", min_overlap=2))


@pytest.mark.parametrize(
    "typed", ["15", "Incredibles, The (2004)", "the incredibles (2004)", "The Incredibles"]
)
def test_items_are_named_by_title(run, films, typed):
    frame = run("similar", *films, "--item", typed, "-k", 2).frame
    assert (frame["item"][0], frame.title[0]) == (15, "Incredibles, The (2004)")
    assert dict(zip(frame.neighbor, frame.neighbor_title, strict=True))[9] == "Incredibles 2 (2000)"


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("Ratatouile", "Did you mean 'Ratatouille (2000)'"),
        ("Finding", "'Finding Dory (2000)'"),
        ("Monstres", "'Monsters, Inc. (2000)'"),
        ("Coco (2000)", "several items: 'Coco (2000)' is '2', 'Coco (2000)' is '6'"),
        ("Unseen (2001)", "nobody has rated 'Unseen (2001)'"),
        ("xyzzy", "No title comes close"),
    ],
)
def test_near_misses(run, films, typed, advice):
    assert advice in run("recommend", *films, "--rate", f"{typed}=5").error


def test_a_title_with_another_name_before_its_year_and_an_id_that_looks_like_a_title(run):
    Path("r.csv").write_text("user,item,rating\nA,47,5\nA,300,1\nA,9,3\nB,47,2\nB,300,4\n")
    Path("t.csv").write_text(
        "id,title\n47,Seven (a.k.a. Se7en) (1995)\n300,Quiz Show (1994)\n9,Seven (1979)\n"
    )
    result = run("recommend", "r.csv", "--titles", "t.csv", "--rate", "Seven (1995)=5", "--rate", "300=1")
    assert result.frame["item"].tolist() == [9]
    assert "Took '300' to mean 'Quiz Show (1994)'" in result.err


def test_titles_have_their_own_encoding(run):
    Path("r.csv").write_bytes("user,item,rating\nZoë,1,5\nZoë,2,4\nBo,1,5\n".encode("cp1252"))
    command = "recommend", "r.csv", "--encoding", "cp1252", "--user", "Bo", "--titles", "t.csv"
    Path("t.csv").write_bytes("id,title\n1,Up\n2,Amélie\n".encode())
    assert run(*command).frame.title.tolist() == ["Amélie"]
    Path("t.csv").write_bytes("id,title\n1,Up\n2,Amélie\n".encode("cp850"))
    assert "--titles-encoding" in run(*command).error
    assert run(*command, "--titles-encoding", "cp850").frame.title.tolist() == ["Amélie"]


def test_a_table_read_the_wrong_way_round(run):
    assert "--items-in-rows" in run("recommend", SAMPLES / "wide.csv", "--user", "Up").error


def test_a_user_called_new_is_not_mixed_with_a_new_person(run):
    Path("r.csv").write_text("Name,Up,Cars\nnew,4,\nBo,5,1\n")
    assert "separately" in run("recommend", "r.csv", "--user", "new", "--rate", "Up=5").error


def test_accents_typed_under_an_ascii_locale(run):
    typed = "Bjørn".encode().decode("ascii", "surrogateescape")
    assert run("predict", SAMPLES / "long.csv", "--user", typed).frame.user.tolist() == ["Bjørn"]


def test_clicks(run):
    Path("clicks.csv").write_text("user,item\nA,x\nA,y\nB,x\nC,z\nC,w\nD,z\nD,w\n")
    assert run("recommend", "clicks.csv", "--rate", "x").frame["item"][0] == "y"
    assert "--metric cosine and --missing zero" in run("predict", "clicks.csv").error
    assert run("evaluate", "clicks.csv", "--folds", 2).frame.model.tolist() == ["cosine", "popularity"]


def test_standard_input_and_the_line_on_how_it_was_read(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((SAMPLES / "wide.csv").read_bytes())))
    result = run("predict", "-", "--user", "NA")
    assert result.frame["item"].tolist() == ["007", "WALL-E"]
    assert result.err == (
        "Read standard input as a wide table (a row per user): 19 ratings from 0 to 5, "
        "5 users (first 'Ana'), 5 items (first 'Amélie').\n"
    )


def test_reading_flags(run):
    Path("odd.txt").write_bytes("a~b~c\nИ~x~1\nИ~x~3\nЯ~x~none\nЯ~y~4,000\n".encode("cp1251"))
    flags = "--separator ~ --encoding cp1251 --user-column a --item-column 2 --rating c --na-values none"
    result = run("predict", "odd.txt", *flags.split(), "--duplicates", "mean", "--decimal", ",")
    assert "2 ratings from 2 to 4, 2 users (first 'И')" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["recommend", SAMPLES / "bad_rated_twice.csv"], "--duplicates last or --duplicates mean"),
        (["predict", SAMPLES / "bad_rating_text.csv"], "line 4: 'great'"),
        (["similar", SAMPLES / "bad_web_page.xlsx", "--items"], "bad_web_page.xlsx: it is not an Excel"),
        (["bench", "absent.csv"], "absent.csv: No such file"),
        (["recommend", "--user", "501"], "no user '501'"),
        (["recommend", "--rate", "Up"], 'such as "Up=9"'),
        (["recommend", "--rate", "Up=nan"], 'such as "Up=9"'),
        (["recommend", "--rate", "Up=9", "--rate", "Up=3"], "two ratings"),
        (["recommend", "-n", "0"], "-n"),
        (["recommend", "-p", "3"], "--metric minkowski"),
        (["recommend", "--metric", "kendall"], "'pearson'"),
        (["recommend", "--layout", "wide"], "no RATINGS"),
        (["recommend", "-o", "out.xlsx"], ".csv or .parquet"),
        (["recommend", "-o", "absent/out.csv"], "no folder absent"),
        (["recommend", "ratings.csv", "-o", "./ratings.csv"], "also an input"),
        (["predict", "--pairs", "ratings.csv", "--user", "1"], "leave out --user"),
        (["predict", "ratings.csv", "--pairs", SAMPLES / "long.csv"], "text, such as 'Ana'.*integers"),
        (["similar", "ratings.csv"], "exactly one of"),
        (["similar", "--users", "--items"], "exactly one of"),
        (["evaluate", "--plot", "plot.jpg"], ".png"),
        (["recomend"], "recommend"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(run, films, arguments, message):
    error = run(*arguments).error
    assert all(part in error for part in message.split(".*"))


def test_pairs_the_wrong_way_round(run):
    Path("pairs.csv").write_text("Up,Ana\nUp,Eli\n")
    assert "If items come first" in run("predict", SAMPLES / "long.csv", "--pairs", "pairs.csv").error


@pytest.mark.parametrize("name", ["n=3.csv", "layout=wide.csv", "min_overlap.csv"])
def test_options_are_spelled_as_flags_but_names_are_left_alone(run, name):
    Path(name).write_text("user,item,rating\nk=1,Up,4\nk=1,Up,5\nEli,Up,3\n")
    error = run("recommend", name).error
    assert [part for part in (name, "k=1", "--duplicates last") if part not in error] == [], error


def test_how_flags_are_spelled(run):
    options = (
        ("header", False),
        ("user", ...),
        ("decimal", ","),
        ("na_values", ""),
        ("na_values", -1),
        ("k", 3),
    )
    flags = "--no-header", "--user-column", '--decimal ","', '--na-values ""', "--na-values -1", "-k 3"
    assert tuple(as_flag(*option) for option in options) == flags
    assert "--min-overlap must be at least 1 with --missing skip" in run("predict", "--min-overlap", 0).error


def test_evaluate(run, example):
    result = run(
        "evaluate", "--metric", "manhattan", "--metric", "pearson", "--folds", 2, "--plot", "plot.png"
    )
    models = {
        "a": fk.Predictor(metric="manhattan"),
        "b": fk.Predictor(metric="pearson"),
        "c": fk.Recommender(metric="manhattan"),
        "d": fk.Recommender(metric="pearson"),
    }
    table = fk.evaluate(example, models, folds=2)
    names = ["manhattan", "pearson", "biases", "manhattan", "pearson", "popularity"]
    assert_holds(result.frame, fk.Table(table.columns | {"model": names}))
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    for axes, values in zip(draw_comparison(table).axes, (table.rmse[:3], table.ndcg[3:]), strict=True):
        assert axes.collections[1].get_offsets()[:, 0].tolist() == values.tolist()


@pytest.mark.parametrize("sampled", [False, True])
def test_bench(run, films, monkeypatch, sampled):
    if sampled:
        monkeypatch.setattr(bench, "_MOST_COMPARISONS", 500_000)
        monkeypatch.setattr(bench, "_REFERENCE_CELLS", 2000)
    result = run("bench", "ratings.csv")
    frame = result.frame
    assert ("reference is sampled" in result.err) == sampled
    assert len(frame) == len(METRIC_NAMES) - 1  # All but Gower.
    assert (frame.largest_error < 1e-10).all()
    np.testing.assert_allclose(frame.speedup, frame.reference_seconds / frame.seconds)


def test_bench_would_notice_a_missed_neighbour(example):
    found, everyone = fk.kneighbors(example.rows, k=4, min_overlap=4), np.arange(500)
    wrong = fk.Neighbors(*(field[:, 1:] for field in found))
    options = {"metric": "euclidean", "min_overlap": 4}
    assert bench._check_by_reference(example.rows, everyone, everyone, wrong, options)[1] > 0.1


def test_jobs_pickle_and_split(run, films):
    data = load(Input("ratings.csv"), TitlesFile("movies.csv"))
    for report in (
        recommend_job(data, People(), 3, Listing(), {}),
        predict_job(data, People(), None, {}),
        predict_job(data, People(), "ratings.csv", {}),
        similar_job(data, "item", None, {}),
    ):
        job = report.job
        copy = pickle.loads(pickle.dumps(job))
        joined = fk.Table.concatenate([*copy.tables(job.keys[:7]), *copy.tables(job.keys[7:])])
        assert joined.to_pandas().equals(fk.Table.concatenate(job.tables(job.keys)).to_pandas())


def test_movielens(run, real_data):
    ratings, movies = (real_data / "ml-latest-small" / name for name in ("ratings.csv", "movies.csv"))
    similar = run("similar", ratings, "--users", "-k", 3, "--metric", "pearson")
    # User 53 gave every film five stars, and so correlates with nobody.
    assert similar.frame.groupby("user").size().tolist() == [3] * 609
    assert "nothing to list for 1 user: 53." in similar.err
    assert len(run("similar", ratings, "--users", "-k", 3).frame) == 3 * 610
    rates = "--rate", "Toy Story (1995)=5", "--rate", "Up (2009)=5"
    titles = set(run("recommend", ratings, "--titles", movies, *rates).frame.title)
    assert {"Finding Nemo (2003)", "WALL·E (2008)"} <= titles
