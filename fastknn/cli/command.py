"""A command that is put together from groups of flags.

Typer has no way to share flags between commands, but it does make flags from the fields of a dataclass. So each
group is a dataclass, and a command's function takes one argument for each of its groups.
"""

from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any, get_type_hints

from typer import BadParameter, Typer
from typer.core import TyperCommand
from typer.main import get_command


@cache
def _parser(group: type) -> Any:
    """Return a command whose `params` are a group's flags, and whose `callback` makes the group."""
    app = Typer(add_completion=False)
    app.command()(group)
    return get_command(app)


class Command(TyperCommand):
    """Has the flags of every group among the arguments of `run`, in their order."""

    def __init__(self, run: Callable[..., None]) -> None:
        hints = get_type_hints(run).items()
        self.run, self.groups = run, {name: _parser(hint) for name, hint in hints if name != "return"}
        flags = [flag for group in self.groups.values() for flag in group.params]
        name = run.__name__.replace("_", "-")
        super().__init__(name, params=flags, help=run.__doc__, rich_markup_mode="rich")

    def invoke(self, ctx: Any) -> None:
        groups = {
            name: ctx.invoke(group.callback, **{flag.name: ctx.params[flag.name] for flag in group.params})
            for name, group in self.groups.items()
        }
        self.run(**groups)


class RepeatingCommand(Command):
    """Keeps every value of a repeated model flag in ``context.meta``, and refuses other repeats."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        seen: list[Any] = self.make_parser(ctx).parse_args(args=list(args))[2]
        repeated = [flag for flag in dict.fromkeys(seen) if seen.count(flag) > 1 and not flag.multiple]
        for flag in repeated:
            if flag.rich_help_panel != "Model" or flag.name == "n_jobs":
                raise BadParameter("give it once; only model flags can be compared.", ctx, flag)
        # Parsed once more, as if those flags took many values.
        twin: Any = copy(self)
        twin.params = [copy(flag) for flag in self.params]
        for flag, original in zip(twin.params, self.params, strict=True):
            flag.multiple |= original in repeated
        typed = twin.make_parser(ctx).parse_args(args=list(args))[0]
        for flag in repeated:
            ctx.meta[flag.name] = [flag.process_value(ctx, text) for text in typed[flag.name]]
        return super().parse_args(ctx, args)
