"""One message of each kind that the rules know, worded as the real tools word it."""

import pytest

from condorwatch.producers.diagnosis.error_line import OutputRules
from condorwatch.producers.diagnosis.hold_reason import ReasonRules
from condorwatch.producers.diagnosis.rules.table import Rule

OUTPUTS = OutputRules([])
REASONS = ReasonRules([])

# By cause: the message, with its subject between « and ».
PRINTED = {
    "missing_executable": [
        "Could not find a python3 installation on this host",
        "«/opt/lab/bin/python3»: No such file or directory",
        "./fit: /lib/libssl.so.3: version `«OPENSSL_3.2.0»' not found (required by ./fit)",
        "./fit: «/lib/ld-lsb.so.3»: bad ELF interpreter: No such file or directory",
        "execvp: No such file or directory",
        "run.sh: line 2: «./a.out»: No such file or directory",
        "FileNotFoundError: [Errno 2] No such file or directory: '«muscle»': 'muscle'",
        "ERROR: muscle is not installed",
        "run.sh: Zeile 2: «muscle»: Befehl nicht gefunden",
        "cannot locate the solver executable",
        "run.sh: line 4: «bowtie2»: command not found",
        "/bin/sh: 1: «bowtie2»: not found",
        "sh: 0: cannot open «step.sh»: No such file",
        "./run.sh: 503: «bowtie2»: not found",
        "zsh:1: command not found: «bowtie2»",
        "«bowtie2»: Command not found.",
        "run.sh: line 9: «./simulate»: No such file or directory",
        "run.sh: line 9: «/opt/conda/bin/python3.9»: No such file or directory",
        "run.sh: line 2: exec: «blastn»: not found",
        "/usr/bin/env: \u2018«python2»\u2019: No such file or directory",
        "/usr/bin/env: 'bash\\r': No such file or directory",
        "bash: ./a.sh: «/bin/bash»^M: bad interpreter: No such file or directory",
        "bash: «./tool»: cannot execute binary file: Exec format error",
        "bash: «./tool»: cannot execute: required file not found",
        "./tool: error while loading shared libraries: «libgsl.so.23»: cannot open shared object",
        "./tool: /lib64/libc.so.6: version `«GLIBC_2.34»' not found (required by ./tool)",
        "timeout: failed to run command '«solver»': No such file or directory",
        'java.io.IOException: Cannot run program "«dot»": error=2, No such file or directory',
        "Error: Could not find or load main class «org.lab.Main»",
        "Error: spawn «ffmpeg» ENOENT",
        'Can\'t exec "«muscle»": No such file or directory at align.pl line 7.',
        'FATAL:   "«gmx»": executable file not found in $PATH',
        "'«solver»' is not recognized as an internal or external command,",
        "nohup: failed to run command '«solver»': No such file or directory",
        "Error: spawnSync «solver» ENOENT",
        "solver was not found in your PATH",
        "slurmstepd: error: execve(): «solver»: No such file or directory",
    ],
    "missing_input": [
        "the index folder does not contain the file genome.bwt",
        "run.sh: line 8: «/dev/fd/63»: No such file or directory",
        "no images were found in «/data/north»",
        "the calibration table «/cal/t.db» doesn't exist. See the guide for help creating it.",
        "fatal: could not open mask file «/masks/a.fits»",
        "could not open maskFile=north",
        "ERROR: mask file north.fits missing",
        "ERROR: mask file is not accessible",
        'ERROR: "north" does not exist',
        "ValueError: Invalid path: masks/north",
        "zsh: no matches found: *.fits",
        "No usable replicas were found for lab:a.root",
        "Error in readRDS(f) : cannot open the connection",
        "cat: «a.txt»: Datei oder Verzeichnis nicht gefunden",
        "cat: «reads.fq»: No such file or directory",
        "cp: cannot stat '«/data/my reads.fq»': No such file or directory",
        "ls: cannot access \u2018«inputs»\u2019: No such file or directory",
        "tar (child): «env.tar.gz»: Cannot open: No such file or directory",
        "run.sh: line 3: «params.txt»: No such file or directory",
        "run.sh: line 3: cd: «work»: No such file or directory",
        "run.sh: line 3: «/cvmfs/lab/setup.sh»: No such file or directory",
        "./run.sh: 404: cannot open «list.txt»: No such file",
        "FileNotFoundError: [Errno 2] No such file or directory: '«a/b.npy»'",
        "OSError: «table.txt» not found.",
        "java.io.FileNotFoundException: «conf.xml» (No such file or directory)",
        "java.nio.file.NoSuchFileException: «/data/x.bam»",
        "Error: ENOENT: no such file or directory, open '«in.json»'",
        "Error: '«counts.csv»' does not exist in current working directory ('/srv').",
        'Can\'t open perl script "«x.pl»": No such file or directory',
        "Fatal error: cannot open file '«fit.R»': No such file or directory",
        "Fortran runtime error: Cannot open file '«fort.10»': No such file or directory",
        "Error in <TFile::TFile>: file «/data/run7.root» does not exist",
        '[E::hts_open_format] Failed to open file "«a.bam»" : No such file or directory',
        "Run: [ERROR] Server responded with an error: [3011] No servers are available to read",
        "curl: (22) The requested URL returned error: 404",
        "2026-01-01 10:00:00 ERROR 404: Not Found.",
        "urllib.error.HTTPError: HTTP Error 404: Not Found",
        "requests.exceptions.HTTPError: 404 Client Error: Not Found for url: «https://h.test/a»",
        "tar: «plots»: Cannot stat: No such file or directory",
        "unzip:  cannot find or open «maps.zip», maps.zip.zip or maps.zip.ZIP.",
        "what():  filesystem error: cannot get file size: No such file or directory [«in/a»]",
        "make: *** No rule to make target '«grid.dat»', needed by 'all'.  Stop.",
        'Error: cannot open "«load.sql»"',
        "Missing file: grid.dat",
        "No input files found under runs",
        "fatal: repository '«https://h.test/lab/»' not found",
        "An error occurred (NoSuchKey) when calling the GetObject operation",
    ],
    "out_of_space": [
        "upload failed with status code 507",
        "disk usage has exceeded what is allowed",
        "tar: maps.bin: Wrote only 4096 of 10240 bytes",
        "ERROR: insufficient local space for the index",
        "cp: error writing '«/tmp/x»': No space left on device",
        "OSError: [Errno 122] Disk quota exceeded",
        "java.io.IOException: No space left on device",
        "Error: ENOSPC: no space left on device, write",
        "sqlite3.OperationalError: database or disk is full",
        "run.sh: line 5: 77 File size limit exceeded(core dumped) ./sim",
    ],
    "out_of_memory": [
        "The process has exhausted the available memory",
        "Job has exceeded maxRSS: 2000 MB",
        "the memory could not be allocated",
        "the step exceeded its allowed memory",
        "not retrying: stopped due to excessive memory use",
        "terminate called after throwing an instance of 'St9bad_alloc'",
        "numpy.core._exceptions._ArrayMemoryError: Unable to allocate 74.5 GiB for an array",
        'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space',
        "  what():  std::bad_alloc",
        "Error: cannot allocate vector of size 7.5 Gb",
        "Out of memory!",
        "FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB",
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate",
        "slurmstepd: error: Detected 1 oom_kill event in StepId=1.batch.",
        "sort: memory exhausted",
        "RangeError: Array buffer allocation failed",
        "bash: fork: Cannot allocate memory",
        "memory allocation of 8589934592 bytes failed",
    ],
    "time_limit": [
        "task 3 ended, status: TIMEOUT",
        "Stopped due to the wall clock limit",
        "the maximum execution time of 60 s was exceeded",
        "ERROR: maximum run time was exceeded",
        "the pilot reached its batch time limit",
        "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***",
        "subprocess.TimeoutExpired: Command 'fit' timed out after 60 seconds",
        "=>> PBS: job killed: walltime 3630 exceeded limit 3600",
        "run.sh: line 2: 81 CPU time limit exceeded (core dumped) ./sim",
    ],
    "proxy_expired": [
        "AuthenticationFailed: no credentials were provided",
        "the proxy has no VOMS extension",
        "a problem came up in myproxy-logon",
        "could not obtain credentials",
        "no usable token was found",
        "the proxy credential was not found",
        "could not find valid credentials for the transfer",
        "failed to get a token from the vault",
        "Proxy not found: /tmp/x509up_u501 (No such file or directory)",
        "ERROR: Couldn't find a valid proxy.",
        "globus_sysconfig: Could not find a valid proxy certificate file location",
        "error: the proxy credential has expired",
        "kinit: Ticket expired while renewing credentials",
    ],
    "certificate": [
        "cannot obtain credentials for protocol: unknown CA",
        "SSLError: hostname 'a.test' doesn't match 'b.test'",
        "unable to load the key from /home/ann/.globus/userkey.pem",
        "curl: (77) Problem with the SSL CA cert (path? access rights?)",
        "ssl.SSLCertVerificationError: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed",
        "ERROR: cannot verify h.test's certificate, issued by 'CN=Lab CA':",
        "javax.net.ssl.SSLHandshakeException: PKIX path building failed",
        "tls: failed to verify certificate: x509: certificate signed by unknown authority",
        "globus_gsi_callback_module: Invalid CRL: The available CRL has expired",
    ],
    "permission": [
        "the server responded with an error 500: Unknown error 3010",
        "Socket error in the handshake: [FATAL] Auth failed",
        "ann is not allowed to access this collection",
        "the subject was not found in the grid-mapfile",
        "run.sh: line 2: «./tool»: Permission denied",
        "mkdir: cannot create directory '«/out»': Read-only file system",
        "PermissionError: [Errno 13] Permission denied: '«/etc/x»'",
        "curl: (22) The requested URL returned error: 403",
        "Run: [FATAL] Auth failed: No protocols left to try",
        "java.nio.file.AccessDeniedException: «/data/x»",
    ],
    "transfer": [
        "ssl.SSLError: [SSL: WRONG_VERSION_NUMBER] wrong version number (_ssl.c:1006)",
        "stager: integrity check of the copy failed",
        " 41  2M  0:00:09 --:--:-- 900k curl: (92) the stream was cut",
        "CalledProcessError: Command '['wget', 'a']' returned non-zero exit status 4.",
        "xrdcp returned 54",
        "timed out connecting to h.test",
        "SSL_write: broken",
        "md5 mismatch for maps.tgz",
        "could not communicate with the server",
        "Unable to establish SSL connection.",
        "the connection was forcibly closed by the peer",
        "TypeError: fetch failed",
        "maps.tgz could not be downloaded",
        "ERROR: no luck with «srm://se.test/a» this time",
        "the request was refused (HTTP status 423)",
        "error while asking the director: bad answer",
        "451-globus_xio: A system call failed",
        "the remote object already exists",
        "curl: (6) Could not resolve host: h.test",
        "curl: (28) Operation timed out after 30001 milliseconds with 0 bytes received",
        "curl: (18) transfer closed with 5 bytes remaining to read",
        "curl: (22) The requested URL returned error: 503",
        "wget: unable to resolve host address 'h.test'",
        "ConnectionResetError: [Errno 104] Connection reset by peer",
        "Run: [FATAL] Socket timeout",
        "TimeoutError: timed out",
        "gfal-copy error: 8 (Exec format error) - the peer says: Connection refused",
        "gfal-copy error: 17 (File exists) - it is there already",
        "Run: [ERROR] Server responded with an error: [3005] I/O limit hit",
        "globus_xio: An end of file occurred",
        "rsync error: error in rsync protocol data stream (code 12) at io.c(228)",
        "net/http: timeout awaiting response headers",
    ],
    "signal": [
        "A fatal system signal has occurred: abort signal",
        "2026-01-05 10:00:00: Caught TERM signal! Aborting...",
        "Killed: 9",
        "the solver stopped with exit status 139",
        "Command 'sim' returned non-zero exit status -11",
        "rank 3 ended with: Terminated (signal 15)",
        "run.sh: line 7: 4242 Trace/breakpoint trap   ./sim",
        "Abort trap: 6",
        "run.sh: line 7: 4242 Segmentation fault      ./sim",
        "run.sh: line 7: 4242 Killed                  ./sim",
        " *** Break *** segmentation violation",
        "Program received signal SIGFPE: Floating-point exception - erroneous arithmetic",
        "Aborted (core dumped)",
        "run.sh: line 7: 4242 Floating point exception./sim",
        "Terminated",
    ],
    "exit_code": [
        "cannot open file grid.nc (NetCDF: HDF error)",
        "inflate gave error code -4",
        "could not unlink /tmp/a.sock: No such file or directory",
        "cannot open file 'maps': Is a directory",
        "ValueError: missing input weights for layer 2",
        'ERROR: relation "runs" does not exist',
        "column 'mass' not found in a.csv",
        "IOError: failed to fetch the next row",
        "Cannot connect to the Docker daemon",
        "ModuleNotFoundError: No module named 'scipy'",
        "ImportError: libGL.so.1: cannot open shared object file: No such file or directory",
        "Error in library(vegan) : there is no package called 'vegan'",
        "Error in eval(expr) : object 'fit.1' not found",
        "KeyError: 'file not found'",
        "AttributeError: module 'gpu' has no attribute 'OutOfMemoryError'",
        "RuntimeError: could not find a minimum for input 3",
        "ERROR: cannot write to plots/a.png: No such file or directory",
        "ValueError: Input contains NaN",
        "java.lang.NullPointerException",
        "Using trusted certificates in /etc/grid-security/certificates",
        "proxy lifetime: 11:59:00",
        "rm: cannot remove 'scratch.tmp': No such file or directory",
        "touch: cannot touch 'out/x': No such file or directory",
    ],
}

