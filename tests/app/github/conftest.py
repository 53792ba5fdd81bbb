import pytest

from tests.app.github.api import serving_api


@pytest.fixture
def api():
    with serving_api() as api:
        yield api
