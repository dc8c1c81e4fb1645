"""What our own part of the compiler makes of plain Python, and what a compilation leaves behind."""

import gc
import io
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.caching import NullCache

from fastknn.kernels import jit
from fastknn.kernels.compressed import Entries
from fastknn.kernels.simd.cpu import has_arm_dot

ARM_CPUINFO = Path(__file__).parents[2] / ".ci/arm_cpuinfo"


def uncached(function):
    # A cached kernel's name does not depend on this file.
    compiled = jit.kernel(function)
    compiled._cache = NullCache()
    return compiled


def index_in_every_way(cube, strided, flags, small, out):
    for place in range(len(small)):
        out[place, -1] = cube[-1, place, np.int8(-2)] + cube[np.uint8(1), -1 - place, 0] + strided[place, 1]
        out[place, 0] = cube[0][place][1] + flags[place] + cube.size + cube.shape[1]
        flags[place] = small[place]
        small[place] = cube[1, place, 2]
    out[np.uint8(200), 1] = 7


def test_arrays_are_indexed_as_in_python():
    def arguments():
        cube = np.arange(24.0).reshape(2, 3, 4) + 0.5
        return (
            cube,
            cube[0].T,
            np.array([True, False, True]),
            np.array([0, 2, -1], np.int16),
            np.zeros((300, 3), "f4"),
        )

    found, expected = arguments(), arguments()
    uncached(index_in_every_way)(*found)
    index_in_every_way(*expected)
    np.testing.assert_equal(found, expected)


@jit.inline
def last_value(entries, row):
    return entries.values[entries.starts[row + 1] - 1]


def products_with_first(entries, n_rows):
    total = 0.0
    for row in range(n_rows):
        if row == 0:
            first = last_value(entries, row)
        total += first * last_value(entries, row)
    return total


def test_tuples_reach_helpers_whole_and_only_of_the_compiled_type():
    entries = Entries(np.array([0, 2, 3, 4]), np.zeros(4, np.int32), np.array([1.0, 2, 4, 8]))
    call = jit.specialized(uncached(products_with_first), entries, 3)
    assert call(entries, 3) == 2 * (2 + 4 + 8)
    for wrong in (None, entries.values.astype(np.float32)):
        with pytest.raises(TypeError, match="compiled for"):
            call(entries._replace(values=wrong), 3)


@pytest.mark.parametrize("collects", [True, False])
def test_the_garbage_collector_is_left_as_it_was_even_after_an_error(collects):
    gc.enable() if collects else gc.disable()
    try:
        with pytest.raises(Exception, match="nothing"):
            uncached(lambda number: number.nothing)(1)
        assert gc.isenabled() == collects
    finally:
        gc.enable()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_is_told_of_compiling_and_only_once(is_terminal, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(jit, "cache_folders", lambda **_: [tmp_path])
    for numbers, n_messages in (((1, 1.0), is_terminal), ((1,), is_terminal)):
        # As a new process would: the second finds its kernel on disk.
        jit._announce_compiling.cache_clear()
        negated = jit.kernel(lambda number: -number)
        assert [negated(number) for number in numbers] == [-1] * len(numbers)
        assert sys.stderr.getvalue().count("compiling") == n_messages


def test_the_arm_dot_product_is_found_as_machines_report_it(tmp_path):
    assert has_arm_dot("Linux", ARM_CPUINFO)
    (tmp_path / "older").write_text("Features\t: fp asimd evtstrm crc32 cpuid\n")
    assert not has_arm_dot("Linux", tmp_path / "older")
    assert not has_arm_dot("Linux", tmp_path / "absent")
    assert has_arm_dot("Darwin", tmp_path / "absent")