EP = "Error from slot1@wn.test: "
INPUT = "Transfer input files failure at execution point slot1@wn.test using protocol https. "
OUTPUT = "Transfer output files failure at execution point slot1@wn.test while sending files. "
GONE = ": (errno 2) No such file or directory"
POLICY = "The job attribute PeriodicRemove expression '{}' evaluated to TRUE".format
GIVEN = [
    ("transfer", True, 12, "Transfer output files failure: writing to «/h/o/a»: No such file"),
    ("user", None, 1, "out of memory, I think (by user ann)"),
    ("user", None, 0, "via condor_rm (by user ann)"),
    ("missing_input", True, 13, f"SHADOW at 10.0.0.1 failed to send: reading from «/h/a b»{GONE}"),
    (
        "missing_output",
        True,
        13,
        f"STARTER at 10.0.0.2 failed to send file(s): error reading from /x/dir_7/«o/a.h5»{GONE}",
    ),
    ("missing_output", True, 12, f"{OUTPUT}reading from file /x/dir_7/scratch/«a.h5»{GONE}"),
    ("transfer", True, 12, f"Transfer output files failure. writing to file «/h/no/a»{GONE}"),
    ("missing_input", True, 13, f"{INPUT}returned error: 404 ( URL file = «https://h.test/a» )|"),
    ("transfer", False, 13, f"{INPUT}returned error: 503 ( URL file = «https://h.test/404» )|"),
    ("permission", True, 13, f"{INPUT}The requested URL returned error: 403"),
    ("transfer", False, 13, f"{INPUT}Could not resolve host: h.test"),
    ("transfer", True, 12, f"{OUTPUT}server returned 404 Not Found"),
    ("certificate", True, 13, f"{INPUT}SSL certificate problem: certificate has expired"),
    ("transfer", None, 13, f"{EP}FILETRANSFER:1:non-zero exit(256) from curl_plugin"),
    ("transfer", None, 13, f"{INPUT}no luck ( URL file = «https://h.test/disk/over/memory.gz» )|"),
    ("missing_input", True, 13, f"SHADOW failed to send: reading from «/ram/over/oom.txt»{GONE}"),
    (
        "missing_executable",
        True,
        6,
        f"{EP}Failed to execute '«/a/b»' with arguments --max memory limit: (errno=2: 'No such')",
    ),
    ("permission", True, 6, f"{EP}Failed to execute '«/a/b»': (errno=13: 'Permission denied')"),
    ("missing_input", True, 8, "Failed to open '«/h/in»' as standard input: No such file"),
    ("other", True, 7, "Failed to open '«/h/no/out»' as standard output: No such file"),
    ("out_of_memory", True, 26, "Job exceeded its memory request (2048 MB)"),
    ("out_of_memory", True, 34, ""),
    ("out_of_space", True, 34, f"{EP}Job has exceeded request_disk (2 GB)."),
    ("out_of_space", True, 26, "Disk usage 9000 greater than RequestDisk"),
    ("time_limit", True, 46, "The job exceeded allowed job duration of «01:00:00»"),
    ("time_limit", True, 26, "Job ran for more than 72 hours"),
    ("time_limit", True, 0, "Job removed by SYSTEM_PERIODIC_REMOVE: MaxRuntime exceeded"),
    ("other", None, 0, "Job removed because it was held for more than 7 days"),
    ("out_of_memory", True, 26, "Job put on hold due to memory usage 2500000."),
    ("time_limit", True, 26, "Job did not finish within 72 hours"),
    ("other", None, 26, "Job restarted too many times"),
    ("proxy_expired", True, 0, "Proxy about to expire"),
    ("submit", None, 0, "Attempts to submit failed: sbatch said no"),
    ("other", True, 35, f"{EP}manifest for lab/tool:9 not found"),
    ("time_limit", True, 0, POLICY("JobStatus == 2 && time() - EnteredCurrentStatus > 60")),
    ("time_limit", True, 0, POLICY("( CurrentTime - JobCurrentStartDate ) > ( 2 * 3600 )")),
    ("time_limit", True, 0, POLICY("(time() - QDate) > 86400")),
    (
        "missing_input",
        True,
        13,
        INPUT.replace("https", "file") + "Couldn't open file /a/b ( URL file = «file:///a/b» )",
    ),
    ("other", None, 0, POLICY("JobStatus == 5 && time() - EnteredCurrentStatus > 60")),
    ("other", None, 0, POLICY("JobStatus == 1 && time() - QDate > 60")),
    ("out_of_memory", True, 3, POLICY("MemoryUsage > RequestMemory")),
    ("other", None, 0, POLICY("MemoryUsage > 9 || RemoteWallClockTime > 60")),
    ("other", True, 5, POLICY("MemoryUsage > 9").replace("TRUE", "UNDEFINED")),
    ("out_of_memory", True, 21, "(At preemption time, WANT_HOLD evaluated to true: ImageSize > 9)"),
    ("submit", None, 0, "Attempts to submit failed: sbatch: the time limit is too high"),
    ("script", None, 19, f"{EP}HOOK_PREPARE_JOB (/opt/h) failed: it exited with status 3"),
    ("other", False, 14, "Cannot access initial working directory /h/a: Stale file handle"),
    ("other", False, 0, "LRMS error: the job was lost, exit code unknown"),
    ("time_limit", True, 0, "LRMS error: job killed: wall"),
    ("time_limit", True, 3, "Stopped at the 12 hour limit"),
    ("missing_input", True, 0, "stage-in failed: a.tgz: Not Found"),
    ("missing_output", True, 0, "stage-out failed: a.tgz: Not Found"),
    ("permission", True, 0, "stage-in failed: a.tgz: Forbidden"),
    ("time_limit", True, 3, "Job exceeded 6 hours"),
    ("other", True, 26, "The job used under 10% of its memory"),
    ("other", None, 26, "Error from slot1@highmem.test: held by the site"),
    ("missing_input", True, 13, f"{INPUT}object not found ( URL file = «osdf:///lab/a» )|"),
    ("permission", True, 0, 'Error connecting to schedd ce.test: Received "DENIED" from server'),
    ("permission", True, 0, "ARC_JOB_NEW failed: 403 no mapping"),
    ("transfer", None, 0, "Upload acknowledgment was garbled"),
    ("proxy_expired", None, 3, POLICY("x509UserProxyExpiration < time()")),
    ("exit_code", None, 3, POLICY("(ExitBySignal == true) || (ExitCode != 0)")),
]


