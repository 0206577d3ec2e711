"""A postmortem as one HTML file that needs no other."""

from pathlib import Path

from jinja2 import Environment, StrictUndefined

from tidegate.incidents.postmortem.document import Postmortem
from tidegate.incidents.postmortem.graph_layout import HEIGHT, draw


def render(postmortem: Postmortem) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.render(postmortem=postmortem, draw=draw, box_height=HEIGHT)
