"""Every compile option, and a disk cache that is safe to share between processes.

Numba's own cache keeps one index file per function, which races, and it misses edits to
callees in other files. Here a file's name is a hash of everything that its machine code
depends on, so there is no index and no file is ever out of date.
"""

import gc
import os
import pickle
import re
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha256
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import overload
from numba.misc.appdirs import user_cache_dir

from .. import __version__
from ..requirements import require
from .pipeline import HelperPipeline, KernelPipeline
from .simd import cpu

require("numpy", "numba")

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it would delete the NaN checks. No runtime: reference counts on the arrays that
# helpers receive would cost more than the helpers' work, so kernels cannot allocate.
_SHARED_OPTIONS = {"error_model": "numpy", "fastmath": False, "_nrt": False, "no_cfunc_wrapper": True}
_KERNEL_OPTIONS = {**_SHARED_OPTIONS, "nogil": True}
_HELPER_OPTIONS = {**_SHARED_OPTIONS, "no_cpython_wrapper": True}
_INLINE_OPTIONS = {**_HELPER_OPTIONS, "forceinline": True}


def _sources(folder: Traversable) -> Iterator[tuple[Path, bytes]]:
    """Yield each source file below a folder, which may be in a zip."""
    for entry in folder.iterdir():
        if entry.name.endswith(".py"):
            yield Path(str(entry)), entry.read_bytes()
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry)


_PACKAGE = Path(__file__).parent
_INSTALLED = next(path for path in (_PACKAGE, *_PACKAGE.parents) if path.exists()).stat()
# Read at import: after an edit, the files would no longer describe the code that is running.
_ROOT = files("fastknn")
_SOURCES = dict([*_sources(_ROOT / "kernels"), *_sources(_ROOT / "metrics" / "definitions")])
_IMPORT = re.compile(rb"^from (\.+)([\w.]*) import (\w*)", re.MULTILINE)
_CHECKSUM_BYTES = sha256().digest_size
_STALE_SECONDS = 30 * 24 * 3600

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would wait for that thread for ever.
    os.register_at_fork(
        before=global_compiler_lock._lock.acquire,
        after_in_parent=global_compiler_lock._lock.release,
        after_in_child=global_compiler_lock._lock.release,
    )


class _OnlyOtherThreads:
    """A setting that is false in the thread that made it, and true in all others."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()

    def __bool__(self) -> bool:
        return threading.get_ident() != self.thread


class _Dispatcher(CPUDispatcher):
    """Compiles under NUMBA_DISABLE_JIT too, since kernels emit vector instructions and cannot run as Python."""

    def __init__(self, function: Callable, options: dict[str, Any], pipeline: type) -> None:
        super().__init__(
            function,
            locals={},
            targetoptions={**options, "nopython": True, "boundscheck": None},
            pipeline_class=pipeline,
        )

    def get_call_template(self, arguments: tuple, keywords: dict) -> Any:
        # Numba would compile a helper once more for each constant that is passed to it, such as a loop's first 0.
        return super().get_call_template(tuple(map(numba.types.unliteral, arguments)), keywords)

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, _jit_enabled(), _collector_paused():
            return super().compile(signature)


@contextmanager
def _jit_enabled() -> Iterator[None]:
    # Numba consults the setting for each overload that a kernel calls, its own `min` included.
    disabled = numba.config.DISABLE_JIT
    if disabled:
        numba.config.DISABLE_JIT = _OnlyOtherThreads()
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = disabled


@contextmanager
def _collector_paused() -> Iterator[None]:
    # The compiler makes millions of objects, which the garbage collector would walk again and again.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _announce_compiling() -> None:
    """Explain the wait, once, to someone who watches. Logs and pipes are told nothing."""
    with suppress(AttributeError, OSError, ValueError):  # Standard error may be absent, full or closed.
        if sys.stderr.isatty():
            from tqdm import tqdm

            # This way it does not break into a progress bar.
            tqdm.write(
                "fastknn is compiling its kernels. Later runs load them from disk.", sys.stderr, nolock=True
            )


def kernel(function: Function) -> Function:
    """Compile an entry point on first use, and keep it on disk with all that it calls."""
    dispatcher = _Dispatcher(function, _KERNEL_OPTIONS, KernelPipeline)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def specialized(function: Any, *arguments: Any) -> Callable:
    """Return a kernel's code for the types of some arguments. Every later call must pass those same types.

    Calling it skips Numba's look at each array's type, which takes longer than a short kernel runs.
    """
    return function.compile(tuple(map(numba.typeof, arguments)))


def inline(function: Function) -> Function:
    """Compile a function into each kernel that calls it."""
    return _Dispatcher(function, _INLINE_OPTIONS, HelperPipeline)


def by_class(function: Function) -> Function:
    """Make `function(owner, ...)` in a kernel mean the method of that name on `owner`, a named tuple.

    A tuple's class is part of its Numba type, so the method is chosen while compiling.
    """

    # Strict matching would refuse the methods' differing argument names.
    @overload(function, jit_options={**_INLINE_OPTIONS, "pipeline_class": HelperPipeline}, strict=False)
    def choose(owner: Any, *arguments: Any) -> Callable:
        return getattr(owner.instance_class, function.__name__)

    return function


def cache_folders(*, to_write: bool = False) -> Iterator[Path]:
    """Yield each folder whose kernels may be run, in the order in which to try reading and writing them."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR) / "fastknn"
    # Beside the package, for all its users. Inside, the files would outlast an uninstall as an empty package.
    beside_package = _PACKAGE.parents[1] / ".fastknn-cache"
    for folder in beside_package, Path(user_cache_dir("fastknn", False)):
        if _is_trusted(folder) if os.path.exists(folder) else to_write:
            yield folder


