import os
import re
import shutil

import pytest
from msgspec.structs import replace

from condorwatch.producers.submit import dag_file
from condorwatch.producers.submit.catalog import Catalog, dag_workflow_id
from condorwatch.producers.submit.job_types import stem
from condorwatch.producers.submit.shared_facts import dag_in_arguments
from condorwatch.schema.transitions import JobFacts

DAG = """\
# every kind of node
JOB a s.sub
NODE b s.sub DIR "sub dír"
JOB skipped s.sub DONE
JOB nothing s.sub NOOP
JOB inline {
  executable = fold
  error = $(JOB).$(tag).err
}
SUBMIT-DESCRIPTION named @=end
  executable = plot
@end
JOB c named
FINAL last s.sub
SERVICE monitor s.sub
SUBDAG EXTERNAL inner in.dag DIR deep
SPLICE part part.dag DIR deep
INCLUDE more.dag
VARS ALL_NODES tag="all"
VARS a tag="x y" other = "say \\"hi\\""
RETRY ALL_NODES 1
RETRY a 3 UNLESS-EXIT 2
CATEGORY b heavy
SCRIPT DEFER 4 60 POST a check.sh $RETURN
PARENT a CHILD b c
"""
FILES = {
    "s.sub": "executable = /opt/align\nerror = logs/$(JOB).$(Cluster).$(tag).err\nqueue\n",
    "sub dír/s.sub": "executable = sort\nerror = 図.err\nqueue\n",
    "deep/part.dag": "JOB a p.sub\n",
    "deep/p.sub": "executable = merge\nerror = $(JOB).err\nqueue\n",
    "more.dag": "JOB extra s.sub\n",
}


def error_of(description, folder, job="7.0"):
    return [os.path.relpath(path, folder) for path in description.files(job).error]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("JOB ", " job\t ").replace("RETRY", "Retry").rstrip(),
        lambda text: text.replace("executable = ", "EXECUTABLE=").replace("(JOB)", "(job)"),
        lambda text: text.replace(" s.sub", " \\\n# why\n   s.sub").replace("= /", "= \\ \n /"),
    ],
)
def test_a_dag_however_it_is_saved(dag, tmp_path, saved):
    parsed = dag(saved(DAG), {name: saved(text) for name, text in FILES.items()})
    types = {node: parsed.describe(node).facts.type for node in ("a", "b", "c", "inline", "part+a")}
    assert types == {"a": "align", "b": "heavy", "c": "plot", "inline": "fold", "part+a": "merge"}
    assert (parsed.nodes, parsed.problems) == (9, [])
    assert parsed.describe("a").facts == JobFacts("align", post=True, retries=3, unless_exit=2)
    assert [parsed.describe(node).facts.retries for node in ("extra", "part+a")] == [1, 0]
    assert parsed.describe("monitor").facts.service
    assert parsed.subdags == {"inner": tmp_path / "deep/in.dag"}
    assert parsed.describe("inner").facts.subdag == dag_workflow_id(tmp_path / "deep/in.dag")
    assert [error_of(parsed.describe(n), tmp_path) for n in ("a", "b", "inline", "part+a")] == [
        ["logs/a.7.x y.err"],
        ["sub dír/図.err"],
        ["inline.all.err"],
        ["deep/part+a.err"],
    ]


@pytest.mark.parametrize(
    "body",
    [
        "error = e.$(ClusterId).$(ProcId).$(Step)\nqueue 3",
        "n = a\nn = $(n)b\nerror = $(N)$(none)$(none:c)\nqueue",
        "error = $(item).$(Step).$(Row)\nqueue 2 in (a, b c)",
        "error = $(x)-$(y)\nqueue x, y from (\n a b\n # no\n c, d\n)",
        "error = x$Fn(f)$Fx(f)\nqueue f from list.txt",
        "error = $(x)\nqueue x in [1:] (a b c)",
        "error = $BASENAME(f).err\nqueue f matching files *.dat",
        "n = $(Process) + 1\nerror = $INT(n,%03d)\nqueue 2",
        "a = 1\nif defined a\n error = yes\nelse\n error = no\nendif\nqueue",
        "if false\n error = a\nelif ! defined b\n error = b\nelse\n error = c\nendif\nqueue",
        "include : common.inc\nqueue",
        "k = b\nab = deep\nerror = $(a$(k))\nqueue",
    ],
)
def test_paths_agree_with_htcondor(pool, body):
    text = f"executable = /bin/true\nlog = j.log\n{body}\n"
    extras = {
        "list.txt": "d/a.fq\n\nb.fq\n",
        "common.inc": "error = in\n",
        "b.dat": "",
        "a.dat": "",
    }
    folder = pool.folder({"j.sub": text, **extras})
    ads = pool.run("condor_submit", "-dry-run", "-", "j.sub", cwd=folder)
    expected = re.findall(r'^Err="(.*)"', ads, re.MULTILINE)
    catalog, jobs = Catalog(), [f"1.{proc}" for proc in range(ads.count("\nProcId="))]
    ours = [error_of(catalog.cluster(folder / "j.log", None, job), folder, job) for job in jobs]
    shutil.rmtree(folder)
    assert ours == [[path] for path in expected] != []


