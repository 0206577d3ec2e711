import shutil
from pathlib import Path

import pytest

from tests.conftest import copy_of
from tests.governance.support import MEMBERS, VISITS
from tests.harness import at


@pytest.fixture(scope="session")
def published_club(tmp_path_factory):
    club = copy_of(Path(__file__).with_name("club"), tmp_path_factory.mktemp("club"))
    with at("03 06:00"):
        club.write("landing/members.csv", MEMBERS.replace("Ann.Lee@example.com", "ann1990@example.org"))
        club.write("landing/visits/2026-05-01.csv", VISITS[1])
        assert not club.run().data_said_no
        club.write("landing/members.csv", MEMBERS)
        club.write("landing/visits/2026-05-02.csv", VISITS[2])
        club.write("landing/visits/2026-05-03.csv", VISITS[3])
        club.run()
    (club.root / "theirs").mkdir()
    shutil.copy(club.root / "exports/visits.csv", club.root / "theirs/visits.csv")
    return club.root


@pytest.fixture
def club(published_club, tmp_path):
    """Two days are published and the third is in quarantine. Ann Lee is in each, and has changed her address."""
    return copy_of(published_club, tmp_path)
