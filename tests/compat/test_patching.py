import os
import pickle
import subprocess
import sys
from contextlib import redirect_stdout
from importlib import import_module
from io import StringIO
from pathlib import Path
from textwrap import dedent

import pandas as pd
import pytest
import sklearn.cluster
import sklearn.impute
import sklearn.metrics
import sklearn.neighbors
import surprise
from scipy.spatial import distance
from sklearn.base import clone

import fastknn
from fastknn.compat import patch, routing, unpatch
from fastknn.compat import scipy as our_scipy
from fastknn.compat import sklearn as our_sklearn
from fastknn.compat import surprise as our_surprise
from fastknn.compat.__main__ import main

from .samples import THEIRS, assert_same, normal

SCRIPT = """
    import multiprocessing, sys
    import numpy as np
    import pandas as pd
    from scipy.spatial.distance import pdist
    from surprise import Dataset, KNNBasic, Reader

    class Mine(KNNBasic):
        def default_prediction(self):
            return 3.0

    def score(algorithm):
        return round(float(algorithm.predict(1, 2).est), 9)

    if __name__ == "__main__":
        if routing := sys.modules.get("fastknn.compat.routing"):
            routing._has_thresholds = False
        rng = np.random.default_rng(0)
        X = rng.normal(size=(30, 4))
        print(pdist(X).round(9).sum(), pd.DataFrame(X).corr().round(9))
        ratings = pd.DataFrame([(user, item, rng.integers(1, 6)) for user in range(9) for item in range(9)])
        algorithm = Mine().fit(Dataset.load_from_df(ratings, Reader()).build_full_trainset())
        print(score(algorithm))
        if "--worker" in sys.argv:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(score, [algorithm]))
"""


def python(*arguments, cwd):
    paths = {"PYTHONPATH": str(Path(fastknn.__file__).parents[1]), "OMP_NUM_THREADS": "1"}
    return subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=os.environ | paths, capture_output=True, text=True
    )


