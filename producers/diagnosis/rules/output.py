"""What programs print when they fail. The first row that matches a line wins."""

from condorwatch.producers.diagnosis.rules import common
from condorwatch.producers.diagnosis.rules.files import FILES
from condorwatch.producers.diagnosis.rules.phrases import CANNOT, EXCEPTION, URL, about, gap
from condorwatch.producers.diagnosis.rules.programs import PROGRAMS
from condorwatch.producers.diagnosis.rules.table import Rule, Weight

SURE, FINAL, VAGUE, ECHO, NOISE = Weight.SURE, Weight.FINAL, Weight.VAGUE, Weight.ECHO, Weight.NOISE

OWN_TIME_LIMIT = "The job's own script gave a command too little time: raise its time-out."
_REFUSED = "The server refused the job: check its credentials, and what they give access to."

# Whatever a tool that moves files complains of, a transfer failed.
_MOVER = (
    r"curl: \(\d+\)|gfal-\w+ error|^(?:\d+-)?globus_(?:xio|ftp_\w+):|^error: globus_"
    r"|rsync(?: error)?: |Run: \[(?:ERROR|FATAL)\]|server responded with an error"
    r"|TNetXNGFile|XrdCl|XRootD error|Transfer ?API ?Error|pelican client error"
    r"|^scp: |URLError|\w*HTTPError|DavPosix|Davix"
)
_COPIER = r"\b(?:xrdcp|gfal-copy|stashcp|ifdh|globus-url-copy|wget|curl|rsync|scp|lcg-cp|srmcp)\b"

