from tests.alerts.conftest import web  # noqa: F401
