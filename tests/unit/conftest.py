import socket

import pytest


@pytest.fixture(autouse=True)
def alone(monkeypatch, tmp_path):
    """No network, and an empty home, so no TensorFlow either."""

    def refuse(*_):
        raise AssertionError("a unit test must not use the network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setenv("GRADWATCH_HOME", str(tmp_path / "home"))
