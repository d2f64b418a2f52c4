import pytest

from condorwatch.producers.diagnosis.crash import find_crash
from condorwatch.producers.diagnosis.error_line import OutputRules
from condorwatch.producers.diagnosis.error_shape import shape_of

RULES = OutputRules([])


def traceback(where="<module>", error="KeyError: 'chrM'"):
    return (
        f'Traceback (most recent call last):\n  File "a.py", line 3, in {where}\n    f()\n{error}\n'
    )


NO_RESULT = "cp: cannot stat 'out.root': No such file or directory\n"


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        (traceback(), "KeyError"),
        (traceback() + "Job finished at 10:02\n\nreal\t0m1.0s\nuser\t0m0.9s\n", "KeyError"),
        (traceback("main") + NO_RESULT, "KeyError"),
        ("INFO: loading\n" + traceback() + "+ echo done\n", "KeyError"),
        (traceback().replace("Traceback", "\x1b[31mTraceback\x1b[0m"), "KeyError"),
        (" 40%|####  | 4/10 [00:01<00:02,  3.1it/s]" + traceback(), "KeyError"),
        ("".join(f"[rank0]: {line}\n" for line in traceback().splitlines()), "KeyError"),
        (traceback().replace("\n", "\r\n"), "KeyError"),
        ("  File \"a.py\", line 2\n    x =\n  ^\nSyntaxError: invalid syntax\n", "SyntaxError"),
        ("python3: can't open file 'a.py': [Errno 2] No such file or directory\n", "a.py"),
        ("run.sh: line 4:  812 Killed                  ./fit\n", "Killed"),
        ("Segmentation fault (core dumped)\n" + "copied a file\n" * 60, "Segmentation"),
        ("Bus error\ngfal-copy failed, retrying\n", "Bus error"),
        ("terminate called after throwing an instance of 'X'\n  what():  bad mass\n", "bad mass"),
        ("Error in f(x) : subscript out of bounds\nCalls: g\nExecution halted\n", "subscript"),
        ('Exception in thread "main" a.IllegalException: no\n\tat A.b(A.java:1)\n', "Illegal"),
        ("thread 'main' panicked at src/main.rs:2:5:\nno reads\n", "panicked"),
        ("forrtl: severe (24): end-of-file during read, unit 10\n", "end-of-file"),
        ("./fit: error while loading shared libraries: libgsl.so.0: cannot open\n", "libgsl"),
    ],
)  # fmt: skip
def test_a_crash_is_found_whatever_the_wrapper_prints_after_it(text, quoted):
    assert quoted in find_crash(RULES, text).line


@pytest.mark.parametrize(
    "text",
    [
        traceback("fetch"),
        traceback() + "INFO: wrote result.h5\n",
        traceback() + "Falling back to the local copy\n",
        traceback() + "step\n" * 5,
        "WARNING: could not fetch the table\n" + traceback(),
        "ERROR:root:sample 3 is bad\n" + traceback() + "sample 4\n",
        "Exception ignored in: <function f>\n" + traceback("__del__"),
        "Exception in thread Thread-1:\n" + traceback("_bootstrap_inner"),
        "Error processing line 1 of a.pth:\n" + traceback() + "\nRemainder of file ignored\n",
        traceback(error="BrokenPipeError: [Errno 32] Broken pipe"),
        "run.sh: line 4: 812 Segmentation fault ./fit\nfit failed, trying again\n",
        "run.sh: line 9: 77 Killed                  nvidia-smi -l 5\n",
        "run.sh: line 9: 77 Terminated              ./sampler\n",
        "Killed 3 outliers\nAborted transactions: 0\nSegmentation fault handler installed\n",
        "fatal: not a git repository\nrun.sh: line 2: module: command not found\n",
        " *** Break *** write on a pipe with no one to read it\n",
        NO_RESULT,
        'Traceback (most recent call last): File "a.py", line 1, in fetch ValueError: x',
    ],
)
def test_what_a_job_survived_is_no_crash(text):
    assert find_crash(RULES, text) is None


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        (traceback() + NO_RESULT, "KeyError"),
        (traceback() + "cp: missing file operand\nTry 'cp --help'\n" * 300, "KeyError"),
        ("ERROR: too few events\n" + NO_RESULT + "tar: Exiting with failure status\n", "too few"),
        ("cp: cannot stat 'in.dat': No such file or directory\n" + NO_RESULT, "in.dat"),
        ("ERROR: no cache\n" + "step\n" * 20 + NO_RESULT, "out.root"),
        ("An exception of category 'X' occurred\nException Message:\nNo such plugin\n", "plugin"),
    ],
)  # fmt: skip
def test_the_first_real_error_of_a_cascade_is_blamed(text, quoted):
    assert quoted in RULES.find_cause(text).line


@pytest.mark.parametrize(
    ("printed", "exception", "quoted"),
    [
        ("cat: a.fa: No such file or directory\n", "CalledProcessError", "cat: a.fa: No such"),
        ("", "CalledProcessError", "Error in rule call: returned non-zero exit status 2"),
        ("", "KeyError", "KeyError: "),
    ],
)
def test_the_report_of_snakemake_hides_no_error(printed, exception, quoted):
    text = (
        f"rule call:\n    reason: Missing output files: a.vcf\n{printed}RuleException:\n"
        f'{exception} in file "Snakefile", line 9:\n'
        "Command 'fit || echo out of memory' returned non-zero exit status 2.\n"
        "Error in rule call:\n    shell:\n        fit || echo out of memory\n"
        "WorkflowError:\nAt least one job did not complete successfully.\n"
    )
    assert RULES.find_cause(text).line.startswith(quoted)


def test_ten_thousand_messages_of_two_errors_have_two_shapes():
    lines = [
        form.format(n=n)
        for n in range(5000)
        for form in (
            "Mon Jan {n} 10:00:01 wn{n}.example.org: truncated file /data/s{n}.bam at 0x{n:x}",
            "KeyError: 'contig {n:c}' in sample_{n} (pid={n})".replace("{n:c}", "{n:x}"),
        )
    ]
    assert len(set(map(shape_of, lines))) == 2


def test_unlike_exceptions_have_unlike_shapes():
    names = ("KeyError", "java.lang.NullPointerException", "java.io.EOFException", "H5Error")
    assert len({shape_of(f"{name}: 'a'") for name in names}) == len(names)
