import gc
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from tests import databases

# As in the command: frequent collections only slow down compiling.
gc.set_threshold(200_000, 50)

# No deadline: a property's first example pays for compiling its kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A browser tab. The test fails on a console error or a request beyond this computer."""
    context = browser.new_context()
    tab = context.new_page()
    faults = []
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield tab
    context.close()
    assert faults == []


@pytest.fixture(scope="session")
def postgres_socket():
    with databases.postgres_cluster() as folder:
        yield folder


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request, tmp_path):
    if request.param == "postgresql":
        opened = databases.PostgreSQL(request.getfixturevalue("postgres_socket"))
    else:
        opened = (databases.SQLite if request.param == "sqlite" else databases.DuckDB)(tmp_path)
    yield opened
    opened.connection.close()
