"""Shared fixtures: databases, running servers and sites."""

import os
from contextlib import closing

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from radiomap.storage.database import Database
from radiomap.storage.migrate import migrate_database
from tests.support.postgres import PostgresServer
from tests.support.server import ServerProcess
from tests.support.sites import SiteClient

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

DATABASES = ("sqlite", "postgresql")


def pytest_collection_modifyitems(config, items):
    """Deselect the tests marked `outside_data` unless RADIOMAP_TEST_DATA is set."""
    if not os.environ.get("RADIOMAP_TEST_DATA"):
        config.hook.pytest_deselected(
            items=[item for item in items if item.get_closest_marker("outside_data")]
        )
        items[:] = [item for item in items if not item.get_closest_marker("outside_data")]


def pytest_make_parametrize_id(val, argname):
    """Omit bytes from test ids: gzip and xlsx contain timestamps, and xdist workers need equal ids."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Report a skipped test as failed if RADIOMAP_TEST_NO_SKIPS is set."""
    report = yield
    if report.skipped and os.environ.get("RADIOMAP_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = (
            "failed",
            f"skipped with RADIOMAP_TEST_NO_SKIPS set: {report.longrepr}",
        )
    return report


@pytest.fixture(scope="session", autouse=True)
def limit_blas_threads():
    """Use one BLAS thread, as a server does: on small matrices, more threads only busy-wait.

    The limit applies to loaded libraries only; test collection has loaded BLAS by now.
    """
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def postgres():
    server = PostgresServer()
    yield server
    server.destroy_cluster()


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    """The URL of an empty database, once for each backend."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/radiomap.db"
    return request.getfixturevalue("postgres").create_database()


@pytest.fixture
def database(database_url):
    """An open, migrated database at `database_url`."""
    with closing(Database(database_url)) as database:
        migrate_database(database)
        yield database


@pytest.fixture(scope="session")
def sqlite_server(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="session")
def postgresql_server(tmp_path_factory, postgres):
    with ServerProcess(tmp_path_factory.mktemp("server"), postgres.create_database()) as server:
        yield server


@pytest.fixture(params=DATABASES)
def server(request):
    """A running server for each backend. It is shared, so each test creates its own site."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def site(server):
    """A new site with `HOME_SURVEY`: a kitchen, a study and an attic."""
    return SiteClient.create(server)


@pytest.fixture
def empty_site(server):
    return SiteClient.create(server, scans=())
