import pytest

from tests.live.command_kinds import kinds_in


@pytest.fixture(autouse=True)
def covered_kinds_were_run(request):
    """Fails a test that covers a kind of command which was never run in the pool's shell."""
    kinds = getattr(request.function, "kinds", None)
    pool = kinds and request.getfixturevalue("pool")
    yield
    if kinds and not request.session.testsfailed:
        ran = {kind for command in pool.shell_history for kind in kinds_in(command)}
        assert kinds - ran - {kind.partition(" ")[0] for kind in ran} == set()
