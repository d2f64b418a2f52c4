import pytest

pytest_plugins = ["tests.support.processes", "tests.support.kafka", "tests.support.pool"]

SERVER_FIXTURES = {"brokers", "pool", "spawn"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel, a file's tests stay together, and so do all that use the one pool."""
    with_pool = {item.path for item in items if "pool" in item.fixturenames}
    for item in items:
        group = "pool" if item.path in with_pool else f"{item.path.parent.name}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
        if SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.server)
