import pytest

from tests.support import mysql


@pytest.fixture(params=mysql.FLAVOURS)
def server(request):
    return mysql.server(request.param)