def split(marked):
    subject = marked.partition("«")[2].partition("»")[0]
    return marked.replace("«", "").replace("»", ""), subject


@pytest.mark.parametrize(
    ("cause", "marked"), [(cause, line) for cause, lines in PRINTED.items() for line in lines]
)
def test_printed_line(cause, marked):
    line, subject = split(marked)
    found = OUTPUTS.find_cause(f"starting\n{line}\n")
    assert found.rule.cause == cause
    assert found.line.endswith(line)
    assert not subject or found.subject == subject


@pytest.mark.parametrize(("cause", "permanent", "code", "marked"), GIVEN)
def test_reason(cause, permanent, code, marked):
    reason, subject = split(marked)
    found = REASONS.find_cause(reason, code, 0)
    assert (found.rule.cause, found.rule.permanent) == (cause, permanent)
    assert not subject or found.subject == subject


BENIGN = "ls: cannot access 'site.conf': No such file or directory\n"
TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1\n    check(no_such_file)\n'


@pytest.mark.parametrize(
    ("text", "cause", "quoted"),
    [
        (f"{BENIGN}{TRACE}ValueError: bad shape", "exit_code", "bad shape"),
        (f"{BENIGN}invalid header in row 3", "exit_code", "invalid header"),
        (BENIGN + "working\n" * 12, "exit_code", "working"),
        (f"{BENIGN}ERROR: step 2 failed\nexiting", "missing_input", "site.conf"),
        ("WARNING: Disk quota exceeded for the cache\nfatal: bad object", "exit_code", "fatal"),
        ("sort: No space left on device\nerror: short write", "out_of_space", "sort"),
        ("ValueError: x\nWARNING: cleanup: No such file\n+ exit 1", "exit_code", "ValueError"),
        (
            f"{TRACE}FileNotFoundError: a.txt\n\nDuring handling of the above exception, another"
            f" exception occurred:\n\n{TRACE}RuntimeError: no luck",
            "missing_input",
            "a.txt",
        ),
        (
            f"sh: 1: bwa: not found\n{TRACE}subprocess.CalledProcessError: Command 'bwa' returned",
            "missing_executable",
            "bwa: not found",
        ),
        (
            "java.lang.RuntimeException: x\n\tat A.b(A.java:1)\n"
            "Caused by: java.io.IOException: Disk quota exceeded\n\tat C.d(C.java:2)\n\t... 3 more",
            "out_of_space",
            "Caused by",
        ),
        (
            "Error in file(f) : cannot open the connection\nIn addition: Warning message:\n"
            "In file(f) :\n  cannot open file 'a.csv': Permission denied\nExecution halted",
            "permission",
            "In file(f) :   cannot open",
        ),
        (
            "terminate called after throwing an instance of 'std::bad_alloc'\n"
            "  what():  std::bad_alloc\nAborted (core dumped)",
            "out_of_memory",
            "bad_alloc",
        ),
        (
            f"{TRACE}    raise child_exception_type(errno_num, err_msg, err_filename)\n"
            "FileNotFoundError: [Errno 2] No such file or directory: 'bwa'",
            "missing_executable",
            "bwa",
        ),
        ("cat: a: No such file\nERROR: could not prepare sample 4", "missing_input", "cat: a"),
        ("sh: 1: bwa: not found\nmapping failed at map.pl line 9.", "missing_executable", "bwa"),
        ("Error in f(g) :\n  At graph.c:9 : Out of memory\nCalls: f", "out_of_memory", "graph.c"),
        (f"{BENIGN}ERROR: the fit did not converge", "exit_code", "converge"),
        (f"{BENIGN}sim: sim.c:9: main: Assertion `n' failed.", "exit_code", "Assertion"),
        (
            'java.io.IOException: Cannot run program "dot": error=2, No such file or directory\n'
            "\tat A.b(A.java:1)\nCaused by: java.io.IOException: error=2, No such file\n",
            "missing_executable",
            "dot",
        ),
        (
            "Error: Could not find or load main class A\nCaused by: ClassNotFoundException: A",
            "missing_executable",
            "main class",
        ),
        (
            "Error: EACCES: permission denied, open 'a'\n    at b (c.js:1) {\n  code: 'EACCES',\n}",
            "permission",
            "open 'a'",
        ),
        (
            "Fortran runtime error: Cannot open file 'a': No such file or directory\n\n"
            "Error termination. Backtrace:\n#0  0x7f in ???",
            "missing_input",
            "Fortran",
        ),
        ("\x1b[31mcat: a.txt: No such file or directory\x1b[0m\r\n", "missing_input", "cat: a"),
    ],
)
def test_the_last_real_error_wins(text, cause, quoted):
    found = OUTPUTS.find_cause(text)
    assert found.rule.cause == cause
    assert quoted in found.line


