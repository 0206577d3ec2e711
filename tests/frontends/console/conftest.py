import pytest


@pytest.fixture(autouse=True)
def provider_without_tls(monkeypatch):
    """The provider is built on Authlib too, and would refuse plain HTTP on 127.0.0.1."""
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
