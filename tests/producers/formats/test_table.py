"""Every row of the table of log formats. A new kind of log adds a sample here."""

import pytest

from condorwatch.producers.formats import table
from tests.support.log_writing import DEBUG, START, dagman_out, global_header, life, timestamp

BANNER = f"{timestamp(0, DEBUG)} ** condor_schedd (CONDOR_SCHEDD) STARTING UP\n"
SAMPLES = [
    (table.NODES_LOG, "w.dag.nodes.log", life("1.0", 0, "a")),
    (table.JOB_LOG, "job.log", life("1.0", 0)),
    (table.DAGMAN_LOG, "w.dag.dagman.log", life("1.0", 0)),
    (table.GLOBAL_LOG, "EventLog", global_header(1)),
    (table.QUEUE_LISTING, "queue.json", '[{"ClusterId": 1, "ProcId": 0, "JobStatus": 1}]'),
    (table.DAGMAN_OUT, "w.dag.dagman.out", dagman_out("1.0", 0, "a")),
    (table.JOBSTATE_LOG, "jobstate.log", f"{START} INTERNAL *** DAGMAN_STARTED 1.0 ***\n"),
    (table.DAEMON_LOG, "SchedLog", BANNER),
]


def test_every_format_has_a_sample():
    assert {kind for kind, _, _ in SAMPLES} == set(table.FORMATS)


@pytest.mark.parametrize(("kind", "name", "text"), SAMPLES, ids=[each[1] for each in SAMPLES])
def test_a_sample_is_recognised_by_its_own_row(kind, name, text):
    assert table.recognise(text.encode(), f"/run/{name}") is kind


def test_an_event_log_that_quotes_another_log_is_still_an_event_log():
    text = life("1.0", 0) + dagman_out("1.0", 0, "a") + BANNER
    assert table.recognise(text.encode(), "/run/job.log") is table.JOB_LOG


def test_no_two_formats_tie_in_the_merge():
    assert len({kind.merge_rank for kind in table.FORMATS}) == len(table.FORMATS)