def launch(code, folder, *flags, arguments=()):
    (folder / "script.py").write_text(dedent(code))
    done = python("-m", "fastknn.compat", *flags, "script.py", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    return done


def bindings():
    libraries = ("sklearn", "scipy", "pandas", "surprise")
    owners = [pd.DataFrame, *(m for name, m in sys.modules.items() if name.split(".")[0] in libraries)]
    return {(id(owner), name): id(value) for owner in owners for name, value in vars(owner).items()}


@pytest.fixture(scope="module")
def plain_output():
    with redirect_stdout(StringIO()) as printed, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(routing, "_has_thresholds", True)
        exec(dedent(SCRIPT), {"__name__": "__main__"})
    return printed.getvalue()


def test_a_script_prints_the_same_under_the_launcher_and_in_a_spawned_worker(plain_output, tmp_path):
    launched = launch(SCRIPT, tmp_path, "-v", arguments=["--worker"])
    assert launched.stdout == f"{plain_output}[{plain_output.split()[-1]}]\n"
    assert all(
        f"fastknn: {name} ran on fastknn's kernels" in launched.stderr
        for name in ("pdist", "corr", "Mine.fit")
    )


def test_a_broken_numba_gives_one_warning_and_the_originals(plain_output, tmp_path):
    (tmp_path / "numba.py").write_text("raise ValueError('numpy.dtype size changed')")
    launched = launch(SCRIPT, tmp_path)
    assert launched.stdout == plain_output
    assert launched.stderr.count("RuntimeWarning") == launched.stderr.count("dtype size changed") == 1


def test_a_library_that_has_changed_under_the_drop_ins_is_left_as_it_is(monkeypatch, ways):
    def kneighbors(self, X=None, n_neighbors=None, return_distance=True, mutual=False): ...

    monkeypatch.setattr(sklearn.neighbors.NearestNeighbors, "kneighbors", kneighbors)
    monkeypatch.setitem(sys.modules, "fastknn.compat.sklearn.imputer", None)
    with pytest.warns(RuntimeWarning, match="leaves the originals in place") as caught:
        patched = patch()
    with patched:
        assert our_sklearn.NearestNeighbors is sklearn.neighbors.NearestNeighbors is THEIRS.NearestNeighbors
        assert our_sklearn.KNNImputer is sklearn.impute.KNNImputer is THEIRS.KNNImputer
        assert distance.cdist is our_scipy.cdist
    assert len(caught) == 1


def test_reshaped_constraints_of_parameters_do_no_harm(monkeypatch):
    monkeypatch.setitem(THEIRS.NearestNeighbors._parameter_constraints, "metric", [str, callable])
    assert our_sklearn.NearestNeighbors(metric="nan_manhattan").fit([[0], [1]]).n_samples_fit_ == 2


def test_an_original_function_pickles_under_the_patch():
    functions = [THEIRS.cdist, THEIRS.corr, sklearn.metrics.pairwise.kernel_metrics()["cosine"]]
    before = pickle.dumps(functions)
    with patch():
        dump = pickle.dumps(functions)
        assert pickle.loads(dump) == functions
    assert (pickle.loads(dump), pickle.dumps(functions)) == (functions, before)


def test_the_patch_is_undone_cleanly(ways):
    with patch():
        pass  # It has imported what it needs.
    before, finders, frame = bindings(), list(sys.meta_path), pd.DataFrame(normal(5, 2))
    with patch():
        assert distance.cdist is our_scipy.cdist
        assert sklearn.impute.KNNImputer is our_sklearn.KNNImputer
        assert sklearn.metrics.pairwise_distances is our_sklearn.pairwise_distances
        assert sklearn.cluster._dbscan.NearestNeighbors is our_sklearn.NearestNeighbors
        assert surprise.KNNBasic is our_surprise.KNNBasic
        with patch():
            frame.corr()
        frame.corr()
    frame.corr()
    assert ways() == ["theirs"] * 2
    assert (bindings(), sys.meta_path) == (before, finders)
    patch(), patch(), unpatch(), unpatch()
    with pytest.raises(KeyError), patch():
        raise KeyError
    assert bindings() == before


def test_estimators_pickle_and_clone_on_either_side_of_the_patch():
    X = normal(20, 3)
    theirs = sklearn.neighbors.NearestNeighbors().fit(X)
    with patch():
        ours = sklearn.neighbors.NearestNeighbors().fit(X)
        dumps = [pickle.dumps(model) for model in (ours, theirs)]
        assert [type(pickle.loads(dump)) for dump in dumps] == [type(ours), type(theirs)]
        assert pickle.loads(pickle.dumps(distance.pdist)) is our_scipy.pdist
    assert type(clone(ours)) is our_sklearn.NearestNeighbors
    assert_same(*(pickle.loads(dump).kneighbors() for dump in dumps))


def test_an_import_patches_nothing():
    import_module("fastknn.compat.pandas")
    functions = distance.pdist, sklearn.impute.KNNImputer.fit, surprise.KNNBasic.fit, pd.DataFrame.corr
    assert not [function for function in functions if "fastknn" in function.__globals__["__name__"]]


def test_a_small_script_loads_neither_numba_nor_a_library_that_it_does_not_use(tmp_path):
    code = """
        import sys
        assert not {"numpy", "scipy", "sklearn", "pandas"} & set(sys.modules)
        from fastknn.compat.scipy import cdist
        from scipy.spatial import distance
        assert distance.cdist is cdist and "fastknn" not in repr(distance.__loader__)
        assert not {"sklearn", "pandas"} & set(sys.modules)

        from sklearn.metrics import pairwise_distances
        from sklearn.cluster import DBSCAN
        from sklearn.impute import KNNImputer
        from surprise import KNNBasic
        rows = [[1, 2], [3, 4]]
        cdist(rows, rows), pairwise_distances(rows), DBSCAN().fit(rows), KNNImputer().fit_transform(rows)
        assert "numba" not in sys.modules

        homes = lambda: [sys.modules["sklearn.cluster._dbscan"].NearestNeighbors.__module__[:7]]
        print(*(name.__module__[:7] for name in (pairwise_distances, KNNImputer, KNNBasic)), *homes())
        sys.modules["fastknn.compat"].unpatch()
        print(*homes())
    """
    assert launch(code, tmp_path).stdout.split() == ["fastknn"] * 4 + ["sklearn"]


@pytest.mark.parametrize("target", [["tools/job.py"], ["-m", "tools.job"], ["-m", "tools"]])
def test_the_launcher_runs_code_as_python_does(target, tmp_path):
    code = """
        import atexit, pickle, sys
        class Point: pass
        print(__name__, __file__, __package__, __spec__ and __spec__.name, sys.argv, sys.path[0])
        atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Point())))))
        sys.exit(3)
    """
    (tmp_path / "tools").mkdir()
    for name in ("job.py", "__main__.py"):
        (tmp_path / "tools" / name).write_text(dedent(code))
    arguments = *target, "-v", "--help", "--", "-m", "x"
    plain, launched = (
        python(*launcher, *arguments, cwd=tmp_path) for launcher in ([], ["-m", "fastknn.compat"])
    )
    assert (launched.returncode, launched.stdout, launched.stderr) == (3, plain.stdout, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a script"),
        (["absent.py"], "no file absent.py"),
        (["-m", "absent.job"], "no module named absent.job"),
    ],
)
def test_the_launcher_names_what_is_missing(arguments, message, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["fastknn.compat", *arguments])
    with patch(), pytest.raises(SystemExit, match="2"):
        main()
    assert message in capsys.readouterr().err
