from tidegate import clock
from tidegate.progress import Progress


def test_it_counts_and_says_what_is_left_once_it_can_tell(monkeypatch):
    said = []
    progress = Progress(said.append, 2000, 0)
    for position, seconds in ((1, 9), (3, 1), (101, 60), (1901, 380)):
        monkeypatch.setattr(clock, "steady_seconds", lambda seconds=seconds: seconds)
        progress.at(position, "Checking")
    assert said == [
        "Checking (1 of 2,000)",
        "Checking (3 of 2,000)",
        "Checking (101 of 2,000, about 19 min left)",
        "Checking (1,901 of 2,000, about 20 s left)",
    ]
