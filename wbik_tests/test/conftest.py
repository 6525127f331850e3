import pytest

from wbik_tests.graph import Graph


@pytest.fixture(params=[{}, {"active_set": False}, {"backend": "osqp"}], ids=["active set", "daqp", "osqp"])
def backend(request):
    return request.param


@pytest.fixture
def graph(tmp_path):
    with Graph(tmp_path) as graph:
        yield graph
