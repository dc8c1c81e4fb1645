"""What a reader says back about a table."""


class TableError(ValueError):
    """A table cannot be read as it stands.

    `advice` names options that only a table of ratings has, so it is left out for titles and pairs.
    """

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem} {advice}".rstrip())
        self.problem, self.advice = problem, advice


class TableWarning(UserWarning):
    """Something in a table was left out, renamed or assumed."""
