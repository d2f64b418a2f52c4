import pytest

from tests.support.script import Script


@pytest.fixture
def run():
    script = Script()
    script.dag()
    return script
