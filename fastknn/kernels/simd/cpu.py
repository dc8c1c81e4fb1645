"""What the CPU that Numba compiles for can do."""

import platform
from contextlib import suppress
from pathlib import Path

import numba
from numba.core.codegen import get_host_cpu_features

IS_ARM = platform.machine().lower() in ("arm64", "aarch64")
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def has_arm_dot(system: str, cpuinfo: Path) -> bool:
    """Tell whether an AArch64 machine has the byte dot product. Every one of Apple's has."""
    with suppress(OSError):
        return system == "Darwin" or b"asimddp" in cpuinfo.read_bytes().split()
    return False


_listed = numba.config.CPU_FEATURES
UNREPORTED_FEATURES = (
    ["+dotprod"]
    if IS_ARM and _listed is None and has_arm_dot(platform.system(), Path("/proc/cpuinfo"))
    else []
)
"""What LLVM does not find out for itself, so that each function must ask for it."""
_reported = get_host_cpu_features() if _listed is None else _listed
FEATURES = [*filter(None, _reported.split(",")), *UNREPORTED_FEATURES]

HAS_MASKS = {"+avx512f", "+avx512bw", "+avx512vl", "+avx512dq"} <= set(FEATURES)
"""Any instruction can leave some lanes unchanged, at no cost."""
HAS_FMA = IS_ARM or "+fma" in FEATURES
HAS_ARM_DOT = IS_ARM and "+dotprod" in FEATURES
HAS_BYTE_PRODUCTS = HAS_ARM_DOT or "+avx2" in FEATURES
HAS_VNNI = ("+avx512vnni" if HAS_MASKS else "+avxvnni") in FEATURES
SUMS_BYTES_IN_INT16 = HAS_BYTE_PRODUCTS and not (HAS_VNNI or HAS_ARM_DOT)
"""Products of bytes come as int16, and widening each would halve their speed."""

VECTOR_BYTES = 64 if HAS_MASKS else 32 if "+avx2" in FEATURES else 16
REGISTERS = 32 if HAS_MASKS or IS_ARM else 16
SUM_REGISTERS = 20 if HAS_MASKS else 10
"""How many a tile may fill with sums. Without mask registers, the masks of its operands need the others."""
