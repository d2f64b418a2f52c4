import pytest

from condorwatch.schema.transitions import JobFacts


@pytest.mark.parametrize(
    ("job_type", "nodes", "expected"),
    [
        ("a", "xyz", "3 jobs of type a failed"),
        ("jobs", "xyz", "3 jobs failed"),
        ("align", "xyxy", "2 nodes of type align (4 attempts) failed"),
        ("align", "xx", "Node x (2 attempts) failed"),
    ],
)
def test_a_summary_counts_retried_nodes_once_and_reads_well(run, job_type, nodes, expected):
    for number, node in enumerate(nodes):
        run.job(node, 20 * number, 5, "failed", facts=JobFacts(job_type))
    (alert,) = run.alerts("job_failed")
    assert alert.summary == f"{expected}: exit code 1"


def test_the_jobs_of_one_cluster_are_not_called_attempts(run):
    for job in ("5.0", "5.1"):
        run.add(0, "submitted", job=job, node="x")
        run.add(9, "failed", job=job, node="x", exit_code=1)
    assert run.alerts("job_failed")[0].summary == "2 jobs of node x failed: exit code 1"
