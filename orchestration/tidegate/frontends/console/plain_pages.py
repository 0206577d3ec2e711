"""Pages that say nothing of the project, for someone who may not be signed in."""

from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tidegate.frontends.console.served_project import TEMPLATES

_ENVIRONMENT = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True, undefined=StrictUndefined)


def plain_page(template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    """Its template extends console/plain.html."""
    return HTMLResponse(_ENVIRONMENT.get_template(template).render(values).encode(errors="replace"), status)
