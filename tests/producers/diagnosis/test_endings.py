"""Causes that no line states: they show in an event's table, an exit code or an epilogue."""

import json
from datetime import UTC

import pytest

from condorwatch.producers.diagnosis.diagnoser import Diagnoser
from condorwatch.producers.formats.eventlog.reader import EventLogReader
from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.schema.transitions import Transition
from condorwatch.settings.diagnosis import DiagnosisSettings

SUBMIT = "executable = /opt/p\nerror = a.err\noutput = a.out\n"


def text_event(signal, exit_code, used, requested, allocated):
    how = f"(0) Abnormal termination (signal {signal})"
    if exit_code:
        how = f"(1) Normal termination (return value {exit_code})"
    return (
        f"005 (7.000.000) 2026-01-01 10:00:00 Job terminated.\n\t{how}\n"
        "\tPartitionable Resources :    Usage  Request Allocated\n"
        "\t   GpusMemory (MB)      :     9000        1         1\n"
        f"\t   Memory (MB)          : {used or '':>8} {requested:>8} {allocated:>9}\n...\n"
    )


def json_event(signal, exit_code, used, requested, allocated):
    ad = {"Cluster": 7, "Proc": 0, "EventTypeNumber": 5, "EventTime": "2026-01-01T10:00:00"}
    ad |= {"MemoryUsage": used or "/Expr(x)/", "RequestMemory": requested, "Memory": allocated}
    if exit_code:
        ad |= {"TerminatedNormally": True, "ReturnValue": exit_code}
    else:
        ad["TerminatedBySignal"] = signal
    return json.dumps(ad, indent=2) + "\n"


@pytest.mark.parametrize("written", [text_event, json_event])
@pytest.mark.parametrize(
    ("signal", "exit_code", "memory", "cause"),
    [
        (9, None, (2048, 2048, 2048), "out_of_memory"),
        (9, None, (2010, 2000, 2048), "out_of_memory"),
        (None, 137, (2500, 2048, 2048), "out_of_memory"),
        (9, None, (900, 2048, 2048), "signal"),
        (9, None, (None, 2048, 2048), "signal"),
        (9, None, (70, 1, 4096), "signal"),  # its slot had plenty left
        (11, None, (2500, 2048, 2048), "signal"),
        (None, 9, (2500, 2048, 2048), "exit_code"),
    ],
)
def test_a_kill_at_the_memory_request(written, signal, exit_code, memory, cause):
    reader = EventLogReader("log", "job", TimestampParser(UTC, 1_800_000_000))
    (ending,), _ = reader.read(written(signal, exit_code, *memory).encode(), 0, True)
    Diagnoser(DiagnosisSettings()).diagnose(ending, None, live=False)
    assert ending.diagnosis.cause == cause


@pytest.fixture
def diagnose(dag):
    def find_cause(output, event="failed", exit_code=1, submit=SUBMIT):
        files = {"s.sub": submit, "a.out": output, "a.err": ""}
        ending = Transition(0, event, job="7.0", node="a", exit_code=exit_code)
        description = dag("JOB a s.sub", files).describe("a")
        Diagnoser(DiagnosisSettings()).diagnose(ending, description, live=True)
        return ending.diagnosis

    return find_cause


@pytest.mark.parametrize(
    "epilogue",
    [
        "Limits:  nodes=1:ppn=8,walltime=08:00:00\nResources:  cput=60:01:02,walltime={}\nEnd\n",
        "Resource List: mem=4gb,walltime=08:00:00,nodes=1\nResources Used: walltime={}\n",
        "   Walltime requested: 08:00:00       Walltime Used: {}\n",
    ],
)
def test_an_epilogue_shows_that_the_wall_time_ran_out(diagnose, epilogue):
    found = diagnose(epilogue.format("08:00:41"))
    assert (found.cause, found.permanent) == ("time_limit", True)
    assert "08:00:41" in found.line
    assert diagnose(epilogue.format("07:12:00")).cause == "exit_code"


def test_an_epilogue_explains_a_missing_kickstart_record(diagnose):
    submit = SUBMIT + 'executable = pegasus-kickstart\n+pegasus_wf_xformation = "p"\n'
    epilogue = "Limits: walltime=00:30:00\nResources: walltime={}\n".format
    assert diagnose(epilogue("00:30:09"), "succeeded", 0, submit).cause == "time_limit"
    assert diagnose(epilogue("00:00:09"), "succeeded", 0, submit).record_missing


def test_the_exit_code_of_the_timeout_command(diagnose):
    assert diagnose("working\n", exit_code=124).cause == "time_limit"
    assert diagnose("sort: No space left on device\n", exit_code=124).cause == "out_of_space"
