import pytest

from tests.server.served import Served


@pytest.fixture
def served():
    with Served() as server:
        yield server
    assert server.world.engine.audit() == []


@pytest.fixture
def world(served):
    return served.world