def test_a_submit_file_past_the_limit_is_reported(dag):
    parsed = dag("JOB fit_1 s.sub", {"s.sub": "executable = p\n" + "#" * (5 << 20)})
    assert parsed.describe("fit_1").facts.type == "fit"
    assert "larger than the limit" in parsed.problems[0]


def test_each_queue_statement_has_its_own_values(write):
    text = "executable = p\nlog = j.log\narguments = a\nerror = a\nqueue 2\nerror = b\nqueue\n"
    folder, catalog = write({"j.sub": text}), Catalog()
    jobs = {job: catalog.cluster(folder / "j.log", None, job) for job in ("7.1", "7.2")}
    assert [error_of(each, folder, job) for job, each in jobs.items()] == [["a"], ["b"]]


def test_commands_are_never_run(write):
    text = "include command : touch ran\ninclude : touch ran |\nlog = j.log\nerror = $(x).err\n"
    folder = write({"j.sub": text + "queue x from touch ran |\n"})
    assert Catalog().cluster(folder / "j.log", None, "1.0").files("1.0").error == ()
    assert not (folder / "ran").exists()


def test_the_submit_file_of_a_log_is_found_above_it(write):
    subs = {f"{n}.sub": f"executable = {n}\nlog = logs/{n}.$(Cluster).log\nqueue\n" for n in "ab"}
    assert Catalog().cluster(write(subs) / "logs/b.7.log", None, "7.0").facts.type == "b"


def test_paths_of_a_copied_run(dag, tmp_path):
    sub = "initialdir = /gone/ann/run\nerror = logs/a.err\nlog = /gone/ann/run/a.log\nqueue"
    node = dag("JOB a a.sub", {"a.sub": sub, "logs/a.err": ""}).describe("a")
    assert (error_of(node, tmp_path), node.log) == (["logs/a.err"], f"{tmp_path}/a.log")


def test_a_pegasus_copy_is_preferred_to_its_original(write):
    folder = write({"original/00/a.err": ""})
    write(
        {
            "copy/w.dag": "JOB a a.sub",
            "copy/a.sub": f"error = {folder}/original//00/a.err",
            "copy/braindump.yml": f'submit_dir: "{folder}/original"\n',
        }
    )
    node = Catalog().dag(folder / "copy/w.dag", None).describe("a")
    assert error_of(node, folder) == ["copy/00/a.err"]


def test_a_dag_submitted_from_the_folder_above(write):
    folder = write({"dags/w.dag": "JOB a subs/a.sub", "subs/a.sub": "error = a.err"})
    assert error_of(Catalog().dag(folder / "dags/w.dag", None).describe("a"), folder) == ["a.err"]


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("s.sub", '+pegasus_wf_xformation = "bio::fold"\nexecutable = x', "bio::fold"),
        ("s.sub", 'MY.JobType = "calibrate"\nexecutable = x', "calibrate"),
        ("s.sub", "executable = /usr/bin/python3.11\narguments = -u fit.py $(JOB)", "fit"),
        ("s.sub", "executable = $(program)", "blast"),
        ("train.sub", "executable = run.sh", "train"),
        ("job.sub", "executable = wrapper.sh", "reco"),
        ("job.sub", 'executable = /bin/bash\narguments = "-c hunter2.sh"', "reco"),
        ("reco_017.sub", "executable = reco_017.sh", "reco"),
        ("elsewhere.sub", None, "reco"),
    ],
)
def test_job_type(dag, file, text, expected):
    parsed = dag(
        f'JOB reco_017 {file}\nVARS reco_017 program="blast"', {file: text} if text else {}
    )
    assert parsed.describe("reco_017").facts.type == expected


def test_submit_files_tell_apart_the_jobs_of_one_program(dag):
    files = dict.fromkeys(("small.sub", "large.sub"), "executable = blast")
    parsed = dag("JOB a small.sub\nJOB b large.sub", files)
    assert [parsed.describe(node).facts.type for node in "ab"] == ["blast/small", "blast/large"]


