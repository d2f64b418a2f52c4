"""The kinds of command that the source can print, and those that each pool test runs.

A kind is a program and its options, such as "condor_q -io", without those that only select jobs.
"""

import ast
import re

from tests.end_to_end.test_source import MODULES

SELECTORS = {"-name", "-pool", "-constraint"}
PROGRAM = r"(?<![\w/.$-])(?:condor_[a-z_]+|pegasus-[a-z]+|condorwatch rerun)\b"
# Any other program counts where a text begins with it, an option and a value that is filled in.
OTHER_PROGRAM = r"(?:^|(?<=[&;] ))(?!condor|pegasus-|cd )[a-z][\w-]*(?= -\w+ ['{])"
COMMAND = re.compile(rf"({PROGRAM}|{OTHER_PROGRAM})((?: -(?:name|pool) \S+| -[a-z][\w-]*)*)")
OPTION = re.compile(r"-[a-z][\w-]*")


def kinds_in(text):
    return {
        " ".join([program, *(o for o in options.split() if o[0] == "-" and o not in SELECTORS)])
        for program, options in COMMAND.findall(text)
    }


def texts_in(node):
    """Its strings, with `{}` for what is filled in, and without docstrings."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(x.value if isinstance(x, ast.Constant) else "{}" for x in node.values)
        for part in node.values:
            if not isinstance(part, ast.Constant):
                yield from texts_in(part)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def printed_kinds():
    """Each kind in the source, with a file that has it."""
    found = {}
    for path, module in MODULES.items():
        for text in texts_in(module):
            found |= dict.fromkeys(kinds_in(text), str(path))
            if path.match("models/alerts/resubmit.py") and OPTION.fullmatch(text):
                found[f"condor_submit_dag {text}"] = str(path)
    return found


def covers(*kinds):
    """Says which kinds a test runs. A fixture in conftest.py fails the test if it does not."""

    def mark(test):
        test.kinds = set(kinds)
        return test

    return mark
