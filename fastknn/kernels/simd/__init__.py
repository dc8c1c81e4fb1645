"""Explicit vectors for Numba. The only code that speaks LLVM."""
