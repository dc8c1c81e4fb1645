"""Which column is what: by the caller's word, by a usual name, or by position where that leaves no choice."""

import pandas as pd
import pytest

import fastknn as fk
from fastknn.io import FileError, FileWarning

from .helpers import triples

PAIRS = [(501, 17), (501, 22), (502, 17), (502, 35), (507, 22), (507, 35)]
STARS = {(user, item, place % 5 + 1) for place, (user, item) in enumerate(PAIRS)}
ONES = {(user, item, 1) for user, item in PAIRS}


def table(header, line):
    """A line for each pair, from a pattern with u, i, r for a rating, n for a running number, t and d for times."""
    lines = (
        line.format(u=user, i=item, r=place % 5 + 1, n=place, t=881250949 + place, d=f"2024-03-0{place + 1}")
        for place, (user, item) in enumerate(PAIRS)
    )
    return "\n".join([header, *lines]).lstrip()


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "{u}::{i}::{r}::{t}"),
        ("", "{u},{i},{r},{d}"),
        ("a,b,c,when", "{u},{i},{r},{t}000"),
        ("user_id:token,item_id:token,rating:float,timestamp:float", "{u},{i},{r},{t}"),
        ("user_id,parent_asin,rating,timestamp", "{u},{i},{r},{t}"),
        ("overall,vote,reviewerID,asin,reviewerName,unixReviewTime", "{r},12,{u},{i},x,{t}"),
        ("Id,ProductId,UserId,ProfileName,Score,Time", "{n},{i},{u},x,{r},{t}"),
        ("userID,artistID,weight", "{u},{i},{r}"),
        ("userID,placeID,rating,food_rating", "{u},{i},{r},2"),
        ("InvoiceNo,StockCode,Quantity,InvoiceDate,UnitPrice,CustomerID", "9{n},{i},{r},{d},2.55,{u}"),
    ],
)
def test_usual_layouts(read, header, line):
    assert triples(read(table(header, line))) == STARS


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("user,item,Notes", "{u},{i},"),
        ("user,item,anything", "{u},{i},"),
        ("user,item,event,category_id,year", "{u},{i},View,{n},200{n}"),
    ],
)
def test_columns_that_are_known_to_hold_no_ratings(read, header, line):
    with pytest.warns(FileWarning, match="rating of 1"):
        assert triples(read(table(header, line))) == ONES


@pytest.mark.parametrize(
    ("header", "line", "expected"),
    [
        ("customer_id,product_id,price", "{u},{i},{r}", ONES),
        ("customer_id,product_id,order_no", "{u},{i},{r}", ONES),
        ("user_id,item_id,timeframe,eventdate", "{u},{i},5263{n},{d}", ONES),
        ("user,item,store", "{u},{i},4{n}", ONES),
        ("user,item,paid", "{u},{i},1", ONES),
        ("user,item,", "{u},{i},{r}", STARS),
        ("kunde,wein,price", "{u},{i},{r}", ONES),
        ("user_id,anime_id,votes_for", "{u},{i},{r}", STARS),
        ("user,tea,rating", "{u},{i},{r}", STARS),
        ('taster,"Tea ($)",rating', "{u},{i},{r}", STARS),
        ("", "{d},{u},{i},{r}", STARS),
        ("", "{u},{d}T10:00:00Z,{i},1046,1", ONES),
        ("", "{u},{i},146400{n},pv,{t}", ONES),
        ("", "{u},{i},30000010{n}", ONES),
        ("", "{n},{u},{i},{r}", STARS),
    ],
)
def test_anything_else_is_an_error_that_ends_with_the_options_to_paste(save, header, line, expected):
    path = save(table(header, line))
    with pytest.raises(FileError, match=r"unclear which column.*The columns are .*'501', '502'") as refusal:
        fk.read_ratings(path)
    options = eval(f"dict({str(refusal.value).rpartition(' pass ')[2]})")
    assert triples(fk.read_ratings(path, **options)) == expected
    frame = pd.read_csv(path, header=0 if header else None)
    with pytest.raises(ValueError, match="unclear which column") as refusal:
        (fk.Recommender().fit if header else fk.Ratings.from_frame)(frame)
    options = eval(
        f"dict({str(refusal.value).rpartition(' pass ')[2].removesuffix('to Ratings.from_frame')})"
    )
    assert triples(fk.Ratings.from_frame(frame, **options)) == expected


@pytest.mark.parametrize("rare", ["refund", "2"])
def test_one_event_of_another_kind_is_enough_to_ask(read, rare):
    text = "user,item,action\n" + "".join(
        f"{n // 9},{n % 9},{rare if n == 501 else 1}\n" for n in range(2000)
    )
    with pytest.raises(FileError, match=f"several kinds of event: '1', '{rare}'.*values="):
        read(text)
    assert len(read(text, rating="none")) == 2000
    assert (55, 6, -1) in triples(read(text, values={"1": 1, rare: -1}))


def test_the_callers_columns_leave_the_others_their_order(read):
    assert triples(read(table("", "{i},{u},{r},{t}"), user=2)) == STARS
    assert triples(read(table("", "{u},{d},{i},{r}"), time=2)) == STARS


def test_a_log_in_which_no_user_comes_twice_is_not_wide(read):
    with pytest.raises(FileError, match="holds the ratings"):
        read("user,item,price,store\n1,3,4,2\n2,5,3,1\n3,3,5,2\n")


def test_row_numbers_called_id_are_no_users(read):
    with pytest.raises(FileError, match="no user has two rows"):
        read(table("id,item,rating", "{n},{i},{r}"))
