"""`evaluate` by time, on a test set, over a grid, and of another tool's lists."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastknn as fk
from fastknn.cli.commands.grid import candidates


@pytest.fixture
def log(run, example):
    entries = example.matrix.tocoo()
    frame = pd.DataFrame({"user": entries.row, "item": entries.col, "rating": entries.data})
    frame["timestamp"] = np.random.default_rng(0).permutation(len(frame))
    frame.to_csv("log.csv", index=False)
    return frame


def lists_only(*flags):
    return "evaluate", "log.csv", "--only", "recommender", "--metric", "cosine", *flags


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {"split": "time"}),
        (["--split", 3000], {"split": 3000}),
        (["--split", "latest", "-n", 3], {"split": "latest", "n": 3}),
        (["--folds", 2], {"split": "random", "folds": 2}),
    ],
)
def test_times_are_used_unless_folds_are_asked_for(run, log, flags, options):
    result = run(*lists_only(*flags))
    assert f"(--split {options['split']})" in result.err
    assert result.frame.ndcg.tolist() == pytest.approx(fk.evaluate(log, fk.Recommender(), **options).ndcg[1:])


def test_times_that_cannot_serve(run, log):
    log.assign(timestamp=1).to_csv("log.csv", index=False)
    assert "(--split random), since all ratings have the same time" in run(*lists_only()).err
    log.assign(timestamp="01/02/2024").to_csv("log.csv", index=False)
    assert "log.csv: line 2: '01/02/2024'" in run(*lists_only()).error
    assert run(*lists_only("--time-column", "none")).out == run(*lists_only("--split", "random")).out != ""


def test_every_combination_and_the_best_as_flags(run, log):
    flags = "-k", 2, "--k=9", "--weights", "learned", "--weights", "similarity", "--ridge", 5, "--ridge", 50
    result = run(*lists_only(*flags, "--neutral", 6))
    settings = [(k, ridge) for k in (2, 9) for ridge in (5, 50, None)]
    models = {
        (f"k={k} weights=learned ridge={ridge}" if ridge else f"k={k} weights=similarity"): fk.Recommender(
            k=k, neutral=6, **({"ridge": ridge} if ridge else {"weights": "similarity"})
        )
        for k, ridge in settings
    }
    expected = fk.evaluate(log, models, split="time")[1:]
    found = result.frame.set_index("model").ndcg
    assert found.to_dict() == pytest.approx(dict(zip(expected.model, expected.ndcg, strict=True)))
    best = result.err.rpartition("Best flags for fastknn recommend: ")[2].split()
    lists = models[found[:-2].idxmax()].fit(log).recommend()
    assert run("recommend", "log.csv", "--no-predicted", *best).frame.score.tolist() == pytest.approx(
        lists.score
    )


def test_options_go_to_the_models_that_can_use_them(capsys):
    values = {
        "metric": ["cosine", "minkowski"],
        "p": [3.0],
        "by": ["item", "user"],
        "weights": ["learned", "uniform"],
    }
    found = candidates({"predictor": values, "recommender": values})
    assert [one.flags for one in found if one.kind == "recommender"] == [
        "--metric cosine --by item --weights learned",
        "--metric minkowski -p 3 --by item --weights learned",
    ]
    assert [one.model.weights for one in found if one.kind == "predictor"] == ["uniform"] * 4
    assert "left out" in capsys.readouterr().err


def test_a_switch_both_ways(run, log):
    result = run("evaluate", "log.csv", "--only", "predictor", "--clip", "--no-clip")
    assert result.frame.model.tolist() == ["vote clip=True", "vote clip=False", "biases"]


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("", ["vote", "pearson", "cosine", "euclidean", "manhattan"]),
        ("-k 5", ["pearson", "cosine", "euclidean", "manhattan"]),
        ("--method vote", ["vote"]),
        ("--method vote --method neighbors -k 5 -k 9", ["vote", "k=5", "k=9"]),
    ],
)
def test_the_vote_is_judged_unless_a_flag_chooses_the_plain_method(run, log, flags, names):
    result = run("evaluate", "log.csv", "--only", "predictor", *flags.split())
    assert result.frame.model.tolist() == [*names, "biases"]


def test_lists_of_another_tool(run, log):
    log[log.timestamp < 3000].to_csv("log.csv", index=False)
    log[log.timestamp >= 3000].to_json("test.jsonl", orient="records", lines=True)
    run("recommend", "log.csv", "-n", 5).frame[::-1].to_csv("our lists.csv", index=False)
    flags = "--lists", "our lists.csv", "--test", "test.jsonl", "-n", 5, "--threshold", 8
    beside, alone = run("evaluate", "log.csv", *flags).frame, run("evaluate", *flags, "--plot", "p.svg").frame
    assert beside.model.tolist() == ["our lists.csv", "cosine", "popularity", "recent popularity"]
    assert alone.ndcg.tolist() == pytest.approx([beside.ndcg[0]])
    # Users who come only in the test get the popular items from a model, but are not in the file.
    assert 0.95 * beside.ndcg[1] < beside.ndcg[0] <= beside.ndcg[1]
    assert Path("p.svg").exists()


@pytest.mark.parametrize("name", ["rating", "Prediction", "score"])
def test_predictions_of_another_tool(run, log, name):
    test = log[log.timestamp >= 3000]
    log[log.timestamp < 3000].to_csv("log.csv", index=False)
    test.to_csv("test.csv", index=False)
    test.assign(**{name: 7}).to_csv("theirs.csv", index=False)
    flags = "--predictions", "theirs.csv", "--test", "test.csv"
    beside, alone = run("evaluate", "log.csv", *flags).frame, run("evaluate", *flags).frame
    assert beside.model.tolist() == ["theirs.csv", "vote", "biases"]
    assert [beside.mae[0], alone.mae.item()] == pytest.approx([(test.rating - 7).abs().mean()] * 2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--lists log.csv", "give --test"),
        ("--predictions log.csv", "give --test"),
        ("--lists log.csv --test log.csv", "use --predictions"),
        ("--split newest", "must be one of"),
        ("--split 2024-01-01", "among the times"),
        ("--test log.csv --split time", "a split already"),
        ("--folds 3 --split latest", "one cut"),
        ("-k 5 -k 0", "Invalid value"),
        ("--ridge 5 --ridge -1", "--ridge"),
        ("--only recommender --weights uniform", "not for a recommender"),
        ("--metric cosine -p 3", "-p"),
        ("--method vote -k 5", "--method vote has no use for -k"),
        ("--split time --time-column none", "no times"),
    ],
)
def test_flags_that_cannot_be_meant(run, log, flags, cause):
    assert cause in run("evaluate", "log.csv", *flags.split()).error
