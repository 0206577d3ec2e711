"""All the operations that the front ends offer."""

from tidegate.frontends import own_operations
from tidegate.operations import registry

SECTIONS = registry.by_section(own_operations)
OPERATIONS = {each.name: each for listed in SECTIONS.values() for each in listed}
