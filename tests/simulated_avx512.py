"""A plugin that takes the paths of AVX-512 with VNNI on any CPU: `python -m pytest -p tests.simulated_avx512`.

LLVM splits vectors that are too wide for the CPU, so only the instructions that are called by name need replacing.
Other processes that a test starts keep this CPU's own paths.
"""

from unittest.mock import patch

import numba
import numpy as np

FEATURES = "+avx2,+fma,+avx512f,+avx512bw,+avx512vl,+avx512dq,+avx512vnni"

with patch.object(numba.config, "CPU_FEATURES", FEATURES):
    from fastknn.kernels.jit import KernelCache
    from fastknn.kernels.simd import cpu, lanes

assert cpu.HAS_MASKS, "the kernels were imported before this plugin"
_call, _file_name = lanes._call, KernelCache.file_name


def _vpdpbusd(totals, unsigned, signed):
    products = (unsigned.view(np.int8).to(np.int32) & 255) * signed.view(np.int8).to(np.int32)
    return sum((products.pick([*range(first, products.count, 4)]) for first in range(4)), totals)


def _simulated_call(name, result, *arguments):
    return _vpdpbusd(*arguments) if "vpdpbusd" in name else _call(name, result, *arguments)


lanes._call = _simulated_call
KernelCache.file_name = lambda *given: _file_name(*given).replace(".kernel", "-simulated.kernel")
