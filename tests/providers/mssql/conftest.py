import pytest

from tests.support.tds import StandIn


@pytest.fixture
def server():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def provider(server, connect):
    return connect(server.url())
