"""The compile cache, and all else that rests on Numba's insides."""

import os
import pkgutil
import re
import shutil
from pathlib import Path

import numba
import pytest

import fastknn as fk
from tests.test_layers import imports_of

from .helpers import output_of, run_python, start_python

# Prints how many functions it compiled, once its answer has proved right.
SEARCH = """
    import sys
    import numpy as np
    from numba.core.event import install_recorder
    import fastknn as fk

    X = np.random.default_rng(0).random((20, 5))
    X[X < 0.2] = np.nan
    with install_recorder("numba:compile") as compilations:
        for metric in sys.argv[1:]:
            found, expected = (library.kneighbors(X, k=3, metric=metric) for library in (fk, fk.reference))
            np.testing.assert_allclose(found.distances, expected.distances, rtol=1e-10)
    print(len(compilations.buffer))
"""
# The same for one small kernel, where the cache alone is in question.
SCAN = """
    import numpy as np
    from numba.core.event import install_recorder
    from fastknn.kernels.rows import scan
    from fastknn.runtime import for_kernels

    with install_recorder("numba:compile") as compilations:
        assert scan(for_kernels(np.array([1, np.nan, 3])))[:2] == (2, 3)
    print(len(compilations.buffer))
"""


def install(root):
    """Copy the package to where no cache lies beside it, and return the variables that make a process use it."""
    shutil.copytree(Path(fk.__file__).parent, root / "site/fastknn", ignore=lambda *_: ["__pycache__"])
    home = root / "home"
    return {"PYTHONPATH": root / "site", "NUMBA_CACHE_DIR": "", "HOME": home, "XDG_CACHE_HOME": home}


@pytest.fixture(scope="module")
def raced(tmp_path_factory):
    """An install whose cache two processes filled at once, with the same kernels and with different ones."""
    root = tmp_path_factory.mktemp("raced")
    places = install(root)
    racers = [start_python(SEARCH, metric, **places) for metric in ("euclidean", "manhattan")]
    assert sum(int(output_of(racer)) for racer in racers) > 0
    return root


@pytest.fixture
def places(tmp_path):
    return install(tmp_path)


@pytest.fixture
def cache(raced, places):
    """The filled cache beside a copy of the package."""
    return shutil.copytree(raced / "site/.fastknn-cache", places["PYTHONPATH"] / ".fastknn-cache")


def test_a_later_process_compiles_nothing_even_if_it_would_write_elsewhere(places, cache, tmp_path):
    places["NUMBA_CACHE_DIR"] = tmp_path / "empty"
    assert run_python(SEARCH, "manhattan", "euclidean", **places) == "0"


def test_no_kernel_is_saved_where_it_would_outlast_an_uninstall_as_a_package(raced):
    assert {path.parent.name for path in raced.rglob("*.kernel")} == {".fastknn-cache"}


def test_a_damaged_cache_is_mended(places, cache):
    files = sorted(cache.iterdir())
    contents = [path.read_bytes() for path in files]
    for number, (path, content) in enumerate(zip(files, contents, strict=True)):
        middle = len(content) // 2
        zeroed = content[:middle] + bytes(64) + content[middle + 64 :]
        path.write_bytes([contents[number - 1], content[:middle], zeroed, b""][number % 4])
    assert run_python(SEARCH, "euclidean", **places) != "0"
    assert run_python(SEARCH, "euclidean", **places) == "0"


def test_an_edit_to_the_scoring_kernels_leaves_the_search_kernels_valid(places, cache):
    for path in (Path(fk.__file__).parent / "kernels").rglob("*.py"):
        assert path.parent.name == "scoring" or not re.search(r"from \.+scoring", path.read_text("utf-8"))
    (places["PYTHONPATH"] / "fastknn/kernels/scoring/more.py").write_text("# An edit.")
    assert run_python(SEARCH, "euclidean", **places) == "0"


