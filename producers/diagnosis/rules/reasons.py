"""Why HTCondor held, removed or refused a job. Words come first, because codes mislead."""

from condorwatch.producers.diagnosis.rules import common
from condorwatch.producers.diagnosis.rules.phrases import ABSENT, CANNOT, about
from condorwatch.producers.diagnosis.rules.policy import POLICIES
from condorwatch.producers.diagnosis.rules.table import Rule

_FILE = r"(?P<subject>.+?): \(errno"
_SANDBOX = r"(?:.*[/\\]dir_\d+[/\\](?:scratch[/\\])?)?"
_READING = r"reading from (?:file )?"
_OUTPUT = r"(?:transfer output files failure|starter(?: at \S+)? failed to send)"
_START = r"failed to execute '(?:[^']*/dir_\d+/(?:scratch/)?)?(?P<subject>[^']*)'.*"
_REFUSED = (
    r"attempts to submit failed|submission (?:command |to \S+ )?(?:failed|is not allowed)"
    r"|failed to submit|blah_job_submit|job manager attempted to run it"
    r"|repeated submit attempts|cannot be submitted|\w+_SUBMIT timed out|BLAH error|sbatch: error"
)

# fmt: off
REASON_RULES = (
    Rule("user", None, r"^via condor_(?:hold|rm)|^python-initiated action"),

    # Starting the program. The arguments that follow its name could say anything.
    Rule("missing_executable", True,
         _START
         + r"invalid interpreter",
         advice="The interpreter on the script's #! line does not exist, or the script has "
         "Windows line ends."),
    Rule("missing_executable", True,
         _START
         + r"\(errno=(?:8|193):",
         advice="The program is not built for this machine, or is a script without a #! line."),
    Rule("missing_executable", True, _START + r"(?:\(errno=(?:2|20|21):|no such file \w+ \w+$)"),
    Rule("permission", True,
         _START
         + r"(?:\(errno=(?:1|13):|permission denied$)",
         advice="Make the program executable (chmod +x), and its directories searchable."),
    Rule("permission", False, r"glexec|lcmaps|changing sandbox ownership",
         advice="The execute host could not switch to the job's account: release the job, and "
         "tell the site if it goes on."),
    Rule("out_of_memory", None, _START + r"\(errno=12:"),
    Rule("other", True,
         _START
         + r"\(errno=7:",
         advice="The job's arguments or environment are too long: pass them in a file."),
    Rule("other", False, _START + r"\(errno=(?:5|11|26|116):"),
    Rule("permission", True, r"spooled executable is not executable|install primary \w* ?group"),
    Rule("missing_executable", True, r"file '(?P<subject>[^']+)' is missing or not executable"),
    Rule("missing_executable", True,
         r"executable unknown|executable file (?P<subject>\S+) does not exist"
         r"|\bexecutable\b.*(?:not found|does not exist|no such file)|exec: .*no such file"
         r"|exec format error|script with CRLF"),

    # Limits.
    Rule("time_limit", True,
         r"exceeded allowed (?:execute|job) duration(?: of (?P<subject>[\d+:]+))?"),
    Rule("transfer", True,
         r"MAX_TRANSFER_(?:IN|OUT)PUT_MB|max(?:imum)? ?transfer ?(?:in|out)put"
         r"|max total \w+ bytes exceeded",
         advice="The files are larger than this pool transfers: make them smaller, or move them "
         "by URL."),
    Rule("out_of_space", False,
         r"(?:starter(?: at \S+)? failed to write"
         r"|transfer input files failure at (?:the )?execution point"
         r"|error running docker).*no space left|thin pool is out of space",
         advice="The execute host's disk filled up: check request_disk, and release the job to "
         "run elsewhere."),
    Rule("out_of_memory", False, r"worker node is out of memory",
         advice="The host, not the job, ran out of memory: release the job to run elsewhere."),
    Rule("out_of_space", None,
         r"(?:writing to|write to) (?:file )?(?P<subject>[^:]+): .*(?:no space left"
         r"|quota exceeded)"),

    Rule("out_of_space", True,
         r"(?:writing to|write to) (?:file )?(?P<subject>/afs/[^:]+): .*(?:errno 27\)|too large)",
         advice="AFS says this when a directory has too many entries (about 64,000, and fewer with "
         "long names): move files out of it, or spread the output over subdirectories."),

    # Files. Old versions use code 13 both ways, so what counts is which side could not read.
    Rule("missing_output", True, rf"{_OUTPUT}.*(?P<subject>_condor_std(?:out|err)): \(errno 2\)",
         advice="HTCondor makes that file itself, so the program never started or emptied its "
         "scratch directory. Check the executable and the container image."),
    Rule("proxy_expired", True, rf"{_READING}(?P<subject>\S*/x509up_\w+): \(errno 2\)"),
    Rule("missing_executable", True, rf"{_READING}\S*\.ickpt\.subproc0: \(errno 2\)"),
    Rule("missing_output", True, rf"{_OUTPUT}.*?{_READING}{_SANDBOX}{_FILE} 2\)"),
    Rule("missing_input", True,
         r"(?:input files failure|shadow"
         rf"(?: at \S+)? failed to send).*?{_READING}{_FILE} 20?\)"),
    Rule("missing_output", True, rf"{_READING}.*[/\\]execute[/\\].*dir_\d+[/\\]{_FILE} 2\)"),
    Rule("missing_input", True, rf"{_READING}{_FILE} 20?\)"),
    Rule("permission", True,
         rf"(?:{_READING}|(?:writing|write) to (?:file )?){_FILE} (?:1|13|30)\)"),
    Rule("transfer", True,
         r"(?:writing|write) to (?:file )?(?P<subject>.+?): "
         r"(?:\(errno (?:2|20|21|36)\)|no such file|(?:not|is) a directory)",
         advice="The output cannot be written there: create its directory, or fix "
         "transfer_output_remaps."),
    Rule("permission", True,
         r"(?:failed to open '|cannot access initial working directory )"
         r"(?P<subject>[^':]+).*permission denied"),
    Rule("missing_input", True,
         r"failed to open '(?P<subject>[^']+)' as standard input.*no such file"),
    Rule("other", True,
         r"failed to open '(?P<subject>[^']+)' as standard (?:output|error).*no such file",
         advice="Create the directory for the job's output and error files."),
    Rule("other", False,
         r"initial working directory.*(?:stale|timed out|input/output error|not connected)",
         advice="The file system of the job's directory failed: release the job once it is back."),
    Rule("missing_input", True,
         r"(?:initial working directory|no such directory:) (?P<subject>[^:]+)"),
    Rule("other", True, r"failed to initialize user log(?: to (?P<subject>\S+))?",
         advice="The job's log cannot be written: check its directory and your quota."),
    Rule("transfer", False, r"plugin (?:for type \S+ not found|\S+ is not operational)",
         advice="The execute host cannot fetch that kind of URL: require it in "
         "HasFileTransferPluginMethods."),
    Rule("transfer", False, common.FILE_SYSTEM_FAULT,
         advice="A file system failed: release the job once it is back."),

    *common.EXHAUSTION,
    *common.CREDENTIALS,
    Rule("proxy_expired", True,
         r"credentials? (?:are |is )?(?:not available|missing|invalid|not found)"
         rf"|{CANNOT} (?:get|find|read|refresh|delegate|acquire) (?:\w+ ){{0,4}}(?:credential"
         r"|proxy|token)|proxy.*about to expire|proxy expir|has no credentials|missing credential"
         r"|provide GAHP with (?:token|proxy)|(?:proxy|token|credential) (?:lifetime|delegation)"),

    # These go on to quote another program.
    Rule("submit", False, rf"(?:{_REFUSED}).*(?:connect|timed? ?out|temporar|try again|not alive)",
         advice="The remote batch system did not answer: release the job once it is back."),
    Rule("submit", None, _REFUSED,
         advice="The job was refused: the reason in the evidence says what to change."),
    Rule("script", None,
         r"\bhook_\w*prepare_job|(?:prepare|job)[ -]hook|^p(?:re|ost) ?(?:script|cmd)",
         advice="A script that runs before or after the job failed: the site's hook, or the job's "
         "PreCmd or PostCmd."),

    # Containers.
    Rule("missing_input", True, r"could not open image (?P<subject>[^\s:]+).*no such file"),
    Rule("other", True,
         r"manifest (?:for \S+ )?(?:unknown|not found)|pull access denied|invalid reference format",
         advice="The container image does not exist, or is private: check its name and tag."),
    Rule("other", True, r"image architecture \S+ not compatible"),
    Rule("other", False, r"toomanyrequests|pull rate limit",
         advice="The registry limits how often images are pulled: release the job later."),
    Rule("other", None, r"unable to find image|cannot pull|singularity test failed"),
    Rule("other", False,
         r"error response from daemon|docker daemon|cannot (?:inspect|start).*container"
         r"|failed to create (?:a user|shim)|OCI runtime.*EOF"),

    # Faults of a host or a service, and not of the job.
    Rule("other", False,
         r"failed to register the job|connect to shadow|create (?:LV for )?scratch|node fail"
         r"|job was lost|disconnected too long|(?:connecting to|locating) schedd \S+(?: SECMAN|$)"
         r"|\bARC_(?:JOB_(?:NEW|KILL|CLEAN|STATUS)|DELEGATION)\w* timed out"),

    # URLs.
    Rule("permission", True, common.DENIED + r"|received \WDENIED|failed: 40[13] "),
    Rule("missing_output", True,
         rf"{_OUTPUT}.*(?:local (?:file|object)|\bstat ).*(?:no such file|not exist)"),
    Rule("transfer", True, rf"{_OUTPUT}.*(?:{common.NOT_FOUND})"),
    Rule("missing_output", True, r"stage-out failed: .*: not found"),
    Rule("missing_input", True, common.NOT_FOUND + r"|stage-in failed: .*: not found"),
    Rule("missing_input", True, r"input files failure.*protocol file\b.*couldn't open file"),
    # Old versions give only curl's wait status: 22 is an HTTP error, 37 and 78 a missing file.
    Rule("missing_input", None, r"failed to receive.*exit ?\((?:5632|9472|19968)\) from \S*curl"),
    Rule("transfer", True, r"already ?exists|file exists",
         advice="The destination exists already: remove it, or give the output a new name."),
    Rule("transfer", True, r"errno 21\)|is a directory|symlinks to directories",
         advice="A directory, or a link to one, is named where HTCondor needs a file: fix the "
         "job's list of files."),
    *common.NETWORK,
    Rule("transfer", False,
         r"(?:stage_?(?:in|out)|files failure).*timed out|GoAhead|could not initiate file transfer"
         r"|attempts to transfer output failed|spooling is taking too long"),
    Rule("permission", True,
         r"permission denied|operation not permitted|access (?:is )?denied|read-only file ?system"
         r"|not (?:write?|read)able"),
    Rule("missing_output", True, rf"{_OUTPUT}.*no such file"),
    Rule("missing_input", True,
         r"(?:transfer input|failed to receive|input file|can't open|downloading).*(?:no such file"
         r"|not exist|(?:file|object) not found)|missing input"
         rf"|\b(?:input|stdin) files? (?:\S+ ){{0,2}}(?:missing|{ABSENT})"),
    Rule("missing_output", True,
         rf"output files? (?:\S+ ){{0,2}}(?:missing|{ABSENT})|missing output"),
    Rule("transfer", None,
         r"transfer (?:in|out)put files failure|failed to (?:send|receive|transfer) file"
         r"|FILETRANSFER\b|(?:down|up)load acknowledgment"
         r"|(?:file|data) transfer|stag(?:e|ing)[ -]?(?:in|out)\b"
         rf"|staging of|{CANNOT} (?:stage|upload|download|transfer)|files? (?:up|down)load"),

    Rule("submit", None, r"would exceed MAX_JOBS",
         advice="The queue has all the jobs that it allows: submit fewer at once (max_idle)."),
    Rule("other", True, r"did not exit as promised",
         advice="The job must answer its checkpoint signal by exiting with checkpoint_exit_code."),
    Rule("other", True, r"invalid job universe|cannot expand \$\$"),
    Rule("other", None, r"no matching routes",
         advice="No route of the CE took the job for 30 minutes: none matches it, or those that do "
                "are full or failing. Ask the CE's administrator which."),
    Rule("other", None, r"wall clock time is less than the minimum",
         advice="The job ended sooner than its minWallTime: see in its output why it stopped."),
    Rule("other", False, r"due to disabled job retries",
         advice="The batch system interrupted the job, and this CE starts no job twice."),
    Rule("other", True, r"missed deferred execution time"),
    Rule("permission", None,
         r"failed to authenticate|authentication (?:\w+ ){0,4}fail",
         advice="The remote service did not accept the job's credentials: check them there."),

    Rule("transfer", False, r"connecting to (?:\w+ ){1,3}failed|network problem"),
    Rule("proxy_expired", None, about(r"(?:proxy|tokens?|credentials?|kerberos)")),
    Rule("certificate", None, about("certificates?")),

    # After all that quotes a path, since these are loose.
    *POLICIES,
)

