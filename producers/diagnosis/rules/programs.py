"""What is printed when a program, or something that it is built on, could not be started."""

from condorwatch.producers.diagnosis.rules.phrases import ABSENT, CANNOT, EXCEPTION, SHELL, gap
from condorwatch.producers.diagnosis.rules.table import Rule, Weight

SURE, FINAL = Weight.SURE, Weight.FINAL

_ABSENT = r"(?:no such file|not found|does ?n.t exist|does not exist|ENOENT)"

# fmt: off
PROGRAMS = (
    Rule("missing_executable", True,
         r"(?P<subject>[^\s:]+)(?:\^M|\r): bad interpreter|env: .?\w+(?:\\r|\r).?: no such file"
         r"|\W*\$'\\r': command not found", SURE,
         "The script has Windows line ends: convert it with dos2unix."),
    Rule("permission", True, r"(?P<subject>[^\s:]+): bad interpreter: permission denied", SURE),
    Rule("missing_executable", True, r"(?P<subject>[^\s:]+): bad (?:ELF )?interpreter", SURE),
    Rule("missing_executable", True,
         r"(?P<subject>[^\s:]+): (?:cannot execute binary file|cannot execute: required file"
         r"|exec format error)|exec format error(?:$|[^)])|image's architecture"
         r"|FATAL: kernel too old|cpu isa level is lower|not a valid win32 application", SURE,
         "The program is not built for this machine, or is a script without a #! line."),
    Rule("missing_executable", True,
         r"error while loading shared libraries: (?P<subject>[^\s:]+)|dyld.*library not loaded"
         r"|symbol lookup error: |fail\w* while loading shared lib|shared library is \w* ?missing",
         SURE,
         "A library that the program needs is missing or different on the execute host: ship it, "
         "or run in a container."),
    Rule("exit_code", True,
         EXCEPTION
         + r"(?:ModuleNotFound|Import|UnsatisfiedLink|NoClassDefFound)Error\b|no module named"
         r"|there is no package called|can't locate \S+ in @INC|cannot find module"
         r"|cannot open shared object file|cannot load such file"
         r"|UnsupportedClassVersion|package \S+ not found in current path|compiled against api"
         r"|package or namespace load failed|DistributionNotFound|dlopen\(|PackageNotFoundError"
         r"|^\S+ fatal error: \S+\.h(?:pp|h)?: no such|^fatal error: \S+\.h(?:pp|h)?: no such"
         r"|\b(?:module|package) \S+ (?:is not installed|(?:was |is )?not found)", FINAL,
         "A module or library is missing from the job's environment, or is the wrong version: "
         "install it there, or run in a container."),
    Rule("exit_code", True,
         r"could not find conda environment|not a conda environment|run 'conda init'"
         r"|configured to use 'conda activate'|module\(s\) are unknown|locate a modulefile",
         advice="The job does not have your login shell's set-up: load conda or the modules in "
         "its script, from a place that the execute host can see."),
    Rule("missing_executable", True,
         r"version [`'](?P<subject>[a-z]\w*_[\d.]+\w*)' not found", SURE,
         "The program was built on a newer system than the execute host: rebuild it, or run in a "
         "container."),
    Rule("missing_executable", True, r"command not found: (?P<subject>\S+)"),
    Rule("missing_executable", True,
         r"(?P<subject>[^\s:]+) ?: (?:command not found|commande introuvable|orden no encontrada"
         r"|(?:kommando|befehl) nicht gefunden|comando non trovato|未找到命令)|command not found"),
    Rule("missing_executable", True, r"which: no (?P<subject>\S+) in \("),
    Rule("missing_executable", True,
         rf"{SHELL}(?:exec: |eval: )?(?P<subject>[^\s:]+): not found"),
    Rule("missing_executable", True,
         r"(?P<subject>[^\s:'\"]+)\\?['\"]?:? (?:is not recognized as (?:an internal|the name)"
         r"|executable file not found)"),
    Rule("missing_executable", True,
         r"(?:cannot run(?: program)?|failed to (?:run command|execute(?: process)?)"
         rf"|{CANNOT} exec(?:ute)?"
         r"|\bexec(?:v[ep]?|l)?(?:\(\))?(?: failed| error)?:?|\bspawn(?:Sync)?"
         r"|(?:^|/)(?:env|xargs|nice|nohup|make(?:\[\d+\])?):(?: failed to run command)?) \W?"
         rf"(?P<subject>[^\s:'\"]+)(?:\W*|\W* (?:\S+ +){{0,5}}\W?){_ABSENT}"
         rf"|exec[vl][ep]*(?:\(\).*|(?: failed)?: ){_ABSENT}"
         r"|exec user process caused.*no such file|^FATAL: +stat \S+: no such file"),
    Rule("missing_executable", True,
         rf"(?:command|program|binary|executable|interpreter) \W?(?P<subject>[^\s'\"]+)\W? "
         rf"(?:was |is |could |does )?{ABSENT}"),
    Rule("missing_executable", True,
         r"(?:could not find or load main class|unable to access jarfile) (?P<subject>\S+)"
         rf"|\bexecutable{gap(5)}{ABSENT}|\b(?:binary|program) (?:was |is )?{ABSENT}"
         rf"|(?:\bnot?|{CANNOT}){gap(6)}(?:in|on) (?:the |your )?(?:system )?\$?(?-i:PATH)\b"
         r"|(?:sure|check|install|add)\w* .*\b(?:in|on|to) (?:the|your) \$?(?-i:PATH)\b"
         rf"|{CANNOT} (?:find|locate|access){gap(3)}(?:executable|interpreter|command\b"
         r"|(?:binary|program)(?:$|\W+[/'\"]|[.:]))|\bno \S+ (?:executable|binary) (?:was )?found"
         rf"|{CANNOT} (?:find|locate){gap(3)}(?:python[\d.]*|java|perl|R|conda) installation"
         r"|ExecutableNotFound|unable to launch the specified application"
         r"|^\s*error in running command$|(?:error\W+\S+ (?:is )?|^\w+: )not installed"
         r"|IOException: error=2, |not (?:be )?found (?:in|on) (?:the |your )?path(?:$|[.,!])"),
    # Python 3.6 and 3.7 give the name twice when they cannot start a program.
    Rule("missing_executable", True, r"no such file or directory: '(?P<subject>[^']+)': '[^']+'$"),
    # A shell words a missing program and a missing file alike, so the name has to tell.
    Rule("missing_input", True,
         rf"{SHELL}(?:cd: |source: |\.: )(?:can't cd to "
         rf"|cannot open )?(?P<subject>[^:]+?)(?:: {_ABSENT}|: file not found|$)"),
    Rule("missing_input", True,
         rf"{SHELL}(?P<subject>[^:]*(?:setup|activate|env|profile|conda"
         r"|rc)[^:/]*\.c?sh|[^:]*/activate): no such file"),
    Rule("missing_input", True, rf"{SHELL}(?P<subject>/(?:dev|proc|sys)/[^:]+): no such file"),
    Rule("missing_executable", True,
         rf"{SHELL}(?:cannot open )?"
         r"(?P<subject>[^:]*\.(?:sh|py|pl|exe|x|bin)|[^:]*bin/[^:/]+|\./a\.out"
         r"|(?:\./|[^:]*/)[^:/.]+): no such file"),
    Rule("missing_executable", True, r"^(?P<subject>/[^\s:]*bin/[^\s:/]+): no such file"),
    Rule("missing_executable", True, r"no such file or directory: (?P<subject>\./[^\s.]+)$"),
    Rule("missing_executable", True,
         rf"{SHELL}(?P<subject>python[\d.]*|perl|java|Rscript|root|cmsRun): no such file"),
)
# fmt: on
