"""The model's flags, baskets and reasons of `fastknn recommend`."""

from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import fastknn as fk


@pytest.mark.parametrize(
    "settings", [{}, {"ridge": 5, "k": 7}, {"weights": "similarity"}, {"by": "user"}], ids=str
)
def test_the_flags_reach_the_model(run, example, settings):
    flags = [f"--{name}={value}" for name, value in settings.items()]
    frame = run("recommend", *flags, "--include-seen", "--no-predicted").frame
    expected = (
        fk.Recommender(**settings).fit(example).recommend(include_seen=True, because="by" not in settings)
    )
    pd.testing.assert_frame_equal(frame.fillna(""), expected.to_pandas().fillna(""), check_dtype=False)


def test_reasons_can_be_left_out_and_need_items(run):
    assert "because" not in run("recommend", "--no-because").frame
    assert "--because names one of the user's own items, so it needs --by item" in (
        run("recommend", "--by", "user", "--because").error
    )


def test_a_basket_is_of_favourites(run):
    basket = run("recommend", "--basket", "Up", "--basket", "Cars", "--rate", "Coco=2").frame
    assert basket.equals(run("recommend", "--rate", "Up=10", "--rate", "Cars=10", "--rate", "Coco=2").frame)
    assert {"Up", "Cars"} <= set(basket.because)


@pytest.mark.parametrize("output", ["lists.parquet", "lists/"])
def test_reasons_keep_the_type_of_items_and_may_be_missing(run, films, output):
    assert run("recommend", *films, "-k", 1, "-o", output).status == 0
    table, titles = pq.read_table(output), pd.read_csv("movies.csv", index_col=0).title
    assert table["because"].type == table["item"].type
    assert 0 < table["because"].null_count < len(table)
    assert table["because_title"].to_pylist() == [
        item and titles[item] for item in table["because"].to_pylist()
    ]


@pytest.mark.parametrize("users", [[3, 9999], [9999], [9999, "guest", 3]])
def test_new_users_in_a_file_get_the_same_as_from_python(run, example, users):
    Path("users.csv").write_text("".join(f"{user}\n" for user in ["user", *users]))
    Path("sent.csv").write_text("user,item\n9999,Up\n")
    found = run("recommend", "--users-file", "users.csv", "--exclude-file", "sent.csv", "-n", 20)
    expected = fk.Recommender().fit(example).recommend(users, n=20, exclude={9999: ["Up"]})
    assert "count as new: 9999" in found.err
    assert found.frame["user"].astype(str).tolist() == list(map(str, expected.user))
    assert found.frame["item"].tolist() == expected.item.tolist()
    assert "unknown_user" in run("predict", "--users-file", "users.csv").frame.source.tolist()


def test_times_are_used_unless_turned_off(run, films):
    log = pd.read_csv("ratings.csv")
    log.assign(timestamp=log.index % 97).to_csv("log.csv", index=False)
    found = run("recommend", "log.csv")
    assert "(--no-recency)" in found.err
    assert found.frame.score.tolist() == pytest.approx(
        fk.Recommender().fit(fk.read_ratings("log.csv")).recommend().score
    )
    assert run("recommend", "log.csv", "--no-recency").out == run("recommend", "ratings.csv").out != found.out
    log.assign(timestamp="01/02/2024").to_csv("log.csv", index=False)
    unread = run("recommend", "log.csv")
    assert (unread.out, "--time-format" in unread.err) == (run("recommend", "ratings.csv").out, True)


def test_a_saved_model_answers_as_the_ratings_do(run, films):
    log = pd.read_csv("ratings.csv")
    log.assign(timestamp=log.index % 97).to_csv("ratings.csv", index=False)
    assert "Saved the recommender to m.fastknn" in run("fit", "ratings.csv", "-k", 5, "-o", "m.fastknn").err
    assert run("fit", "ratings.csv", "--predictor", "-k", 5, "-o", "p.fastknn").status == 0
    for command, model, settings, asked in [
        ("recommend", "m", ["-k", 5], []),
        ("recommend", "m", ["-k", 5], ["--user", 7, "--basket", "Up", "--exclude", "Cars", *films[1:]]),
        ("predict", "m", [], ["--user", 7]),
        ("predict", "p", ["-k", 5], ["--pairs", "ratings.csv"]),
        ("similar", "m", [], ["--user", 7]),
    ]:
        saved = run(command, "--model", f"{model}.fastknn", "--n-jobs", 1, *asked)
        assert saved.out == run(command, "ratings.csv", *settings, *asked).out != ""
    assert run("similar", "--model", "m.fastknn", "--items", "-k", 2, "-o", "similar/").status == 0
    pd.testing.assert_frame_equal(
        pd.read_parquet("similar"), fk.load("m.fastknn").similar_items(n=2).to_pandas()
    )


def test_a_folder_is_not_completed_by_another_model(run, example):
    later = fk.Ratings.from_triples([1], ["Up"], [1])
    updated = fk.Recommender().fit(example).updated(later)
    updated.save("m.fastknn")
    assert run("recommend", "--model", "m.fastknn", "-o", "lists/").status == 0
    assert "Kept" in run("recommend", "--model", "m.fastknn", "-o", "lists/").err
    fk.Recommender().fit(updated.ratings_).save("m.fastknn")
    assert run("recommend", "--model", "m.fastknn", "-o", "lists/").status == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit ratings.csv", "--output"),
        ("fit ratings.csv -o ratings.csv", "must end in .fastknn"),
        ("fit ratings.csv -o link.fastknn", "also an input"),
        ("fit . -o new.fastknn", "inside the input folder"),
        ("fit --predictor --ridge 5 -o new.fastknn", "does not go with --predictor"),
        ("fit --center mean -o new.fastknn", "needs --predictor"),
        ("recommend --model p.fastknn -o link.csv", "also an input"),
        ("recommend --model p.fastknn", "makes no lists"),
        ("recommend ratings.csv --model p.fastknn", "leave out RATINGS"),
        ("predict --model p.fastknn --metric cosine", "give --metric to fastknn fit"),
        ("similar --model p.fastknn", "exactly one of"),
        ("recommend --model ratings.csv", "not a fastknn model"),
        ("recommend --model absent.fastknn", "absent.fastknn: No such file"),
    ],
)
def test_a_fit_or_a_model_that_cannot_be_meant(run, films, example, line, cause):
    fk.Predictor().fit(example).save("p.fastknn")
    Path("link.fastknn").symlink_to("ratings.csv")
    Path("link.csv").symlink_to("p.fastknn")
    assert cause in run(*line.split()).error
