import pytest

from support import API_KEYS


@pytest.fixture
def target(sidecar):
    """The words that make a command call the module's sidecar as alice."""
    return [sidecar.origin, "--api-key", API_KEYS["alice"]]
