"""The options that a metric's definition reads."""

from dataclasses import dataclass

from .columns import PerColumn


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`Options` describes these, and adds the others."""

    p: float | None
    missing: str
    rescale: bool
    shrinkage: float
    prior: float | None
    bounds: PerColumn | None = None