@pytest.mark.parametrize(
    "harmless",
    [
        "bash: /home/ann/.bashrc: Permission denied",
        "mkdir -p failed for path /.cache/matplotlib: [Errno 30] Read-only file system",
        "INFO:    the helper /opt/fuse.so was not found",
        'level=warning msg="stat /run/user/7: no such file or directory"',
        "W0101 10:00:00.1 7 io.cc:3] cache.db: No such file or directory",
        "worker 3 terminated normally",
        "No checkpoint file found, starting afresh",
        "INFO: the mask file a.fits was not found",
        "Note: the cache file a.db does not exist yet",
        "Installing a handler for SIGSEGV",
        "10:00 - using a read timeout of 30 s",
        "Connection to h.test closed.",
        "failed downloads:   0",
        "connection refused, retrying in 5 s",
        "The wall time was not exceeded",
        "reading /data/segfault_study/a.txt",
        '  File "a.py", line 3, in check\n    report("out of memory")',
    ],
)
def test_a_harmless_line_is_no_cause(harmless):
    assert OUTPUTS.find_cause(f"starting\n{harmless}\n").rule.cause == "exit_code"


@pytest.mark.parametrize(
    "piece", ["a", " ", "/a.", "cannot open file ", "error: proxy ", "Error from ", "( URL file = "]
)
def test_a_megabyte_of_near_misses_hides_no_cause(piece):
    """A pattern that took quadratic time would never end."""
    text = piece * (2**20 // len(piece))
    assert OUTPUTS.find_cause(f"{text}\nMemoryError").rule.cause == "out_of_memory"
    assert REASONS.find_cause(f"No space left: {text}").rule.cause == "out_of_space"
    assert REASONS.find_cause(POLICY(text)).rule.cause == "other"


@pytest.mark.parametrize(
    ("reason", "cause", "permanent"),
    [
        ("HTCondor-CE held job due to no matching routes, route job limit, or", "other", None),
        ("HTCondor-CE held job due to invalid job universe.", "other", True),
        ("The job's wall clock time is less than the minimum specified (5) min", "other", None),
        ("CE job removed by SYSTEM_PERIODIC_REMOVE due to disabled job retries", "other", False),
        ("CE job removed due to job exceeded allowed walltime: 4320 minutes.", "time_limit", True),
        ("CE job removed due to being in the hold state for 24 hours.", "other", None),
    ],
)
def test_the_reasons_of_a_ce(reason, cause, permanent):
    test_reason(cause, permanent, 26, reason)


def test_a_site_rule_comes_first_and_may_begin_inside_a_word():
    site = [Rule("licence", False, "^lic|seats")]
    assert OutputRules(site).find_cause("noseats: Permission denied").rule.cause == "licence"
    assert ReasonRules(site).find_cause("licence: over the memory limit").rule.cause == "licence"
