import pytest

from condorwatch.schema.transitions import JobFacts, Usage

MB = 2**20


def job(run, node, at, seconds=1200, cpu=None, sent=5 * MB, **more):
    cpu = 0.95 * seconds if cpu is None else cpu
    return run.job(node, at, seconds, cpu=cpu, usage=Usage(sent_bytes=sent), **more)


def healthy(run, count=40, at=0, seconds=1200):
    for n in range(count):
        job(run, f"ok{at}-{n}", at + n, seconds + n % 7, sent=5 * MB + 1000 * n)


def alerts(run):
    return run.alerts("job_unusual", until=20_000)


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ({"seconds": 4}, "ended after 4 s (usually 20 min)"),
        ({"sent": 212}, "sent back 212 bytes (usually 5.0 MB)"),
        ({"cpu": 1}, "used 0.00 CPUs (usually 0.95)"),
    ],
)
def test_the_alert_says_which_figure_was_off(run, figures, words):
    healthy(run)
    job(run, "odd", 2000, **figures)
    [alert] = alerts(run)
    assert alert.summary == f"Node odd exited 0, but {words}"


@pytest.mark.parametrize(
    ("seconds", "sent", "severity"),
    [(1200, [MB], "info"), (1200, [MB] * 3, "warning"), (1200, [9], "warning"), (30, [9], "info")],
    ids=["lone", "mounting", "strong", "cheap"],
)
def test_severity_follows_the_evidence_and_the_cost(run, seconds, sent, severity):
    healthy(run, seconds=seconds)
    for n, size in enumerate(sent):
        job(run, f"odd{n}", 2000 + n, seconds, sent=size)
    assert [(each.severity, each.count) for each in alerts(run)] == [(severity, len(sent))]


@pytest.mark.parametrize(("normal", "severity"), [(0, "info"), (3, "warning")])
def test_a_run_on_smaller_input_is_no_warning_unless_others_in_it_are_normal(run, normal, severity):
    healthy(run)
    run.add(2000, "workflow_ended", role="dagman", exit_code=0)
    run.dag("again", 5000)
    for n in range(30):
        job(run, f"small{n}", 5000 + n, 5, sent=200, workflow="again")
    for n in range(normal):
        job(run, f"whole{n}", 5000 + n, workflow="again")
    [alert] = alerts(run)
    assert alert.severity == severity
    assert alert.summary.startswith("At least 4 jobs of type align exited 0, but are unlike")


@pytest.mark.parametrize("cpu", [0, 10])
def test_a_job_that_is_only_slow_is_not_unusual(run, cpu):
    for n in range(41):
        job(run, f"n{n}", n, 300 if n == 40 else 11, cpu)
    assert alerts(run) == []


def test_a_job_that_went_on_from_a_checkpoint_is_not_judged(run):
    healthy(run)
    resumed = job(run, "resumed", 2000, 1200, cpu=3, sent=10)
    run.add(3100, "evicted", job=resumed)
    run.add(3197, "started", job=resumed)
    assert alerts(run) == []


def test_the_alert_resolves_when_the_node_has_run_again(run):
    healthy(run)
    job(run, "odd", 2000, 4)
    job(run, "odd", 4000)
    assert [each.evidence["resolution"] for each in alerts(run)] == ["it ran again"]


def test_a_job_that_its_post_script_fails_is_left_to_that_alert(run):
    healthy(run)
    odd = job(run, "odd", 2000, 4, facts=JobFacts("align", post=True))
    run.add(2010, "post_failed", job=odd, node="odd", exit_code=1)
    assert [each.status for each in alerts(run)] == ["resolved"]
