"""The copies that dbt exposures declare in `meta.tidegate`."""

from pathlib import PurePath
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from tidegate.project.copies import Copy
from tidegate.project.dbt.graph import Graph
from tidegate.project.documents import Problems, read_model
from tidegate.project.project import Product


class CopyOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    target: str = Field(alias="copy")
    managed: bool = True


def read_copies(graph: Graph, products: dict[str, Product], problems: Problems) -> dict[str, Copy]:
    copies: dict[str, Copy] = {}
    for exposure in graph.manifest["exposures"].values():
        meta = (exposure.get("meta") or {}) | (exposure["config"].get("meta") or {})
        if "tidegate" in meta:
            with problems:
                copies[exposure["name"]] = _read_copy(exposure, meta["tidegate"], graph, products, copies)
    return copies


def _read_copy(
    exposure: dict[str, Any], meta: object, graph: Graph, products: dict[str, Product], others: dict[str, Copy]
) -> Copy:
    name = exposure["name"]
    place = graph.sources.place(exposure["original_file_path"], "exposures", name, "tidegate")
    options = read_model(CopyOptions, place, meta)
    read = [product.name for product in products.values() if product.node in exposure["depends_on"]["nodes"]]
    if len(read) != 1:
        raise place.error(
            f"The copy {name} depends on {len(read)} products.", "Make it depend on exactly one model with a contract."
        )
    if options.managed and PurePath(options.target).suffix.lower() != ".csv":
        raise place.error(f"Tidegate cannot write {options.target}.", "Name a .csv file, or set `managed: false`.")
    if twin := next((other for other in others.values() if PurePath(other.target) == PurePath(options.target)), None):
        raise place.error(f"{twin.name} is kept at {options.target} too.", "Give each copy its own file.")
    owner = exposure["owner"].get("name") or exposure["owner"].get("email")
    owner = owner[0] if isinstance(owner, list) else owner
    return Copy(name, read[0], options.target, options.managed, owner, exposure["description"].strip())
