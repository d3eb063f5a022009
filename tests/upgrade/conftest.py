"""Upgrades from the released sidecar, which `make upgrade` builds from git."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def released():
    path = Path(os.environ["A2A_RELEASED_SIDECAR"])
    assert path.exists(), f"{path} is missing: run make upgrade"
    return path
