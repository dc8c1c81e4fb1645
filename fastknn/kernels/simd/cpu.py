"""What the CPU that Numba compiles for can do."""

import platform

import numba
from numba.core.codegen import get_host_cpu_features

_listed = numba.config.CPU_FEATURES
_FEATURES = set((get_host_cpu_features() if _listed is None else _listed).split(","))
IS_ARM = platform.machine().lower() in ("arm64", "aarch64")
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")

HAS_MASKS = {"+avx512f", "+avx512bw", "+avx512vl", "+avx512dq"} <= _FEATURES
"""Any instruction can leave some lanes unchanged, at no cost."""
HAS_FMA = IS_ARM or "+fma" in _FEATURES
HAS_ARM_DOT = IS_ARM and "+dotprod" in _FEATURES
HAS_BYTE_PRODUCTS = HAS_ARM_DOT or "+avx2" in _FEATURES
HAS_VNNI = ("+avx512vnni" if HAS_MASKS else "+avxvnni") in _FEATURES
SUMS_BYTES_IN_INT16 = HAS_BYTE_PRODUCTS and not (HAS_VNNI or HAS_ARM_DOT)
"""Products of bytes come as int16, and widening each would halve their speed."""

VECTOR_BYTES = 64 if HAS_MASKS else 32 if "+avx2" in _FEATURES else 16
REGISTERS = 32 if HAS_MASKS or IS_ARM else 16
SUM_REGISTERS = 20 if HAS_MASKS else 10
"""How many a tile may fill with sums. Without mask registers, the masks of its operands need the others."""