def test_an_edit_to_a_file_that_a_kernel_imports_compiles_it_again(places, cache):
    assert run_python(SCAN, **places) == "0"
    with open(places["PYTHONPATH"] / "fastknn/kernels/simd/lanes.py", "a", encoding="utf-8") as file:
        file.write("# An edit.")
    assert run_python(SCAN, **places) != "0"


@pytest.mark.skipif(os.name != "posix", reason="needs owners and modes")
def test_a_folder_that_others_control_is_passed_over(places, cache):
    code = "from fastknn.kernels.jit import cache_folders; print(*cache_folders())"
    assert run_python(code, **places) == str(cache)
    cache.chmod(0o777)
    assert run_python(code, **places) == ""
    if os.geteuid() == 0:
        cache.chmod(0o755)
        os.chown(cache, 12345, -1)
        assert run_python(code, **places) == ""


def test_kernels_go_to_the_first_folder_that_takes_them(places, tmp_path):
    # A file in a folder's place stops the superuser too, whom permissions would not.
    places["NUMBA_CACHE_DIR"] = places["PYTHONPATH"] / ".fastknn-cache"
    places["NUMBA_CACHE_DIR"].touch()
    assert run_python(SCAN, **places) != "0"
    assert run_python(SCAN, **places) == "0"
    shutil.rmtree(places["HOME"])
    places["HOME"].touch()
    assert run_python(SCAN, **places) != "0"


def test_kernels_compile_where_the_user_has_turned_numba_off(places):
    code = (
        SEARCH
        + """
    import numba
    ratings = fk.Ratings.from_matrix(np.round(X * 4) + 1)
    print(len(fk.Recommender().fit(ratings).recommend(n=1)) > 0)
    print(numba.config.DISABLE_JIT, type(numba.njit(lambda: 0)).__name__)
    """
    )
    compiled, *rest = run_python(code, "manhattan", NUMBA_DISABLE_JIT=1, **places).split()
    assert int(compiled) > 0
    assert rest == ["True", "1", "function"]


def test_numba_still_has_each_private_name_that_the_kernels_use():
    imported = [name for name in imports_of("kernels") if name.startswith(("numba.", "llvmlite."))]
    reached = """
        core.caching.NullCache.load_overload core.caching.NullCache.save_overload core.serialize.dumps
        core.compiler.CompileResult._reduce core.compiler.CompileResult._rebuild
        core.compiler_lock.global_compiler_lock._lock core.codegen.JITCPUCodegen.magic_tuple
        core.registry.CPUDispatcher.compile core.registry.CPUDispatcher.get_call_template
        core.cpu.CPUTargetOptions._nrt
        core.cpu.CPUTargetOptions.forceinline core.cpu.CPUTargetOptions.no_cfunc_wrapper
        core.cpu.CPUTargetOptions.no_cpython_wrapper core.cpu.CPUContext.get_executable
        core.codegen.JITCodeLibrary._optimize_functions core.codegen.JITCodeLibrary._optimize_final_module
        core.codegen.JITCodeLibrary._finalize_final_module core.typed_passes.NativeLowering.lowering_class
        core.lowering.Lower._find_singly_assigned_variable core.lowering.Lower.setup_function
        core.lowering.Lower.lower_expr core.lowering.Lower.lower_getitem core.lowering.Lower.lower_setitem
        core.pythonapi.PythonAPI.to_native_value core.pythonapi.PythonAPI.numba_array_adaptor
        core.cpu.CPUContext.get_python_api core.typing.Context.resolve_function_type
        config.BOUNDSCHECK config.CACHE_DIR config.CPU_FEATURES config.DISABLE_JIT config.OPT
    """
    moved = []
    for name in [*imported, *(f"numba.{name}" for name in reached.split())]:
        try:
            pkgutil.resolve_name(name)
        except (AttributeError, ImportError):
            moved.append(name)
    if not hasattr(numba.core.registry.CPUDispatcher(lambda: 0), "_cache"):
        moved.append("Dispatcher._cache")
    assert not moved, f"Numba {numba.__version__} has moved {moved}, which fastknn/kernels relies on"