# fmt: off
OUTPUT_RULES = (
    # Traces, frames and assignments can hold arguments and the environment.
    Rule("exit_code", None,
         r"^\++ |^(?:export |declare -x )?[A-Za-z_]\w*="
         r"|^\s+(?-i:at |File \"|raise |except |from \S+:\d+|\.\.\. \d+ )|^\s*#\d+ +0x"
         r"|^Traceback \(|^\W*$|^\s+warn(?:ings\.warn)?\(", NOISE),
    # What runtimes print around an error.
    Rule("exit_code", None,
         r"^\s+(?:code|errno|syscall|path|error): \S.*,$|^\s+\[Symbol\(|^caused by: \S+ error=\d"
         r"|^emitted 'error' event|^error termination|^-+ (?:begin|end) fatal exception"
         r"|^exception message:$|^[0-9A-F]+:error:\w+:(?:BIO|system)|^curl: try "
         r"|^(?-i:STACK|SOLUTION|[Hh]int|HINT|Tip): |^try \W.* --help", NOISE),
    # Complaints from a job's start-up, after which it carries on.
    Rule("exit_code", None,
         r"\W*/\.(?:bash_?(?:rc|profile)|profile|cshrc): "
         r"|\W*\.(?:config|cache)/(?:matplotlib|fontconfig)"
         r"|^fontconfig error|^INFO: {3,}|cannot find name for (?:user|group)|^(?:tput|stty): "
         r"|job control in this shell|cannot set terminal process group|unable to register cu\w+ "
         r"factory|going to /tmp instead", NOISE),
    Rule("exit_code", None,
         r"cannot be preloaded.*ignored|\bwill (?:retry|try again)|ignoring\b|(?-i:Retrying)"
         r"|(?:^|\W*[,.:;(\]-] ?|and )retrying"
         r"|\bnot (?:been )?(?:exceeded|expired)"
         r"|\W*, ignored|falling back|\b(?:0|no) (?:errors|failures)\b|dso_loader|ttyname failed"
         r"|no version information available|setlocale|^PegasusLite: exitcode|^tar: write error$",
         NOISE),
    # The output of `time`, and PegasusLite's routine, which includes trying several directories.
    Rule("exit_code", None,
         r"^(?:real|user|sys)\s+[\dm.,]+s?$|^[\d.]+user [\d.]+system |^\d+inputs\+\d+outputs"
         r"|^PegasusLite: runtime|^#+ ?\[Pegasus ?Lite\]|\d+: +Workdir:? |disabling chirping"
         r"|for potential use as work space|\d+: /\S+ cleaned up$"
         r"|unable to download a worker package for this platform", NOISE),
    # Snakemake describes each job before it runs it.
    Rule("exit_code", None,
         r"^ +(?:input|output|log|jobid|reason|wildcards|resources): |^\[\w+ \w+ [\d: ]+\]$",
         NOISE),
    # Settings and tallies, which name a fault that has not happened.
    Rule("exit_code", None,
         rf"(?:^|\W*[:\]-] )(?:setting|using|install(?:ed|ing)|register(?:ed|ing)){gap(3)}"
         r"(?:time-?out (?:of|to|=)|handlers? for)|^(?:shared )?connection (?:to \S+ )?closed\.$"
         r"|(?:errors|failures|failed(?: \w+s)?) ?[:=] *0$", NOISE),
    # These quote a name, which could say anything.
    Rule("exit_code", True,
         EXCEPTION
         + r"(?:Key|Attribute|Name)Error:|object '[^']+' not found|could not find function", FINAL),
    Rule("transfer", None, r"server responded with an error.*allocate memory"),
    *common.CREDENTIALS,
    *common.EXHAUSTION,
    Rule("time_limit", True,
         r"due to time limit|cpu time limit exceeded|cputime limit exceeded"
         r"|job killed: (?:walltime|cput)|TERM_(?:RUN|CPU)LIMIT"
         r"|wall ?(?:clock )?time.{0,30}exceeded"
         r"|exceeded.{0,30}(?:wall ?(?:clock|time)|time limit)|\bSIGXCPU\b"
         r"|(?:due to|because of|hit) (?:the |its )?(?:wall ?clock|wall ?time|run ?time) limit"
         r"|(?:error|status|state): (?-i:TIMEOUT)$|^state *: timeout\b"
         r"|max\w* execution time .*exceeded|job ran (?:for )?longer than"
         rf"|(?:job|run ?time) (?:has )?(?:exceeded|reached){gap(3)}(?:run ?time|time limit)"
         r"|(?:time limit|wall ?time(?: limit)?|max\w* run ?time) (?:was |has been )?"
         rf"(?:exceeded|reached)|reached{gap(3)}(?:wall ?time|(?:batch|system|job) time limit)",
         SURE),
    Rule("time_limit", None, r"^timeout: sending signal|subprocess\.TimeoutExpired", SURE,
         OWN_TIME_LIMIT),
    Rule("time_limit", None,
         r"(?:^|\d+ )alarm clock|\bSIGALRM\b|reached (?:elapsed|cpu) time limit", SURE,
         OWN_TIME_LIMIT),

    # The host's faults. They often come inside words that would blame the job.
    Rule("transfer", False,
         rf"(?:{_MOVER}).*(?:{common.FILE_SYSTEM_FAULT}\W*$|too many open files\W*$)"),
    Rule("exit_code", False, rf"{common.FILE_SYSTEM_FAULT}(?:$|[^)]|\)\W*$)", SURE,
         "A file system failed on the execute host: retry, and tell its administrator if it goes "
         "on."),
    Rule("missing_input", True, r"mount source (?P<subject>\S+) doesn't exist", SURE),
    Rule("exit_code", None,
         r"container creation failed|failed to create (?:\w+ )?namespace", SURE,
         "The container could not be set up: check its bind paths, and tell the host's "
         "administrator if it works elsewhere."),
    Rule("exit_code", None,
         r"no cuda(?:-capable)? (?:device|gpus?)|cuda driver version is insufficient"
         r"|no kernel image is available|found no nvidia driver|nvidia driver .* too old"
         r"|devices? (?:is/are|is|are) busy or unavailable", SURE,
         "The host's GPU does not suit the job: check request_gpus and gpus_minimum_capability."),
    Rule("exit_code", True, r"(?:connect to|open) (?:the )?(?:x server|display)|no display name",
         advice="A job has no display: choose a back end that writes files."),
    # These borrow the words of a crash or of a failed transfer.
    Rule("exit_code", None, r"cuda (?:runtime )?error", FINAL),
    Rule("exit_code", None, r"connect to (?:socket /|the docker daemon)", VAGUE),
    Rule("exit_code", None, r"\b(?:gloo|nccl|tcpstore)\b.*(?:connection|socket|timeout)", ECHO),

    *PROGRAMS,

    # Crashes.
    Rule("signal", None,
         r"\d+:? killed\b|line \d+: +\d+ (?:terminated|hangup)|^(?:killed|terminated)(?:: \d+)?$"
         r"|task \d+: terminated|\bSIG(?:KILL|TERM)\b|(?:signal|with) 9\b|died with <Signals"
         r"|(?:killed|terminated) \(signal \d|kill(?:ed)? signal"
         r"|caught (?:TERM|INT|HUP) signal|^terminated {2,}\S"
         r"|(?:JOB|STEP) \S+ ON \S+ CANCELLED AT", VAGUE,
         "Something killed the program: look for a limit on memory or time, or a batch system "
         "that took the slot back."),
    Rule("signal", None,
         r"\baborted\b.*core dumped|\d+:? aborted\b|^aborted$|\bSIGABRT\b|signal:? (?:6\b|abort)"
         r"|fatal python error: aborted|abort trap|aborted \(signal 6", ECHO),
    Rule("signal", None,
         r"segmentation (?:fault|violation)|\bsegfault(?:ed)?(?:$|[ :!])|access violation"
         r"|illegal (?:hardware )?instruction|\bbus error|speicherzugriffsfehler"
         r"|floating[ -]point exception(?:$|[^s ]| +[^s])|\bSIG(?:SEGV|BUS|ILL|FPE)\b"
         r"|Break \*\*\*|core dumped|stack smashing|buffer overflow detected"
         r"|double free|(?:free|alloc|munmap_chunk)\(\): (?:invalid|corrupt|memory corr|unaligned)"
         r"|corrupted (?:size vs|double-linked)|erreur de segmentation"
         r"|trace/(?:breakpoint|bpt) trap|\d+ bad system call"
         r"|(?:(?:killed|terminated|died|exited) (?:by|with|on|from)|caught|received) "
         r"(?:a )?(?:fatal )?signal|fatal (?:system )?signal", SURE),
    # A child's status, as Python (-n) and shells (128 + n) give a crash or a kill.
    Rule("signal", None,
         r"(?:exit|return|termination) ?(?:code|status)[ =:(]+(?:-(?:[46-9]|11)|13[24-79])\b",
         ECHO),

    # Transfer tools wrap one error in another, so the innermost comes first.
    Rule("permission", True, r"FATAL\] auth failed", advice=_REFUSED),
    Rule("permission", True, r"error 3010\b", advice=_REFUSED),
    *common.NETWORK,
    Rule("permission", True,
         common.DENIED
         + r"|auth(?:entication)? (?:fail|required)|login (?:incorrect|failed|denied)"
         r"|could not read (?:username|password)|host key verification failed|GatedRepo"
         r"|invalid (?:username or password|credentials|api key)|no local mapping"
         r"|not (?:found )?in (?:the )?grid-?map",
         advice=_REFUSED),
    Rule("missing_input", True, common.NOT_FOUND + r"|repository (?:\S+ )?not found"),
    Rule("permission", True,
         r"permission denied|operation not permitted|access (?:is |was )?denied|dubious ownership"
         r"|not (?:allowed|permitted) to (?:access|read|write)"
         r"|\bE(?:ACCES|PERM|ROFS)\b|errno 13\]|Permission(?:Denied)?Error"
         r"|read-?only (?:file ?system|database)"
         r"|(?:\w*Not|not )(?:write?able|readable|executable)"
         r"|(?:insufficient|\bno|(?:not|do(?:es)?n't) have(?: the)?|lacks?) (?:\w+ )?"
         r"(?:permissions?|privileges"
         r"|(?:write|read) access)|^sudo: |not in the sudoers|must be (?:run as )?root\b"
         r"|keine berechtigung|permission non accord|permiso denegado|permesso negato"),
    Rule("exit_code", None, r"too many open files(?:$|[^)]|\)\W*$)", SURE,
         "The job ran out of file descriptors; under HTCondor it has the daemon's limit, not "
         "your shell's."),
    Rule("time_limit", None,
         rf"\b(?:command|job|process|task|function|execution|script|step){gap(2)}timed out",
         advice=OWN_TIME_LIMIT),
    *FILES,
    Rule("transfer", True,
         rf"(?:{_MOVER}).*(?:file|already) exists|remote (?:file|object) already exists", SURE,
         "The destination exists already: remove it, or let the copy overwrite it."),
    Rule("transfer", None,
         rf"{_MOVER}|transfers? (?:has |have )?failed|transfer specification"
         rf"|{_COPIER}\S*{gap(4)}(?:fail|(?:exited with|returned)(?: \w+){{0,2}} [1-9])"
         rf"|command \W+(?:\S*/)?{_COPIER}.* non-zero"
         r"|(?:download|upload)\w* (?:fail|error)"
         rf"|(?:{CANNOT}|fail\w*|error(?: in| while| during)?) (?:download|upload|transfer"
         r"|stage[ -]?(?:in|out))|fail\w* getting|stage[ -]?(?:in|out) ?(?:fail|error)"
         r"|not be (?:downloaded|uploaded|transferred)|http error occurred|error doing rfio"
         rf"|cop(?:y|ying) .*{URL}\S+ failed|{CANNOT} copy{gap(3)}(?:to|from) (?:eos|dcache|s3)\b"
         rf"|(?:{CANNOT}|fail\w*|error) (?:open|read|writ|cop|get|access|retriev|pull|fetch)\w*"
         rf"{gap(3)}{URL}", ECHO),

    # Errors of no known kind.
    Rule("exit_code", None, r"\bassert(?:ion)?\b.*failed|\bcheck failed", VAGUE),
    Rule("exit_code", None,
         r"CalledProcessError|ChildFailedError|non-?zero (?:exit|return|status)"
         r"|exit(?:ed|ing)?(?: with)?(?: (?:error|exit|return))?[ _]?(?:code|status)|exited with"
         r"|execution halted|^make.*\*\*\*|not recoverable|error exit delayed|^terminate called"
         r"|^error in (?:rule|group) \S+:$|^calls: |^node\.js v|compilation (?:failed|aborted)"
         r"|\b(?:exiting|aborting|giving up|see (?:the )?(?:\w+ )?above)\b"
         r"|\bfailed\W*(?:at \S+ line \d+\W*)?$|\bcommand failed|an error (?:has )?occurred\W*$"
         r"|^\W*(?:error|failed|failure)\W*$", ECHO),
    Rule("exit_code", True,
         EXCEPTION
         + r"(?:Syntax|Indentation|Type|Index|Value|Reference|ZeroDivision|NotImplemented"
         r"|UnboundLocal)Error\b|(?:invalid|unrecognized|unknown|illegal) (?:option|argument)"
         r"|arguments are required|syntax error", FINAL),
    # An error in words that no row knows may still say what it is about.
    Rule("proxy_expired", None,
         about(r"(?:x509up\w*|voms\S*|myproxy\S*|(?:grid|user|x\.?509) proxy)"), ECHO),
    Rule("certificate", None, about(r"(?:certificates?|CRLs?|remote side's credentials)"), ECHO),
    Rule("permission", None, about(r"(?:permissions?|authenticat(?:e|ion|ing)|unauthori[sz]ed)"),
         ECHO),
    Rule("out_of_space", None, about(r"(?:disk (?:space|quota)|free space)"), ECHO),
    Rule("out_of_memory", None, about(r"(?:more (?:memory|ram)|allocat\w+ (?:of )?memory)"), ECHO),
    Rule("transfer", None,
         about(r"(?:(?:down|up)load(?:s|ed|ing)?|gridftp|xrootd|the director|from rucio"
               r"|transfer (?:task|request|service)"
               r"|(?:x?root|gsiftp|srm|davs?|osdf|pelican|stash|s3|gs|s?ftp)://\S+)"), ECHO),
    Rule("transfer", None, r"http(?: error| status)?[ :]+4\d\d\b", ECHO),
    Rule("exit_code", None,
         EXCEPTION
         + r"(?-i:\w(?:Error|Exception))(?::|$)|^\s*what\(\):|^error in .* :|^thread .* panicked"
         r"|^panic: ", FINAL),
    Rule("exit_code", None,
         rf"{CANNOT} (?:converge|parse|convert|decode)|error (?:pars|convert|decod)ing", VAGUE),
    # These say what could not be done, as a script does once a command has said why.
    Rule("exit_code", None,
         rf"{CANNOT} \w|\berror (?:while |in )?\w+ing\b|went wrong"
         r"|\bno (?:output|result)s? \w+ed\b", ECHO),
    Rule("exit_code", None,
         r"\b(?:error|fatal|critical|fail(?:ed|ure)?|invalid|cannot|unable|exception|assert\w*"
         r"|abort\w*|illegal|corrupt\w*|malformed|unexpected|did not)\b|^\[E::\w", VAGUE),
    # Words that are as common in a harmless line, so any other error comes before them.
    Rule("exit_code", None,
         r"\b(?:truncated|mismatch|unsupported|unrecogni[sz]ed|inconsistent|diverged|died|refused"
         r"|not (?:found|supported|valid|defined|set)|must (?:be|have)|out of (?:range|bounds)"
         r"|too (?:many|few|large|small|long|short))\b|^usage: ", ECHO),
)
# fmt: on
