"""Failures that a pool can produce in seconds, and the alerts that each must raise.

Words in capitals in a case's files stand for what `servers.py` provides.
"""

from dataclasses import dataclass, field

TRANSFER = "should_transfer_files = YES"
NUMBERED = "arguments = $(Process)"
LOCAL = "universe = local"  # it needs no slot, so it starts at once
SETTINGS = """
[detection]
min_delay = 0
stall_limit = 40
limits = [{type = "hasty", run = 5, queue = 5}]
"""


@dataclass
class Case:
    files: dict
    owner: str = "alice"
    expected: dict = field(default_factory=dict)  # fields, by kind; a part of the evidence
    options: tuple = ()  # for condor_submit or condor_submit_dag


def shell(script, *commands, queue=1):
    """A job: its program, and its submit file, in which NAME stands for its name."""
    usual = ["executable = NAME.sh", "error = NAME.$(Process).err", "request_memory = 64"]
    return f"#!/bin/sh\n{script}\n", "\n".join([*usual, *commands, f"queue {queue}\n"])


def files_of(jobs):
    files = {}
    for name, (program, description) in jobs.items():
        files |= {f"{name}.sh": program, f"{name}.sub": description.replace("NAME", name)}
    return files


def dag(*lines, **jobs):
    nodes = [f"JOB {name} {name}.sub" for name in jobs]
    return files_of(jobs) | {"run.dag": "\n".join([*nodes, *lines, ""])}


def plain(script, *commands, queue=1):
    return files_of({"job": shell(script, "log = job.log", *commands, queue=queue)})


def failed(cause, files, owner="alice", **more):
    return Case(files, owner, {"job_failed": {"cause": cause}, **more})


def held(cause, files, **fields):
    return Case(files, expected={"job_held": {"cause": cause, **fields}})


def staging(url, script="true", *commands):
    return plain(script, TRANSFER, f"transfer_input_files = {url}", *commands)


def fetching(url, trusted):
    context = f"ssl.create_default_context(cafile={trusted!r})"
    program = f"import ssl, urllib.request as web\nweb.urlopen('{url}', context={context})"
    return plain("python3 fetch.py") | {"fetch.py": program}


def on_evidence(kind, files, **evidence):
    return Case(files, expected={kind: {"severity": "warning", "evidence": evidence}})


# These take the longest, so they are submitted first.
LONG_CASES = {
    "stalled": on_evidence(
        "workflow_stalled",
        dag("PARENT a CHILD b", a=shell("true", LOCAL), b=shell("sleep 600", LOCAL)),
        finding="long_limit",
    ),
    "straggler": on_evidence(
        "job_slow",
        plain("[ $1 -lt 6 ] || sleep 600", LOCAL, NUMBERED, '+JobType = "fit"', queue=7),
        basis="peers",
    ),
    "never-matches": on_evidence(
        "job_waiting", plain("true", "requirements = False"), basis="unmatchable"
    ),
}

