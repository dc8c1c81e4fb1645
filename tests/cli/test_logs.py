"""A log, filters from files and evaluation, as commands."""

import shlex
from pathlib import Path

import pytest

SHOP = 'user,item\nAna,green tea\nAna,jam\nEli,jam\nEli,"salt, fine"\nBo,jam\nBo,oil\nBo,007\nCy,green tea\n'


@pytest.fixture
def shop(run):
    """Run `recommend` on a small shop, with each keyword as a file for the flag of its name."""
    Path("shop.csv").write_text(SHOP)

    def shop(*flags, **files):
        for name, text in files.items():
            Path(f"{name}.csv").write_text(text)
            flags += (f"--{name}-file", f"{name}.csv")
        return run("recommend", "shop.csv", *flags)

    return shop


def lists(result):
    return result.frame.astype(str).groupby("user").item.agg(set).to_dict()


@pytest.mark.parametrize(
    "text",
    [
        "green tea\nsalt, fine\n",
        'Item\r\n"green tea"\r\n\r\n"salt, fine"\r\n',
        "sku;stock\ngreen tea;0\nsalt, fine;0\n",
        '{"item": "green tea"}\n{"item": "salt, fine"}\n',
    ],
)
def test_items_to_exclude(shop, text):
    result = shop(exclude=text)
    assert result.out == shop("--exclude", "green tea", "--exclude", "salt, fine").out != ""
    assert "left out" not in result.err


@pytest.mark.parametrize("text", ["", "item\n", "user,item\n", "gone\n"])
def test_nothing_to_exclude(shop, text):
    assert shop(exclude=text).out == shop().out != ""


@pytest.mark.parametrize("text", ["Cy,jam\nZed,jam\nCy,gone\n", "item,user\njam,Cy\njam,Zed\ngone,Cy\n"])
def test_filters_for_each_user_beside_those_for_all(shop, text):
    result = shop("--exclude", "oil", exclude=text, candidates="user,item\nAna,gone\nEli,oil\nEli,007\n")
    assert lists(result) == {"Bo": {"green tea", "salt, fine"}, "Cy": {"007", "salt, fine"}, "Eli": {"007"}}
    assert "1 of 2 users in exclude.csv" in result.err
    assert "1 of 2 items in exclude.csv" in result.err


@pytest.mark.parametrize("text", ["Eli\nZed\nAna\nEli\n", "customer,city\nEli,Rome\nZed,Oslo\nAna,Rome\n"])
def test_users_from_a_file(shop, text):
    result = shop(users=text)
    known = [line for line in result.out.splitlines() if "Zed" not in line]
    assert known == shop("--user", "Eli", "--user", "Ana").out.splitlines()
    assert result.frame.user.unique().tolist() == ["Eli", "Zed", "Ana"]
    assert "count as new: 'Zed'" in result.err


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"candidates": ""}, "names no item"),
        ({"candidates": "gone\n"}, "names no item"),
        ({"users": "user\n"}, "names no user"),
        ({"exclude": "user\nAna\n"}, "items are needed"),
        ({"exclude": "item,shopper\njam,Cy\n"}, "may hold users"),
        ({"exclude": "jam,Cy\njam,Bo\noil,Cy\n"}, "come first"),
    ],
)
def test_filters_that_cannot_be_meant(shop, files, cause):
    assert cause in shop(**files).error


def test_the_flags_of_an_error_can_be_pasted(run):
    Path("shop.csv").write_text("Order No.,Tea ($),price\n1,green,9\n1,jam,4\n2,jam,4\n3,green,9\n")
    flags = shlex.split(run("recommend", "shop.csv").error.rpartition(" pass ")[2])
    assert flags == ["--user-column", "Order No.", "--item-column", "2", "--rating-column", "none"]
    assert lists(run("recommend", "shop.csv", *flags, "-n", 1)) == {"2": {"green"}, "3": {"jam"}}


def test_a_log_in_two_files(run):
    Path("a.csv").write_text("user,item,event\n1,7,view\n1,7,buy\n2,7,view\n")
    Path("b.csv").write_text("user,item,event\n1,7,view\n2,8,buy\n")
    flags = "recommend", "a.csv", "b.csv", "--value", "view=1", "--duplicates", "sum"
    assert "3 ratings from 1 to 7" in run(*flags, "--value", "buy=5").err
    assert "line 3 of a.csv: 'buy' in column 'event' has no value. Add --value buy=1" in run(*flags).error
    for wrong in "buy", "buy=many", "buy=5,cart=3", "view=2":
        assert "--value" in run(*flags, "--value", wrong).error
    Path("c.csv").write_text("user,item,plays\n1,7,30\n2,7,-3\n")
    assert "line 3: '-3'" in run("recommend", "c.csv", "--feedback", "counts").error
