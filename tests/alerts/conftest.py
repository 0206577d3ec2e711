import pytest

from tests.alerts.services import receiving_mail, serving


@pytest.fixture
def web():
    with serving() as web:
        yield web


@pytest.fixture
def mail():
    with receiving_mail() as mail:
        yield mail
