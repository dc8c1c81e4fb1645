"""Every compile option, and a disk cache that is safe to share between processes.

Numba's own cache keeps one index file per function, which races, and it misses edits to
callees in other files. Here a file's name is a hash of everything that its machine code
depends on, so there is no index and no file is ever out of date.
"""

import os
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload
from numba.misc.appdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would delete the NaN checks. No runtime: reference counts on the arrays that
# helpers receive would cost more than the helpers' work, so kernels cannot allocate.
_SHARED_OPTIONS = {"error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}
_KERNEL_OPTIONS = {**_SHARED_OPTIONS, "nogil": True}
_HELPER_OPTIONS = {**_SHARED_OPTIONS, "no_cpython_wrapper": True}
_INLINE_OPTIONS = {**_HELPER_OPTIONS, "forceinline": True}

_PACKAGE = Path(__file__).parent
# Hashed at import: after an edit, the files would no longer describe the code that is running.
_SOURCE_HASH = sha256(b"".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))).hexdigest()[:16]
_CHECKSUM_BYTES = sha256().digest_size
_STALE_SECONDS = 30 * 24 * 3600

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for that thread for ever.
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )


def kernel(function: Function) -> Function:
    """Compile an entry point on first use, and keep it on disk with all that it calls."""
    dispatcher = numba.njit(**_KERNEL_OPTIONS)(function)
    dispatcher._cache = KernelCache(f"{function.__module__}.{function.__qualname__}")
    return dispatcher


def inline(function: Function) -> Function:
    """Compile a function into each kernel that calls it."""
    return numba.njit(**_INLINE_OPTIONS)(function)


def by_class(function: Function) -> Function:
    """Make `function(owner, ...)` in a kernel mean the method of that name on `owner`, a named tuple.

    A tuple's class is part of its Numba type, so the method is chosen while compiling.
    """

    # Strict matching would refuse the methods' differing argument names.
    @overload(function, jit_options=_INLINE_OPTIONS, strict=False)
    def choose(owner: Any, *arguments: Any) -> Callable:
        return getattr(owner.instance_class, function.__name__)

    return function


def cache_folder() -> Path:
    """Return the folder that holds compiled kernels."""
    if numba.config.CACHE_DIR:
        return Path(numba.config.CACHE_DIR) / "fastknn"
    return (
        _PACKAGE / "__pycache__" if os.access(_PACKAGE, os.W_OK) else Path(user_cache_dir("fastknn", False))
    )


class KernelCache(caching.NullCache):
    """One checksummed file per compilation. A damaged or unwritable file only means compiling again."""

    def __init__(self, name: str) -> None:
        self.name = name

    def path(self, signature: tuple, context: Any) -> Path:
        versions = sys.implementation.cache_tag, numba.__version__
        flags = numba.config.BOUNDSCHECK, numba.config.OPT
        key = repr((versions, flags, signature, context.codegen().magic_tuple()))
        return cache_folder() / f"{_SOURCE_HASH}-{self.name}-{sha256(key.encode()).hexdigest()[:32]}.kernel"

    def load_overload(self, signature: tuple, context: Any) -> compiler.CompileResult | None:
        path = self.path(signature, context)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, payload):
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: tuple, result: compiler.CompileResult) -> None:
        payload = serialize.dumps(result._reduce())
        path = self.path(signature, result.target_context)
        draft = path.with_name(f"draft-{os.urandom(8).hex()}.kernel")
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_checksum(path, payload) + payload)
            draft.replace(path)  # Atomic: another process sees the whole file or none.
            _delete_stale(path.parent)


def _checksum(path: Path, payload: bytes) -> bytes:
    # With the name in it, one kernel's file cannot pass for another's.
    return sha256(path.name.encode() + payload).digest()


def _delete_stale(folder: Path) -> None:
    """Delete other releases' kernels, unless they are recent: two installs may share the folder."""
    for path in folder.glob("*.kernel"):
        if not path.name.startswith(_SOURCE_HASH) and time.time() - path.stat().st_mtime > _STALE_SECONDS:
            path.unlink()
