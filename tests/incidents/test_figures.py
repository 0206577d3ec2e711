"""How an incident's figures are worded."""

from decimal import Decimal

import pytest

from tidegate.incidents.facts.figures import FigureError, totalled


@pytest.mark.parametrize(
    ("bad", "right", "said"),
    [
        ("9000.000000", "9000.020000", "understated by 0.02: 9,000, where 9,000.02 is right"),
        ("12.345678", "10", "overstated by 2.35 (23.46%): 12.35, where 10 is right"),
        ("0.001234", "0.5", "understated by 0.499 (99.75%): 0.00123, where 0.50 is right"),
    ],
)
def test_figures_are_rounded_and_a_share_of_nothing_is_left_out(bad, right, said):
    assert FigureError("sales", "", "total", Decimal(bad), Decimal(right)).worded() == f"total was {said}"


def test_averages_are_not_summed_over_partitions():
    days = [FigureError("sales", "1", "basket", Decimal(30), Decimal(10), 1, 1)]
    days += [FigureError("sales", "2", "basket", Decimal(10), Decimal(10), 3, 3)]
    (overall,) = totalled(days)
    assert overall.worded() == "the mean of basket was overstated by 5 (50.00%): 15, where 10 is right"
