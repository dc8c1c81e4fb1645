"""Put the drop-ins in place of the originals, and take them out again.

Each module of drop-ins lists what it replaces in `ORIGINALS`. While the patch is on, it is imported straight
after the module of those originals, so a program pays for no library that it does not use.
"""

import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from importlib import import_module
from importlib.machinery import ModuleSpec
from inspect import isfunction, signature
from types import ModuleType
from typing import Any

from .routing import warn_once

# The module of drop-ins for each of the originals' modules.
_HOMES = {
    "pandas": "fastknn.compat.pandas",
    "scipy.spatial.distance": "fastknn.compat.scipy",
    "sklearn.impute": "fastknn.compat.sklearn.imputer",
    "sklearn.metrics.pairwise": "fastknn.compat.sklearn.pairwise",
    "sklearn.neighbors": "fastknn.compat.sklearn.neighbors",
    "surprise": "fastknn.compat.surprise.algorithms",
}
_LIBRARIES = {name.partition(".")[0] for name in _HOMES}
_undo = ExitStack()


def patch() -> ExitStack:
    """Put the drop-ins in place of the originals, until `unpatch` or the end of a `with` block.

    A name that the program has already taken with ``from sklearn... import`` stays the original.

    Returns
    -------
    context manager
        It undoes this call. A patch that was on before stays on.
    """
    block = ExitStack()
    if _HOOK not in sys.meta_path:
        block.callback(unpatch)
        sys.meta_path.insert(0, _HOOK)
        for name, home in _HOMES.items():
            if sys.modules.get(name):
                _install(home)
    return block


def unpatch() -> None:
    """Put the originals back. Objects that were made meanwhile keep working."""
    if _HOOK in sys.meta_path:
        sys.meta_path.remove(_HOOK)
    _undo.close()


def public_name(name: str, asker: str, *modules: str) -> Any:
    """Return the drop-in of that name, or else what the first of the originals' modules has, for `__getattr__`."""
    for module in () if name.startswith("_") else modules:
        if hasattr(import_module(module), name):
            drop_ins = _drop_ins(_HOMES[module]) if module in _HOMES else {}
            return drop_ins[name][1] if name in drop_ins else getattr(sys.modules[module], name)
    raise AttributeError(f"module {asker!r} has no attribute {name!r}")


def _drop_ins(home: str) -> dict[str, tuple[Any, Any]]:
    """Return each original of a module with its drop-in, or none if the library has changed under them."""
    try:
        names = vars(import_module(home))
        # A module that is still importing its library has none yet. The hook comes back when it is done.
        originals = vars(names["ORIGINALS"]) if "ORIGINALS" in names else {}
        pairs = {name: (original, names[name]) for name, original in originals.items() if name in names}
        for original, ours in pairs.values():
            _check_arguments(original, ours)
    except Exception as error:
        warn_once(f"fastknn could not load {home}, and leaves the originals in place: {error!r}")
        return {}
    return pairs


def _check_arguments(original: Any, ours: Any) -> None:
    """Raise if a later release of the original takes an argument that the drop-in would refuse."""
    if isinstance(original, type):
        for name in dir(original):
            if getattr(original, name, None) is not getattr(ours, name, None):
                _check_arguments(getattr(original, name), getattr(ours, name))
    elif isfunction(original):
        theirs, taken = (list(signature(function).parameters.values()) for function in (original, ours))
        if len(theirs) > len(taken) and taken[-1].kind is not taken[-1].VAR_KEYWORD:
            raise TypeError(f"{original.__qualname__} has an argument that fastknn does not know")


def _install(home: str) -> None:
    pairs = _drop_ins(home)
    _swap(pairs.items())
    _undo.callback(_swap, [(name, pair[::-1]) for name, pair in pairs.items()])
    for name, (original, _) in pairs.items():
        # pickle finds a function by these, and refuses it if they lead to another, such as the drop-in.
        address = {"__module__": home, "__qualname__": f"ORIGINALS.{name}"} if isfunction(original) else {}
        for key, value in address.items():
            _undo.callback(setattr, original, key, getattr(original, key))
            setattr(original, key, value)


def _swap(pairs: Iterable[tuple[str, tuple[Any, Any]]]) -> None:
    """Rebind each name throughout the four libraries, so that the order of their imports does not matter."""
    modules = [module for name, module in sys.modules.copy().items() if name.partition(".")[0] in _LIBRARIES]
    for owner in (*modules, getattr(sys.modules.get("pandas"), "DataFrame", None)):
        names = getattr(owner, "__dict__", {})
        for name, (old, new) in pairs:
            # A class stays in the private module that defines it, where pickle looks for it.
            if names.get(name) is old and not (isinstance(old, type) and old.__module__ == names["__name__"]):
                setattr(owner, name, new)


class _ImportHook:
    """Installs a module's drop-ins as soon as both they and their originals are imported."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name in _HOMES or name in _HOMES.values():
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                    return spec
        return None


class _Loader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        _install(_HOMES.get(module.__name__, module.__name__))


_HOOK = _ImportHook()
