from condorwatch.producers.formats.jobstate import JobstateReader
from tests.support.lines import assert_any_cut_reads_alike, read

LOG = b"""\
1772452801 INTERNAL *** MONITORD_STARTED ***
1772452800 INTERNAL *** DAGMAN_STARTED 20.0 ***
1772452802 plan PRE_SCRIPT_STARTED - local - 1
1772452803 plan PRE_SCRIPT_FAILURE 4 local - 1
1772452804 fold SUBMIT 21.0 pool - 2
1772452805 fold EXECUTE 21.0 pool - 2
1772452806 fold JOB_TERMINATED 21.0 pool - 2
1772452807 fold JOB_FAILURE -9 pool - 2
1772452808 fold POST_SCRIPT_FAILURE 1 pool - 2
1772452809 fold SUBMIT 22.0 pool - 3
1772452810 fold JOB_HELD 22.0 pool - 3
1772452810 fold JOB_HELD_REASON 22.0 pool - 3
1772452811 fold JOB_RELEASED 22.0 pool - 3
1772452812 fold JOB_SUCCESS 0 pool - 3
1772452813 fold POST_SCRIPT_SUCCESS - pool - 3
1772452814 pack SUBMIT_FAILED - pool - 4
1772452815 INTERNAL *** DAGMAN_FINISHED 1 ***
"""


def test_a_run_is_read_whole():
    assert [(t.event, t.job, t.node, t.exit_code, t.signal) for t in read(JobstateReader, LOG)] == [
        ("workflow_started", "20.0", None, None, None),
        ("pre_failed", None, "plan", 4, None),
        ("submitted", "21.0", "fold", None, None),
        ("started", "21.0", "fold", None, None),
        ("failed", "21.0", "fold", None, 9),
        ("post_failed", "21.0", "fold", 1, None),
        ("submitted", "22.0", "fold", None, None),
        ("held", "22.0", "fold", None, None),
        ("released", "22.0", "fold", None, None),
        ("succeeded", "22.0", "fold", 0, None),
        ("post_succeeded", "22.0", "fold", None, None),
        ("submit_failed", None, "pack", None, None),
        ("workflow_ended", "20.0", None, 1, None),
    ]


def test_a_restart_is_not_a_new_run():
    found = read(JobstateReader, b"1772452800 INTERNAL *** DAGMAN_STARTED 20.0 ***\n" * 2)
    assert [t.event for t in found] == ["workflow_started", "workflow_interrupted"]


def test_any_cut_reads_alike():
    assert_any_cut_reads_alike(JobstateReader, LOG)


def test_it_is_known_by_its_content():
    assert JobstateReader.recognises(LOG)
    assert not JobstateReader.recognises(b"1772452800 sensor READING 20.0\n")
