"""A site of 30 shippers and 3 workers on one broker. `python -m tests.faults.site`"""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support import render
from tests.support.deployment import Deployment, partitions_of
from tests.support.kafka import Cluster
from tests.support.processes import Spawner, wait_until

SHIPPERS, WORKERS, SILENT_AFTER_S = 30, 3, 20
PATIENCE_S = 600


def write_run(folder, name, bad_host=None, first_cluster=100):
    """A DAG that has just ended, unless a host failed its jobs."""
    start, hosts = int(time.time()) - 200, ["wn1", "wn2", "wn3", bad_host or "wn4"]
    jobs = [
        render.Job(n, f"n{n}", "align", start + n, start + n, start + n + 30, hosts[n % 4])
        for n in range(80)
    ]
    for job in jobs:
        job.cluster += first_cluster
        job.exit_code = int(job.host == bad_host)
    render.write_run(
        folder / name, name, jobs, [event for job in jobs for event in render.life(job)]
    )


def trial(deployment, spawn, root):
    def ship(name):
        return spawn("ship", root / name, "--name", name, "--timezone", "UTC", *deployment.options)

    def warnings():
        loud = [alert for alert in deployment.alerts() if alert.severity != "info"]
        return [(alert.kind, alert.source, alert.status) for alert in loud]

    def wait(predicate):
        return wait_until(predicate, PATIENCE_S, interval=1)

    names = [f"ap{number:02}" for number in range(SHIPPERS)]
    for name in names:
        write_run(root / name, "healthy")
    shippers = {name: ship(name) for name in names}
    workers = [
        deployment.worker(silent_after=SILENT_AFTER_S, checkpoint_interval=10, session_timeout=10)
        for _ in range(WORKERS)
    ]
    wait(lambda: len(deployment.sources()) == SHIPPERS)
    wait(lambda: [len(partitions_of(worker)) for worker in workers] == [2] * WORKERS)
    time.sleep(1.5 * SILENT_AFTER_S)
    assert warnings() == [], warnings()
    print(f"{SHIPPERS} healthy sources on {WORKERS} workers: no warning.")

    assert shippers["ap07"].stop() == 0
    wait(warnings)
    time.sleep(SILENT_AFTER_S)
    assert warnings() == [("source_silent", "ap07", "firing")], warnings()
    ship("ap07")
    wait(lambda: warnings()[1:] == [("source_silent", "ap07", "resolved")])
    print("One shipper stopped: one source_silent and nothing else, resolved on its return.")

    # Sources that show the very same jobs would count as one access point that was renamed.
    for number, name in enumerate(names[:3], 1):
        write_run(root / name, "unlucky", bad_host="wn13", first_cluster=1000 * number)
    wait(
        lambda: any(a.evidence["sources"] == names[:3] for a in deployment.alerts("site_incident"))
    )
    incidents = deployment.alerts("site_incident")
    assert len({alert.id for alert in incidents}) == 1, incidents
    print(f"One bad host seen by three sources: one site_incident. {incidents[-1].summary}")


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster() as cluster,
        closing(Spawner(Path(folder))) as spawn,
        closing(Deployment(cluster.brokers, "site", spawn, partitions=6)) as deployment,
    ):
        trial(deployment, spawn, Path(folder))


if __name__ == "__main__":
    main()