def test_stems():
    names = ("n17", "align_ID0000003", "stage2_007", "run3-train_epoch12", "outer+fit_1", "42")
    assert list(map(stem, names)) == ["n", "align", "stage2", "run_train_epoch", "fit", ""]


def test_arguments_leave_only_as_a_digest(dag):
    lines = ["JOB none s.sub"] + [
        f'JOB {n} s.sub\nVARS {n} x="{n[0]}" y="{n}"' for n in ("a1", "a2", "b1")
    ]
    parsed = dag("\n".join(lines), {"s.sub": "arguments = --key hunter2 $(x)"})
    none, a1, a2, b1 = (parsed.describe(node).facts.arguments for node in parsed)
    assert a1 == a2
    assert len({none, a1, b1}) == 3
    assert "hunter2" not in a1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("allowed_execute_duration = 2 * 3600\nallowed_job_duration = 9000", {"run_limit": 7200}),
        ("+MaxWallTime = 10", {"run_limit": 600}),
        (
            "+Limit = 50\nperiodic_hold = (JobStatus == 2) && (time() - JobStartDate > MY.Limit)",
            {"run_limit": 50},
        ),
        (
            "periodic_remove = (JobStatus == 1 && (CurrentTime - QDate) > (60*5)) || "
            "(JobStatus =?= 2 && (time() - EnteredCurrentStatus) >= 20)",
            {"queue_limit": 300, "run_limit": 20},
        ),
        ("periodic_remove = JobStatus == 5 && time() - EnteredCurrentStatus > 9", {}),
        ("periodic_remove = RemoteUserCpu < 1 && time() - JobStartDate > 9", {}),
        ("allowed_job_duration = 9**9**9", {}),
        ("allowed_job_duration = 1/0", {}),
        ('requirements = (Arch == "X86_64") && (FALSE)', {"unmatchable": True}),
        ('requirements = false || Name == "a && false"', {}),
        ("requirements = HasGpu == false", {}),
        ("hold = True", {"deferred": True}),
        ("cron_hour = 3", {"deferred": True}),
    ],
)
def test_facts(dag, text, expected):
    node = dag("JOB a s.sub", {"s.sub": f"executable = p\n{text}"}).describe("a")
    assert node.facts == JobFacts("p", **expected)


def test_a_job_ad(tmp_path):
    ad = {
        "ClusterId": 7,
        "ProcId": 0,
        "Cmd": "/opt/align",
        "Iwd": str(tmp_path),
        "Err": "$(a).err",
        "AllowedExecuteDuration": 60,
        "Requirements": "/Expr((false) && (TARGET.Memory >= RequestMemory))/",
    }
    described = Catalog().from_ad(ad, None)
    assert replace(described.facts, work=None) == JobFacts("align", run_limit=60, unmatchable=True)
    assert error_of(described, tmp_path) == ["$(a).err"]


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"0.dag": "INCLUDE w.dag"}, "includes itself"),
        ({f"{n}.dag": f"SPLICE s {n + 1}.dag" for n in range(40)}, "nested deeper"),
        ({f"{n}.dag": f"INCLUDE {n + 1}.dag\n" * 9 for n in range(12)}, "past the limit"),
        ({"0.dag": "JOB b s.sub".encode("utf-16")}, "not UTF-8"),
    ],
)
def test_a_dag_past_a_limit_is_reported_and_still_usable(dag, monkeypatch, files, problem):
    monkeypatch.setattr(dag_file, "MAX_FILES", 200)
    parsed = dag("JOB fit_1 s.sub\nINCLUDE 0.dag", files)
    assert problem in parsed.problems[0]
    assert (parsed.nodes, parsed.describe("fit_1").facts.type) == (None, "fit")


@pytest.mark.parametrize(
    "text",
    [
        "a = $(b)\nb = $(a)\nerror = $(a)",
        "m0 = x\n" + "".join(f"m{n + 1} = $(m{n})$(m{n})\n" for n in range(30)) + "error = $(m30)",
        "a = x\n" + "a = $(a)$(a)\n" * 99 + "error = $(a)",
        "error = " + "$(" * 10**5,
    ],
    ids=["cycle", "doubling", "self-doubling", "unclosed"],
)
def test_macros_cannot_explode(dag, text):
    assert dag("JOB a s.sub", {"s.sub": text}).describe("a").files().error == ()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-p 0 -Dag a.dag -Force", "a.dag"),
        ('"-p 0 -Dag a.dag"', "a.dag"),
        ("-p 0 -dag 'my run.dag' -Force", "my run.dag"),
        ("-p 0 -Dagman /usr/bin/condor_dagman", None),
    ],
)
def test_the_dag_file_is_found_in_dagmans_arguments(arguments, expected):
    assert dag_in_arguments(arguments) == expected
