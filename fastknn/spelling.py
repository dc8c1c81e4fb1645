"""How a message names an option, as Python's keyword or as the running command's flag, and some labels."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Spell = Callable[[str, Any], str]


def as_keyword(name: str, value: Any) -> str:
    return (
        f"{name}=" if value is ... else f'{name}="{value}"' if isinstance(value, str) else f"{name}={value}"
    )


_SPELL: ContextVar[Spell] = ContextVar("spell", default=as_keyword)


def option(name: str, value: Any = ...) -> str:
    """Return an option as its user would type it, such as ``layout="wide"`` or ``--layout wide``."""
    return _SPELL.get()(name, value)


def options_line(values: Mapping[str, Any]) -> str:
    """Return several options, ready to paste into a call or a command."""
    spelled = [option(name, value) for name, value in values.items()]
    return (" " if spelled[0].startswith("-") else ", ").join(spelled)


def option_name(name: str) -> str:
    """Return an option as the subject of a sentence, such as ``min_overlap`` or ``--min-overlap``."""
    return option(name).removesuffix("=")


def listed(labels: Any, most: int = 10) -> str:
    """Return the first few of a sequence or an array of labels, and how many more there are."""
    first = labels[:most].tolist() if hasattr(labels, "tolist") else labels[:most]
    return ", ".join(map(repr, first)) + f" and {len(labels) - most:,} more" * (len(labels) > most)


def quoted(texts: Iterable[Any], most: int = 8) -> str:
    """Return some cells or names for a message: shortened, and with control codes spelled out."""
    return listed(
        [text[:57] + "..." if isinstance(text, str) and len(text) > 60 else text for text in texts], most
    )


@contextmanager
def spelled_by(spell: Spell) -> Iterator[None]:
    """Within this context, let `spell(name, value)` word each option. `value` is ``...`` if there is none."""
    token = _SPELL.set(spell)
    try:
        yield
    finally:
        _SPELL.reset(token)