CASES = LONG_CASES | {
    # What discovery must find.
    "alices-dag": failed("exit_code", dag(a=shell("exit 1")), workflow_failed={}),
    "bobs-dag": failed("signal", dag(a=shell("kill -SEGV $$")), "bob"),
    "cluster": Case(plain("exit $1", NUMBERED, queue=2), "bob", {"job_failed": {"count": 1}}),
    "no-log": failed("missing_input", files_of({"job": shell("cat absent.csv")}), "bob"),
    "shorter-than-a-poll": failed("exit_code", plain("exit 9", "universe = local")),
    "outfile-dir": Case(
        dag("SCRIPT PRE a /bin/false", a=shell("true")) | {"my logs/.keep": ""},
        expected={"job_failed": {"cause": "script"}, "workflow_failed": {}},
        options=("-outfile_dir", "my logs"),
    ),
    # Hard failures.
    "missing-program": failed("missing_executable", plain("/opt/absent/bwa")),
    "cannot-execute": held("missing_executable", plain("") | {"job.sh": "#!/opt/absent/python\n"}),
    "out-of-space": failed("out_of_space", plain("cp /etc/passwd /dev/full")),
    "out-of-memory": failed("out_of_memory", plain("python3 -c 'bytearray(2**60)'")),
    "memory-hold": held(
        "out_of_memory",
        plain(
            "python3 -c 'import time; kept = b\"x\" * 99_000_000; time.sleep(600)'",
            "periodic_hold = MemoryUsage > RequestMemory",
        ),
    ),
    "permission": failed("permission", plain("cat /etc/shadow")),
    "time-limit": failed(
        "time_limit",
        plain("sleep 600", "periodic_remove = JobStatus == 2 && time() - JobCurrentStartDate > 3"),
    ),
    # HTCondor enforces it only if the program starts in a later second than its shadow did.
    "execute-duration": held(
        "time_limit", staging("HTTP_URL/200/slow", "sleep 600", "allowed_execute_duration = 2")
    ),
    "proxy-expired": failed(
        "proxy_expired",
        dag(a=shell("true", "x509userproxy = proxy")) | {"proxy": "EXPIRED_KEY\nEXPIRED_CERT"},
    ),
    "certificate-expired": failed(
        "certificate", fetching("EXPIRED_URL/200/ref", "ca.pem") | {"ca.pem": "EXPIRED_CERT"}
    ),
    "certificate-missing": failed("certificate", fetching("UNTRUSTED_URL/200/ref", None)),
    "input-untrusted": held("certificate", staging("UNTRUSTED_URL/200/ref")),
    "resource-down": Case(
        plain("true", "universe = grid", "grid_resource = condor ep1.example.org DEAD_ADDRESS"),
        expected={"resource_down": {"permanent": False}},
    ),
    "no-record": Case(
        dag(
            a=shell(
                "true", "output = a.out", '+pegasus_wf_xformation = "fit"', "+pegasus_job_class = 1"
            )
        ),
        expected={"record_missing": {}},
    ),
    "output-not-sent": held(
        "missing_output", plain("true", TRANSFER, "transfer_output_files = result.csv")
    ),
    "output-not-made": Case(
        dag(
            "PARENT a CHILD b",
            a=shell(
                "true", "should_transfer_files = IF_NEEDED", "transfer_output_files = result.csv"
            ),
            b=shell("cat result.csv"),
        ),
        expected={"output_missing": {}, "job_failed": {"evidence": {"producer": "a"}}},
    ),
    "url-404": held("missing_input", staging("HTTP_URL/404/ref"), permanent=True),
    "url-503": held("transfer", staging("HTTP_URL/503/ref"), permanent=False),
    "held-by-owner": held(
        "user",
        plain("condor_hold $1; sleep 600", "universe = local", "arguments = $(Cluster)"),
        severity="info",
    ),
    "pre-script": failed("script", dag("SCRIPT PRE a /bin/false", a=shell("true"))),
    "post-script": on_evidence(
        "job_failed",
        dag("SCRIPT POST a /bin/false", a=shell("true", LOCAL)),
        stage="POST script",
        exit_code=1,
    ),
    "post-script-killed": failed(
        "script",
        dag("SCRIPT POST a check.sh", a=shell("true")) | {"check.sh": "#!/bin/sh\nkill -9 $$\n"},
    ),
    "submit": failed("submit", dag(a=shell("true", "requirements = (("))),
    "sub-dag": Case(
        dag(a=shell("exit 1", LOCAL))
        | {"inner.dag": "JOB a a.sub\n", "run.dag": "SUBDAG EXTERNAL part inner.dag\n"},
        expected={"job_failed": {"severity": "info", "evidence": {"sub_dag": "inner.dag"}}},
    ),
    "halted": Case(
        dag("PARENT a CHILD b", a=shell("touch run.dag.halt; sleep 3", LOCAL), b=shell("true")),
        expected={"workflow_failed": {"severity": "info", "evidence": {"halted": True}}},
    ),
    # Soft failures.
    "retries": Case(dag("RETRY a 4", a=shell("exit 1")), expected={"job_retrying": {}}),
    "bouncing": Case(
        plain("sleep 3; exit 1", "on_exit_remove = False"), expected={"job_bouncing": {}}
    ),
    "dagman-dies": Case(
        dag("SCRIPT PRE a crash.sh", a=shell("true"))
        | {"crash.sh": "#!/bin/sh\necho >> tries; [ $(wc -l < tries) -gt 5 ] || kill -9 $PPID\n"},
        expected={"job_bouncing": {}},
    ),
    "runs-past-a-limit": on_evidence(
        "job_slow", plain("sleep 600", LOCAL, '+JobType = "hasty"'), basis="limit"
    ),
    "waits-past-a-limit": on_evidence(
        "job_waiting",
        plain("true", "requirements = Memory < 0", '+JobType = "hasty"'),
        basis="limit",
    ),
    "failures-rise": on_evidence(
        "rate_shift",
        plain(
            "[ $1 -lt 4 ] && exit 0\n"
            "until [ $(grep -c 'return value 0' job.log) -ge 4 ]; do sleep 1; done; exit 1",
            LOCAL,
            NUMBERED,
            '+JobType = "sort"',
            queue=12,
        ),
        event="failed",
    ),
    "most-fail": Case(
        plain(
            "[ $1 -lt 20 ] && exit 1; sleep 600", NUMBERED, "requirements = ProcId < 22", queue=25
        ),
        expected={"workflow_failing": {}},
    ),
}
