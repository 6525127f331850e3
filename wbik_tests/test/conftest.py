import pytest

from wbik_tests.graph import Graph
from wbik_tests.replaying import Desk


@pytest.fixture(params=[{}, {"active_set": False}, {"backend": "osqp"}], ids=["active set", "daqp", "osqp"])
def backend(request):
    return request.param


@pytest.fixture
def graph(tmp_path):
    with Graph(tmp_path) as graph:
        yield graph


@pytest.fixture
def desk(tmp_path, capsys):
    return Desk(tmp_path, capsys.readouterr)
