import pytest

from condorwatch.schema.transitions import Diagnosis, Producer


@pytest.mark.parametrize(("runs_again", "status"), [(True, "resolved"), (False, "firing")])
def test_a_fault_that_only_the_child_showed_ends_when_the_parent_runs_again(
    run, runs_again, status
):
    parent = Producer(run.job("make", 0, 5), "make", "align")
    missed = Diagnosis("missing_input", subject="ref.fa", producer=parent)
    run.job("use", 10, 5, "failed", diagnosis=missed)
    run.add(20, "workflow_ended", role="dagman", exit_code=1)
    run.add(300, "workflow_started", role="dagman")
    if runs_again:
        run.job("make", 310, 5)
    run.job("use", 320, 5)
    run.add(330, "workflow_ended", role="dagman", exit_code=0)
    [alert] = run.alerts("output_missing", until=500)
    assert alert.status == status
