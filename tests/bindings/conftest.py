import pytest

from bindings.clients import EVERY, Driver, Official, OfficialV03
from conformance.agent import ScenarioAgent


@pytest.fixture(scope="session")
def scenarios():
    with ScenarioAgent() as agent:
        yield agent


@pytest.fixture(scope="session")
def drivers():
    """`drivers(sdk)` is that SDK's one process."""
    started = {}

    def driver(sdk):
        if sdk not in started:
            started[sdk] = Driver(sdk)
        return started[sdk]

    yield driver
    for each in started.values():
        each.close()


@pytest.fixture(params=EVERY, ids="-".join)
def client(request, drivers, sidecar):
    """Alice, with each official client on each binding."""
    sdk, binding = request.param
    return (OfficialV03 if sdk == "python-0.3" else Official)(drivers(sdk), binding, sidecar)
