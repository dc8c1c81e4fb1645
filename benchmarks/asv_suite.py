"""Time and peak memory for asv. FASTKNN_BENCHMARK_SIZE=tiny makes a run a smoke test."""

from .workload import Unavailable
from .workloads import suite, suite_size

_WORKLOADS = {workload.name: workload for workload in suite()}


class Workloads:
    params = (list(_WORKLOADS),)
    param_names = ("row",)
    timeout = 300

    def setup(self, name: str) -> None:
        try:
            self.trial = _WORKLOADS[name].build(suite_size())
            # Keep compilation out of the time.
            self.trial.run()
        except (ModuleNotFoundError, Unavailable) as error:
            raise NotImplementedError(str(error)) from error

    def time_run(self, name: str) -> None:
        self.trial.run()

    def peakmem_run(self, name: str) -> None:
        self.trial.run()
