"""What a contract says to help people find a table."""

from tidegate.project.contracts.tables import CatalogEntry
from tidegate.project.documents import YamlNode


def read_listing(node: YamlNode, document: YamlNode) -> CatalogEntry:
    def tags(*owners: YamlNode) -> tuple[str, ...]:
        return tuple(dict.fromkeys(tag.text for owner in owners for tag in owner["tags"]))

    columns = {column["name"].text: column for column in node["properties"]}
    return CatalogEntry(
        domain=document["domain"].text,
        tags=tags(document, node),
        term=node["businessName"].text,
        column_tags={name: tags(column) for name, column in columns.items() if column["tags"]},
        column_terms={name: column["businessName"].text for name, column in columns.items() if column["businessName"]},
    )
