import pytest


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    return request.param


@pytest.fixture
def launch_on(launch, postgres):
    """`launch_on(store, spec)` launches a sidecar on an empty store. With PostgreSQL, it has a `database`."""

    def launch_on(store, spec=None, **options):
        if store == "sqlite":
            return launch(spec, **options)
        database = postgres.database()
        sidecar = launch(**database.options(spec, **options))
        sidecar.database = database
        return sidecar

    return launch_on
