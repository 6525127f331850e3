import pytest


@pytest.fixture(params=[{}, {"active_set": False}, {"backend": "osqp"}], ids=["active set", "daqp", "osqp"])
def backend(request):
    return request.param
