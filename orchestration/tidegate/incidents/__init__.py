"""The record of an incident, from its opening to its proof."""
