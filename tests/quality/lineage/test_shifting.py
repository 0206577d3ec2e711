import pytest

from tidegate.quality.lineage.explain.code_shifts import first_shift
from tidegate.quality.lineage.explain.results import Share

USUAL, MERGED = {"closed": 600, "transferred": 250, "withdrawn": 150}, {"closed": 850, "withdrawn": 150}


def test_the_first_batch_is_found_long_after_the_new_mix_became_usual():
    assert first_shift([USUAL] * 4 + [MERGED] * 20) == (4, (Share("closed", 0.6, 0.85), Share("transferred", 0.25, 0)))


@pytest.mark.parametrize(
    "history",
    [
        [USUAL] * 8,
        [USUAL] * 4 + [MERGED, USUAL],
        [USUAL] * 2 + [MERGED],
        [{"closed": 6, "transferred": 4}] * 4 + [{"closed": 10}],
    ],
    ids=["steady", "one odd batch", "too little history", "too few rows"],
)
def test_what_is_no_shift(history):
    assert first_shift(history) is None
