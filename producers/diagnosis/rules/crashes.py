"""The reports that only a dying program leaves. Unlike the other rules, these respect case."""

from typing import Final

_SIGNAL = (
    r"(?:Segmentation fault|Bus error|Illegal instruction|Floating point exception|Aborted"
    r"|Abort trap|Killed|Trace/breakpoint trap|Bad system call|Erreur de segmentation"
    r"|(?:CPU time|File size) limit exceeded|Speicherzugriffsfehler)"
)

# A shell or a runtime says that the process has died. Each matches the last line worth reading.
DEATHS: Final = (
    rf"^\S+: (?:line |Zeile |ligne )?\d+ ?: +\d+ {_SIGNAL}",
    rf"^ *(?:\d+ )?{_SIGNAL}(?:: \d+)?(?: +\(core dumped\).*| *\r?$| {{2,}}\S)",
    r"^Command terminated by signal (?:[46-9]|11)\b",  # GNU time
    r"^ ?\*\*\* Break \*\*\* (?:segmentation|bus error|illegal|floating|abort)",  # ROOT
    r"^-+ End Fatal Exception",  # CMSSW and art
    r"^A fatal system signal has occurred: ",
    r"^terminate called (?:after throwing|without an active)",
    r"^\S+: \S+:\d+: .*Assertion `.*' failed\.",
    r"^\*\*\* (?:stack smashing|buffer overflow|glibc) detected|^==\d+== ?ERROR: AddressSanitizer",
    r"^Fatal Python error: ",
    r"^Program received signal SIG(?:SEGV|BUS|ILL|FPE|ABRT)|^forrtl: severe|^Fortran runtime error",
    r"^Exception in thread \"main\" |^# A fatal error has been detected by the Java",
    r"^Execution halted| \*\*\* caught (?:segfault|bus error|illegal operation) \*\*\*",  # R
    r"^thread 'main' .*panicked at|^panic: |^ERROR: LoadError: ",  # Rust, Go and Julia
    r"^Node\.js v\d+\.\d+\.\d+\r?$|^FATAL ERROR: .*JavaScript heap out of memory",
    r"^MPI_ABORT was invoked|^(?:mpirun|mpiexec|prterun) noticed that process .* on signal",
    r"^slurmstepd: error: .*oom[-_]kill",
)

# A program's last words, if nothing shows that the job got over them.
FATAL_ERRORS: Final = (
    r"^(?:\[rank\d+\]: )?Traceback \(most recent call last\):",
    r"^(?:Syntax|Indentation|Tab)Error: ",  # Python prints these without a traceback
    r"^\S*python[\d.]*: can't open file ",
    r"^\S+: error while loading shared libraries: ",
    r"^(?:FATAL(?: ERROR)?|Fatal [Ee]rror): ",
)
