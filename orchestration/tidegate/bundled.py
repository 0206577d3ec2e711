"""The files that come with Tidegate."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def bundled(name: str) -> Path:
    """A wheel carries them inside the package. A checkout has them at its top."""
    return (_PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1]) / name
