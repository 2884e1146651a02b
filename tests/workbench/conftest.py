import pytest

from tests.workbench.support import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("workspace"), "--upload-limit", "2") as running:
        yield running
