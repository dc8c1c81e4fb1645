"""The oldest release of each library that fastknn works with, and a clear error for an absent or older one."""

import re
import sys
from importlib.util import find_spec

# By module: its distribution, and the minimum that pyproject.toml states. pip enforces an extra's minimums
# only if the extra was asked for, and none at all once another install has replaced a library.
OLDEST = {
    "numpy": ("numpy", "2.0"),
    "numba": ("numba", "0.61"),
    "scipy": ("scipy", "1.15"),
    "narwhals": ("narwhals", "2.0"),
    "tqdm": ("tqdm", "4.66"),
    "lazy_loader": ("lazy-loader", "0.4"),
    "matplotlib": ("matplotlib", "3.9"),
    "pyarrow": ("pyarrow", "18.0"),
    "python_calamine": ("python-calamine", "0.12"),
    "rich": ("rich", "13.0"),
    "typer": ("typer", "0.19"),
    "dask": ("dask", "2025.4"),
    "distributed": ("distributed", "2025.4"),
    "pandas": ("pandas", "2.2.2"),
    "sklearn": ("scikit-learn", "1.6"),
    "surprise": ("scikit-surprise", "1.1.5"),
}


def require(*modules: str, extra: str | None = None) -> None:
    """Raise an ImportError that says what to install, if a module is absent or too old. None is imported."""
    target = f'".[{extra}]"' if extra else "."
    remedy = f"In your clone of fastknn, run: pip install {target}"
    for module in modules:
        name, oldest = OLDEST[module]
        if find_spec(module) is None:
            raise ModuleNotFoundError(f"this needs {name}, which is not installed. {remedy}", name=module)
        installed = _release(module, name)
        if installed and _numbers(installed) < _numbers(oldest):
            raise ImportError(
                f"this needs {name} {oldest} or later, but {installed} is installed. {remedy}", name=module
            )


def _release(module: str, name: str) -> str | None:
    if loaded := getattr(sys.modules.get(module), "__version__", None):
        return loaded
    from importlib.metadata import distributions

    # A frozen program keeps no such records.
    return next((distribution.version for distribution in distributions(name=name)), None)


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)]
