import pytest

from tests.middleware.agents import Agent


@pytest.fixture(params=["invoke", "ainvoke"])
def agent(request):
    return Agent(request.param == "ainvoke")
