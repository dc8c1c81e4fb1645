"""`pytest benchmarks`: each workload beside the reference, under pytest-benchmark."""

from .workload import Unavailable
from .workloads import suite, suite_size


def pytest_generate_tests(metafunc):
    metafunc.parametrize("workload", suite(), ids=lambda workload: workload.name)


def test_fastknn(benchmark, workload):
    trial = build(workload)
    benchmark.group = workload.name
    benchmark.pedantic(trial.run, rounds=3, warmup_rounds=1)


def test_reference_on_a_sample(benchmark, workload):
    trial = build(workload)
    if trial.reference is None:
        skip("this row has no reference")
    rival = trial.reference(trial.run())
    benchmark.group = workload.name
    # The table shows the sample's own time, so its name says what to multiply that by.
    scale = benchmark.extra_info["scale"] = rival.steps[-1].scale
    benchmark.name += f" (1/{scale:,.0f} of the work)"
    theirs = benchmark.pedantic(lambda: [step.run() for step in rival.steps][-1], rounds=1)
    assert rival.difference(theirs) <= rival.tolerance


def build(workload):
    try:
        return workload.build(suite_size())
    except Unavailable as error:
        skip(str(error))


def skip(reason):
    import pytest

    pytest.skip(reason)
