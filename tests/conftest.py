import pytest

from tests.world import World


@pytest.fixture
def world():
    """An empty cluster around the engine. Its books are audited when the test ends."""
    world = World()
    yield world
    assert world.engine.audit() == []
