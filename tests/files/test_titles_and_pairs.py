import numpy as np
import pytest

from fastknn.io import FileError, read_pairs, read_titles
from fastknn.ratings.options import ReadOptions

ITEMS = np.array([1, 2])


@pytest.mark.parametrize(
    "text",
    [
        'movieId,title,genres\n1,Up,A|B\n2,"Monsters, Inc.",A|C\n',
        '1,Up,A|B\n2,"Monsters, Inc.",A|C\n',
        "1::Up::A|B\n2::Monsters, Inc.::A\n",
        "1|Up|01-Jan-2009|0|1\n2|Monsters, Inc.|01-Jan-2001|0|0\n",
        "Our films\n\nGenre;Title;ID\nA;Up;1\nA;Monsters, Inc.;2\n",
        ',movie_id,year,movie_title\n0,1,2009,Up\n1,2,2001,"Monsters, Inc."\n',
        'nr,bezeichnung\n1.0,Up\n002,"Monsters, Inc."\n',
        "A\tUp\t1\nB\tMonsters, Inc.\t2\n",
        "Up\t1\nMonsters, Inc.\t2\n",
    ],
)
def test_titles(save, text):
    assert read_titles(save(text), ITEMS) == {"1": "Up", "2": "Monsters, Inc."}


def test_titles_for_ids_with_leading_zeros(save):
    path = save("id,title\n104257,Up\n07,Cars\n")
    assert read_titles(path, np.array(["0104257"], object)) == {"0104257": "Up", "07": "Cars"}
    assert read_titles(path, np.array(["7", "07"], object))["07"] == "Cars"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("movieId,title\n8,Up\n9,Cars\n", "none of its ids"),
        ("No,Title,Code\n1,Cars,2\n2,Up,1\n", "unclear which of 'No', 'Code'"),
        ("movieId,imdbId\n1,114709\n2,113497\n", "no column of titles"),
        ("movieId,title\n1,Up\n1,Cars\n", "line 3: item '1' has a second title"),
        ("movieId,title\n1,Up\n2,Monsters, Inc.\n", "line 3: it has more than"),
        ("1,1990,Up,\n2,1991,Run,Rabbit\n3,1992,Cars,\n", "line 2: it has more than"),
        ("1,Up,A\n2,Monsters, Inc.,B\n3,Cars,A\n", "line 2: it has more than"),
        ("id,title,genre\n1,Up,\n2,Run, Rabbit\n3,Cars,A\n", "line 3: it has more than"),
    ],
)
def test_bad_titles(save, text, message):
    with pytest.raises(FileError, match=message):
        read_titles(save(text), ITEMS)


@pytest.mark.parametrize(
    "text",
    [
        "user,item\n2,007\n1,Up\n2,007\n",
        "2,007\n1,Up\n2,007\n",
        "2\t007\t4\t881250949\n1\tUp\t3\t881250949\n2\t007\t1\t881250949\n",
        "Rating;Movie ID;User ID\n;007;2\n;Up;1\n;007;2\n",
        "wein,gast\n007,2\nUp,1\n007,2\n",
    ],
)
def test_pairs_keep_their_order_and_repeats(save, text):
    sides = read_pairs(save(text), ReadOptions(user="gast", item="wein"))
    assert [side.distinct[side.codes].tolist() for side in sides] == [[2, 1, 2], ["007", "Up", "007"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b,c\n1,2,3\n", "called \"user\".*'a', 'b', 'c'"), ("user,item\n1,2\n3\n", "line 3: it has too few")],
)
def test_bad_pairs(save, text, message):
    with pytest.raises(FileError, match=message):
        read_pairs(save(text), ReadOptions())