def _is_trusted(folder: Path) -> bool:
    """Tell whether a folder is in the hands of those who could change this code anyway."""
    if not hasattr(os, "geteuid"):
        return True
    found = folder.stat()
    open_to_others = found.st_mode & ~_INSTALLED.st_mode & stat.S_IWOTH
    return found.st_uid in (0, os.geteuid(), _INSTALLED.st_uid) and not open_to_others


class KernelCache(caching.NullCache):
    """One checksummed file per compilation. A damaged or unwritable file only means compiling again."""

    def __init__(self, function: Callable) -> None:
        self.function = function

    def file_name(self, signature: tuple, context: Any) -> str:
        modules = {self.function.__module__, *_modules_of(signature)}
        paths = set().union(*(_with_imports(Path(str(sys.modules[module].__file__))) for module in modules))
        source = sha256(b"".join(_SOURCES[path] for path in sorted(paths))).digest()
        versions = sys.implementation.cache_tag, numba.__version__
        flags = numba.config.BOUNDSCHECK, numba.config.OPT, cpu.UNREPORTED_FEATURES
        key = repr((source, versions, flags, signature, context.codegen().magic_tuple()))
        name = f"{self.function.__module__}.{self.function.__qualname__}"
        return f"{__version__}-{name}-{sha256(key.encode()).hexdigest()[:32]}.kernel"

    def load_overload(self, signature: tuple, context: Any) -> compiler.CompileResult | None:
        name = self.file_name(signature, context)
        for folder in cache_folders():
            try:
                content = (folder / name).read_bytes()
            except OSError:
                continue
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == _checksum(name, payload):
                return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        _announce_compiling()
        return None

    def save_overload(self, signature: tuple, result: compiler.CompileResult) -> None:
        payload = serialize.dumps(result._reduce())
        name = self.file_name(signature, result.target_context)
        for folder in cache_folders(to_write=True):
            draft = folder / f"draft-{os.urandom(8).hex()}.kernel"
            try:
                folder.mkdir(0o775, parents=True, exist_ok=True)
                draft.touch(0o664)
                draft.write_bytes(_checksum(name, payload) + payload)
                draft.replace(folder / name)  # Atomic: another process sees the whole file or none.
            except OSError:
                with suppress(OSError):
                    draft.unlink()
            else:
                return _delete_stale(folder)


def _modules_of(kinds: Any) -> Iterator[str]:
    """Yield the module of each named tuple among some Numba types, as its methods may be compiled in."""
    for kind in kinds:
        if isinstance(kind, numba.types.BaseNamedTuple):
            yield kind.instance_class.__module__
        if isinstance(kind, numba.types.BaseTuple):
            yield from _modules_of(kind.types)


@cache
def _with_imports(path: Path) -> set[Path]:
    """Return a file of compiled code, and all such files that it imports however indirectly."""
    found = {path} & _SOURCES.keys()
    for dots, module, name in _IMPORT.findall(_SOURCES.get(path, b"")):
        home = path.parents[len(dots) - 1].joinpath(*module.decode().split("."))
        found |= _with_imports(home.with_suffix(".py")) | _with_imports(home / f"{name.decode()}.py")
    return found


def _checksum(name: str, payload: bytes) -> bytes:
    # With the name in it, one kernel's file cannot pass for another's.
    return sha256(name.encode() + payload).digest()


@cache
def _delete_stale(folder: Path) -> None:
    """Delete other releases' kernels, unless they are recent: two installs may share the folder."""
    with suppress(OSError):
        for path in folder.glob("*.kernel"):
            is_current = path.name.startswith(f"{__version__}-")
            if not is_current and time.time() - path.stat().st_mtime > _STALE_SECONDS:
                path.unlink()
