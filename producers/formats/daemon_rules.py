"""The lines of daemon logs that show a fault, or the end of one. All other lines are harmless."""

from dataclasses import dataclass
from typing import Final


@dataclass(frozen=True, slots=True)
class DaemonRule:
    """One kind of log line. `pattern` matches its start, and named groups become the evidence.

    A `stray` line also appears in healthy pools, so it counts only when it repeats.
    Of the lines about one problem, the newest of the highest `rank` is quoted.
    """

    pattern: str
    cause: str
    problem: str = ""  # what went wrong, in words that follow the daemon's name
    advice: str = ""
    daemon: str = ""  # the only one that writes such a line
    stray: bool = False
    rank: int = 1
    recovery: bool = False


_NAME: Final = r"[^\s,()]{1,200}+"
_JOB: Final = r"\d{1,10}\.\d{1,10}"
_PROGRAM: Final = r'[^\s"]{0,200}condor_(?P<daemon>\w{1,40})(?:\.exe)?'
_ROUTE: Final = (
    rf"(?:src=(?P<ce_job>{_JOB}),?)?(?:dest=(?P<routed_job>{_JOB}),?)?"
    r"(?:route=(?P<route>[^)\n]{1,200}+))?"
)
_AUTHENTICATION_OF: Final = (
    r"DC_AUTHENTICATE: authentication of <?(?P<peer>\[[^\]\n]{1,50}+\]|[^\s:>]{1,200}+)\S{0,500}+"
)

_SEE_LOG: Final = "The end of that daemon's own log says why; the master restarts it meanwhile."
_MAP_USER: Final = (
    "Check that the map file gives this identity an account, and that ALLOW_WRITE and DENY_WRITE "
    "admit it. For a CE, the refused user can see the mapping with "
    "condor_ce_ping -verbose -name CE -pool CE:9619 WRITE."
)
_CHECK_CREDENTIAL: Final = (
    "If the client is one of yours, check that its token or proxy is valid, that its issuer is "
    "trusted here, and that both sides share an authentication method. A SciToken also needs an "
    "audience in SCITOKENS_SERVER_AUDIENCE and a line in the map file."
)
_TRY_BATCH: Final = (
    "Try the batch system's own commands as the job's owner, and check their paths in "
    "/etc/blah.config. Setting blah_debug_save_submit_info=DIR there keeps each submit script, if "
    "DIR exists and that owner may write in it."
)

