"""What a consumer really reads."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Copy:
    name: str
    product: str
    target: str
    managed: bool = True
    owner: str | None = None
    description: str = ""
