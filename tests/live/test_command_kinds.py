"""A new kind of command in the source needs a test that runs it on the pool."""

from importlib import import_module
from pathlib import Path

from tests.live.command_kinds import kinds_in, printed_kinds

# The source names these only to recognise them in logs and submit files.
NOT_ADVISED = {
    *("condor_anonymous", "condor_dagman", "condor_exec", "condor_hold", "condor_scheduniv_exec"),
    *("pegasus-cluster", "pegasus-dagman", "pegasus-kickstart", "pegasus-lite"),
}


def covered_kinds():
    modules = (f"tests.live.{path.stem}" for path in Path(__file__).parent.glob("test_*.py"))
    tests = (each for name in modules for each in vars(import_module(name)).values())
    return {kind for test in tests for kind in getattr(test, "kinds", ())}


def test_every_kind_of_command_is_run_on_the_pool():
    printed, known = printed_kinds(), covered_kinds() | NOT_ADVISED
    assert {kind: file for kind, file in printed.items() if kind not in known} == {}
    assert known - printed.keys() == set()


def test_a_kind_is_the_program_and_its_own_options():
    text = "sed -i '/a/d' x && cd /a && condor_q -name ap1.example.org -io 7.0. See condor_who."
    assert kinds_in(text) == {"sed -i", "condor_q -io", "condor_who"}
