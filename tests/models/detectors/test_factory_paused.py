import pytest

DAY = 86400


@pytest.fixture
def paused(run):
    run.plain("plain")
    run.job(None, 0, 5, job="5.0", workflow="plain")
    run.add(7, "factory_paused", "plain", job="5.0", reason="Parse error")
    return run


def test_a_cluster_that_the_schedd_removed_is_open_until_a_later_one_has_run(paused):
    paused.add(7, "factory_ended", "plain", job="5.0", detail={"paused": True})
    [alert] = paused.alerts("factory_paused", until=DAY / 2)
    assert (alert.status, alert.evidence.get("command")) == ("firing", None)
    assert paused.status(until=60, workflow="plain").state == "failed"
    paused.job(None, DAY / 2, 5, job="6.0", workflow="plain")
    assert paused.alerts("factory_paused", until=DAY)[0].status == "resolved"
    assert paused.status(until=DAY / 2 + 60, workflow="plain").state == "succeeded"


def test_a_cluster_that_its_owner_removed_is_no_problem(paused):
    paused.add(60, "factory_ended", "plain", job="5.0", detail={"complete": False})
    assert paused.alerts("factory_paused", until=120)[0].status == "resolved"
