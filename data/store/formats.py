"""The check that all stored data passes before it is read."""

from pathlib import Path

from standfirst.data.errors import StandfirstError


def require_format(found: int, newest: int, path: Path | str) -> None:
    """Refuse what a later release wrote, since its meaning is unknown."""
    if found > newest:
        raise StandfirstError(f"{path} was written by a later standfirst: upgrade to read it")