# For words that no rule knows: the cause and permanence by hold code, or by code and subcode.
HOLD_CODES: dict[int | tuple[int, int], tuple[str, bool | None]] = {
    1: ("user", None),
    4: ("proxy_expired", True),
    5: ("other", True),  # a policy expression is undefined
    6: ("missing_executable", None), (6, 2): ("missing_executable", True),
    (6, 13): ("permission", True),
    7: ("other", True), (7, 13): ("permission", True),
    8: ("missing_input", True), (8, 13): ("permission", True),
    9: ("transfer", None), 10: ("transfer", None), 11: ("transfer", False), 18: ("transfer", False),
    12: ("transfer", None), 13: ("transfer", None),
    14: ("missing_input", True), (14, 13): ("permission", True),
    17: ("other", True), 24: ("other", True), 25: ("other", True),  # no shadow; bad cron settings
    19: ("script", None), 43: ("script", None), 44: ("script", None), 48: ("script", None),
    20: ("other", True),  # it missed its deferral time
    (21, 102): ("out_of_memory", True), (21, 104): ("out_of_space", True),
    22: ("other", True),
    23: ("permission", True), 49: ("permission", True),
    32: ("transfer", True), 33: ("transfer", True),
    34: ("out_of_memory", True), (34, 104): ("out_of_space", True),
    36: ("transfer", None),  # a checkpoint could not be saved
    37: ("other", True), 40: ("other", False), 41: ("other", False),  # EC2
    46: ("time_limit", True), 47: ("time_limit", True),
}
# fmt: on
