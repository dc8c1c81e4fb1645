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
