"""What a contract says to help people find a table."""

from tidegate.project.documents import Node
from tidegate.project.tables import Listing


def read_listing(node: Node, document: Node) -> Listing:
    def tags(*owners: Node) -> tuple[str, ...]:
        return tuple(dict.fromkeys(tag.text for owner in owners for tag in owner["tags"]))

    columns = {column["name"].text: column for column in node["properties"]}
    return Listing(
        domain=document["domain"].text,
        tags=tags(document, node),
        term=node["businessName"].text,
        column_tags={name: tags(column) for name, column in columns.items() if column["tags"]},
        column_terms={name: column["businessName"].text for name, column in columns.items() if column["businessName"]},
    )
