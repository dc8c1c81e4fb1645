"""What the commands say on standard error."""

import re
import shutil
import sys
import textwrap
from contextlib import suppress

# Control codes, and the marks that reorder or break a line.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_RENAMED = {
    "user": "--user-column",
    "item": "--item-column",
    "rating": "--rating-column",
    "k": "-k",
    "n": "-n",
    "p": "-p",
}
_SAME_NAME = (
    "layout items_in_rows header na_values duplicates sheet encoding separator decimal metric missing "
    "rescale min_overlap shrinkage prior n_jobs by center weights damping min_neighbors neutral"
)
_OPTION = re.compile(
    r"""(?<!\w)'(?:[^'\\]|\\.)*'|(?<![\w/.-])(?:"""
    rf"(?P<name>{'|'.join([*_RENAMED, *_SAME_NAME.split()])})="
    r"""(?P<value>"[^"]*"|'[^']*'|-?\w+)?|(?P<bare>min_overlap|min_neighbors|n_jobs)\b)"""
)


def say(message: str) -> None:
    """Write one message. Having nowhere to say it must not cost the results."""
    if sys.stderr is None:
        return
    message = printable(message)
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns
        message = textwrap.fill(message, width, break_long_words=False, break_on_hyphens=False)
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Spell out anything in a text that a terminal would obey."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_flags(message: str) -> str:
    """Reword the library's ``layout="wide"`` as ``--layout wide``, leaving quoted labels alone."""
    return _OPTION.sub(_as_flag, message)


def flag_for(option: str) -> str:
    return _RENAMED.get(option) or "--" + option.replace("_", "-")


def _as_flag(match: re.Match) -> str:
    name, value = match["name"] or match["bare"], match["value"]
    if name is None:
        return match[0]
    if value in (None, "True", "False"):
        return flag_for(f"no_{name}" if value == "False" else name)
    word = value.strip("\"'")
    return f"{flag_for(name)} {word if word.isalnum() else value}"
