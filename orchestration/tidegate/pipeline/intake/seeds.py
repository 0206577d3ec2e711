"""Seeds, and other data files that are recorded with the dbt project's code."""

from tidegate.open_files import has_writer
from tidegate.storage.context import Context

_CODE_SUFFIXES = (".sql", ".py", ".pyc", ".yml", ".yaml", ".md")


def unfinished_seed(context: Context) -> str | None:
    """Say which one may have been only partly written when the project was loaded."""
    if context.dbt is None:
        return None
    home, loaded = context.home, context.dbt.code
    for copy in sorted(loaded.rglob("*")):
        path = home.path(home.settings.dbt_project) / copy.relative_to(loaded)
        if copy.suffix in _CODE_SUFFIXES or not path.is_file():
            continue
        if has_writer(path) or path.stat().st_size != copy.stat().st_size:
            return f"{home.shown(path)} is still being written, so nothing was built. Run again once it is closed."
    return None
