"""Where a submit description puts a job's standard error."""

import os

import pytest

from condorwatch.producers.submit.description import job_variables
from condorwatch.producers.submit.job_files import error_paths, search_error
from condorwatch.producers.submit.path_pattern import PathPattern
from condorwatch.producers.submit.run_folder import RunFolder
from condorwatch.producers.submit.submit_file import SubmitFile

FILES = ("in/a/x.dat", "in/b/y.dat", "in/a.txt", "t/17990.7.1.err", "t/1.7.0.err", "t/2.7.0.err")


def first_error(folder, text, job):
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    submit = SubmitFile(text.split("\n"), RunFolder(str(folder), None), "", (None,), "fit.sub")
    macros = submit.macros(job_variables(job))
    paths = error_paths(submit, macros) or search_error(submit, macros)
    return os.path.relpath(paths[0], folder) if paths else None


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("error = $(JobListId)/$(jobid).err\nqueue 2", "7/7.1.err"),
        ("error = $Fn(SUBMIT_FILE).err\nqueue 2", "fit.err"),
        ("error = $Fdb(f)_$Fn(f).$Fxb(f)\nqueue f matching files in/*/*.dat", "b_y.dat"),
        ("error = $DIRNAME(f)$SUBSTR(f,-5,-4).err\nqueue f matching in/*/*.dat", "in/b/y.err"),
        ("error = $(d)/e\nqueue d matching dirs in/*", "in/b/e"),
        ("error = $(d)/e\nqueue d matching in/*/", "in/b/e"),
        ("error = $(d).e\nqueue d matching in/*", "in/a.txt.e"),
        ("error = $(d).e\nqueue d matching dirs [1:] (in/* t)", "t.e"),
        ('error = e\ntransfer_output_remaps = "x = y; e = logs/e"\nqueue 2', "logs/e"),
        ('error = e\ntransfer_output_remaps = "e = osdf:///e"\nqueue 2', "e"),
        ("error = e\noutput_directory = out/$(JobId)\nqueue 2", "out/7.1/e"),
        ("error = t/$(SUBMIT_TIME).$(JobId).err\nqueue 2", "t/17990.7.1.err"),
        ("error = t/$(SUBMIT_TIME).$(Cluster).0.err\nqueue 2", None),
        ("error = t/$(name).$(Cluster).1.err\nqueue name from gone.txt", None),
    ],
)
def test_standard_error_is_found(tmp_path, text, error):
    assert first_error(tmp_path, text, "7.1") == error


@pytest.mark.parametrize(
    "text",
    [
        "error = logs/{a}.$(Cluster).$(Process).err\nqueue 6",
        "error = $INT(Process,%03d).err\nqueue 6",
        "error = $SUBSTR(Process,0,1).err\nqueue 6",
        "error = $(step).$(row).err\nqueue 2 in a b c",
        "e0 = a\ne1 = a\ne2 = b\nerror = $(e$(Process)).err\nqueue 6",
        "error = $(f).err\ninitialdir = $(f)\nqueue f in a b .. /c d/../e $(Process)",
        'error = $(f)\ntransfer_output_remaps = "e = x"\nqueue f in a b c d e f',
        "if $(Process) == 4\nerror = a\nelse\nerror = b\nendif\nqueue 6",
        "error = a.$(Process)\nqueue 3\nerror = b.$(Process)\nqueue 3",
        "error = $(Process).err\nqueue Process in 0 1 7 8 9 10",
    ],
)
@pytest.mark.parametrize("with_item", [False, True])
def test_a_pattern_gives_each_job_what_its_macros_give(tmp_path, text, with_item):
    submit = SubmitFile(text.split("\n"), RunFolder(str(tmp_path), None), "", (None,))
    pattern = PathPattern(submit, error_paths)
    for process in (0, 0, 0, *range(6), 12):
        variables = job_variables(f"7.{process}")
        variables |= submit.item(variables)[1] if with_item else {}
        assert pattern.of(variables) == error_paths(submit, submit.macros(variables))
