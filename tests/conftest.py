import os

import pytest

pytest_plugins = ["tests.support.processes", "tests.support.kafka", "tests.support.pool"]

SERVER_FIXTURES = {"brokers", "pool", "spawn"}


def pytest_configure():
    """With COLUMNS set, commands wrap their lines at places that depend on the length of paths."""
    os.environ.pop("COLUMNS", None)
    os.unsetenv("COLUMNS")  # readline, which pytest loads, sets it without telling `os.environ`


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel, a file's tests stay together, and so do all that use the one pool."""
    with_pool = {item.path for item in items if "pool" in item.fixturenames}
    for item in items:
        group = "pool" if item.path in with_pool else f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
        if SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.server)
