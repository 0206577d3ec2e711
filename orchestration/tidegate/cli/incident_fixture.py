"""`incident fixture`."""

from tidegate.cli.output import Output


def fixture() -> Output:
    """Example: tidegate incident fixture 3"""
    raise NotImplementedError