RULES: Final = (
    # Who may connect
    DaemonRule(
        r"PERMISSION DENIED to (?P<user><?(?i:unauthenticated|anonymous|condor_anonymous)"
        rf"[^\n]{{0,200}}?) from host (?P<peer>{_NAME})",
        "authentication", "refused a client that gave no identity", _CHECK_CREDENTIAL, stray=True,
    ),
    DaemonRule(
        rf"PERMISSION DENIED to (?P<user>[^\n]{{1,500}}?) from host (?P<peer>{_NAME})",
        "authentication", "refused a client that is not authorized", _MAP_USER,
    ),
    DaemonRule(
        r"DaemonCore: PERMISSION DENIED for [^\n]{1,300}? from host <?(?P<peer>[^\s:>]{1,200}+)",
        "authentication", "refused a client that is not authorized", _MAP_USER, stray=True,
    ),
    DaemonRule(
        rf"{_AUTHENTICATION_OF} did not result in a valid",
        "authentication", "refused a client that is not authorized", _MAP_USER,
    ),
    DaemonRule(
        rf"{_AUTHENTICATION_OF} was successful but",
        "authentication", "refused a token whose scope is too narrow",
        "The client needs a new token. To submit jobs, a SciToken needs the scopes condor:/READ "
        "and condor:/WRITE, or compute.cancel, compute.create, compute.modify and compute.read.",
    ),
    DaemonRule(
        rf"DC_AUTHENTICATE: required authentication of (?P<peer>{_NAME})",
        "authentication", "could not authenticate a client", _CHECK_CREDENTIAL, stray=True,
    ),
    DaemonRule(
        r"(?:ERROR: )?SECMAN:\d{4}:Received \"DENIED\"|SECMAN: required authentication with",
        "authentication", "was refused by another daemon",
        "Check this host's token or certificate, and ALLOW_DAEMON on the other side.", stray=True,
    ),
    # The job queue
    DaemonRule(
        r'ERROR "(?:Error: )?(?:(?:failed recovering from )?corrupt log record|bad record with op)'
        r"|Log \S{0,1000}job_queue\.log is corrupt",
        "queue_corrupt", "cannot start: its job queue is corrupt",
        "Stop the schedd, copy job_queue.log aside, and delete from it the record that the log "
        "quotes. A full disk is the usual reason: free space, or move JOB_QUEUE_LOG.",
        rank=5,
    ),
    DaemonRule(
        r"WARNING: Encountered corrupt log record",
        "queue_corrupt", "found a corrupt record in its job queue",
        "If the schedd came up, only the last change was lost. Check that the disk which holds "
        "job_queue.log has room.",
        rank=4,
    ),
    DaemonRule(
        r'ERROR "Failed to (?:load|init)[^\n]{0,100}job[ _]queue',
        "daemon_exit", "cannot open its job queue",
        "The line before this one says why. Check that JOB_QUEUE_LOG can be written by the condor "
        "account, and that its disk has room.",
        rank=3,
    ),
    DaemonRule("Reloading job factories", "queue_corrupt", recovery=True),
    DaemonRule(
        rf"\({_JOB}\) Failed to chown \S{{1,1000}}+ from \d++ to \d++\.\d++\.(?! +User may)"
        r"|Error: Unable to chown ",
        "permission", "cannot give a job's spooled files to their owner",
        "Try to change the owner of that path as root. Check the permissions of the directories "
        "above it, and the file system that holds SPOOL.",
    ),
    # Daemons that die or do not start. Status 0 and 99, SIGQUIT and SIGTERM are orderly ends.
    DaemonRule(
        r"The (?P<daemon>[\w.-]{1,60}) \(pid \d{1,10}\) was killed because",
        "daemon_exit", "hung and was killed by the master",
        "Look for a slow disk or name service, and at the end of that daemon's own log.",
    ),
    DaemonRule(
        r"The (?P<daemon>[\w.-]{1,60}) \(pid \d{1,10}\) "
        r"(?:died(?! due to signal (?:3|15)\b)|exited with status (?!0\b|99\b)\d)",
        "daemon_exit", "died",
        f"{_SEE_LOG} After signal 9, look for the out-of-memory killer in the kernel's log.",
    ),
    DaemonRule(
        rf"ERROR: Create_Process failed trying to start (?:{_PROGRAM})?",
        "daemon_exit", "cannot be started",
        "Check that its program is installed and executable, and its path in the configuration.",
    ),
    DaemonRule(
        rf"(?=/){_PROGRAM}: Cannot execute",
        "daemon_exit", "cannot be started",
        "Check that its program is installed and executable, and its path in the configuration.",
    ),
    DaemonRule(
        r"(?:dprintf\(\) had a fatal error|ERROR \"[^\n]{0,500}(?:No space left|errno ?= ?28\b))"
        r'|ERROR "Failed to write the modified job queue log',
        "daemon_exit", "stopped because it cannot write its files",
        "Free space on the disks that hold LOG and SPOOL, and check their permissions.",
        rank=3,
    ),
    DaemonRule(
        r'ERROR "(?!Error from )',
        "daemon_exit", "stopped with an error",
        "Fix what the error names; the lines before it in that log say more.",
        rank=2,
    ),
    DaemonRule(
        r"Failed to (?:execute '|open '[^\n]{0,1000}' as standard|start job|transfer files)"
        r"|Create_Process\([^\n]{0,1000}child failed",
        "other", "could not run a job", stray=True, daemon="STARTER",
    ),
    DaemonRule(rf'Started (?:DaemonCore )?process "{_PROGRAM}', "daemon_exit", recovery=True),
    # The job router
    DaemonRule(
        r"(?:ERROR \([^)\n]{0,300}+\) )?Can't find address of schedd",
        "routing", "cannot reach the batch system's schedd",
        "Check that the condor service runs on this host, and that JOB_ROUTER_SCHEDD2_NAME and "
        "JOB_ROUTER_SCHEDD2_POOL name its schedd and central manager.",
        rank=2,
    ),
    DaemonRule(
        rf"JobRouter failure \({_ROUTE}\): giving up, because submitted job is still not in",
        "routing", "cannot see the jobs that it has routed",
        "Make condor_ce_config_val JOB_ROUTER_SCHEDD2_SPOOL equal to condor_config_val SPOOL.",
        "JOB_ROUTER",
        rank=2,
    ),
    DaemonRule(
        rf"JobRouter failure \({_ROUTE}\): (?:Ad [^\n]{{0,60}}disappeared|candidate job could not"
        "|[Ff]ailed to (?:update|reset|finalize|set src job status)|cannot evaluate JobStatus"
        "|error processing orphan)"
        rf"|JobRouter failure \({_JOB}\): ",
        "routing", "loses track of jobs",
        "Once is a job that was removed meanwhile. If it goes on, check the load on both schedds.",
        "JOB_ROUTER", stray=True,
    ),
    DaemonRule(
        r"JobRouter CONFIGURATION ERROR: |JobRouter: route \S{1,200}+ is not valid"
        r"|JOB_ROUTER_TRANSFORM_\S{1,200}+ load error",
        "routing", "cannot read a route or a transform",
        "Correct it in the configuration. A CE holds the jobs that match no route for 30 minutes.",
        "JOB_ROUTER",
        rank=2,
    ),
    DaemonRule(
        rf"JobRouter failure \({_ROUTE}\): failed to submit job",
        "routing", "cannot submit the jobs that it routes",
        "The lines before this one in JobRouterLog say why. An HTCondor batch system must be "
        "running, and must have QUEUE_SUPER_USER_MAY_IMPERSONATE = .* in its configuration.",
        "JOB_ROUTER",
    ),
    DaemonRule(
        rf"JobRouter failure (?:\({_ROUTE}\))?",
        "routing", "cannot route jobs",
        "The lines before this one in JobRouterLog say why. Try the routes on one job: "
        # Without -diagnostic, HTCondor 23.9 prints no result.
        "condor_ce_q -l JOB | condor_ce_job_router_info -diagnostic -match-jobs "
        "-ignore-prior-routing -jobads -",
        "JOB_ROUTER",
    ),
    DaemonRule(
        rf"JobRouter \((?=src=[\d.]{{3,21}},dest=){_ROUTE}\): (?:submitted|claimed) job",
        "routing", daemon="JOB_ROUTER", recovery=True,
    ),
    # The batch system behind the grid manager
    DaemonRule(
        rf"\((?P<routed_job>{_JOB})\) (?:blah_job_submit\(\)|\w{{1,20}}_submit\w{{0,20}}\(\)"
        r"|job submit) failed",
        "batch_submit", "cannot submit jobs to the batch system", _TRY_BATCH, "GRIDMANAGER",
    ),
    DaemonRule(
        rf"\((?P<routed_job>{_JOB})\) blah_\w{{1,40}}\(\) failed",
        "other", "cannot follow its jobs in the batch system", _TRY_BATCH, "GRIDMANAGER",
        stray=True,
    ),
    DaemonRule(
        rf"(?:\((?P<routed_job>{_JOB})\) )?(?:Error starting|Failed to start) \w{{0,20}} ?GAHP",
        "batch_submit", "cannot start the program that talks to the batch system",
        "Check that the blahp is installed where BATCH_GAHP says.", "GRIDMANAGER",
    ),
    DaemonRule(
        rf"\({_JOB}\) gm state change: GM_SUBMIT_SAVE -> GM_SUBMITTED",
        "batch_submit", daemon="GRIDMANAGER", recovery=True,
    ),
    # Connections
    DaemonRule(
        r"SharedPortServer:(?: server was busy,)? failed to connect to "
        r"\S{0,200}?(?:schedd|collector|negotiator|master|startd|job_router)",
        "other", "cannot pass connections on to a daemon",
        "The daemon that the line names is down or overloaded: see MasterLog and its own log.",
        "SHARED_PORT", stray=True,
    ),
    DaemonRule(
        r"Failed to (?:start|send) (?:non-blocking |TCP |UDP )?update (?:command )?to "
        r"|ERROR: SECMAN:\d{4}:TCP connection to collector ",
        "other", "cannot reach the collector",
        "Check that the central manager is up, and COLLECTOR_HOST and the firewall. On a host with "
        "several networks, check NETWORK_INTERFACE and NETWORK_HOSTNAME.", stray=True,
    ),
)  # fmt: skip
