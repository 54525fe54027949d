import pytest

from tests.support.hub_server import HubServer


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A loopback Hub that this process is signed in to."""
    monkeypatch.chdir(tmp_path)
    with HubServer() as hub:
        hub.patch(monkeypatch, tmp_path / "home")
        yield hub
