"""Say which extra brings a peer that is missing."""

from importlib.util import find_spec


def require_peer(name: str) -> None:
    """Raise an ImportError unless the peer is installed. Its module, look-alike and extra share one name."""
    if find_spec(name) is None:
        raise ModuleNotFoundError(
            f'fastknn.compat.{name} needs the extra "{name}": pip install "fastknn[{name}]"', name=name
        )
