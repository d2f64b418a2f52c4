"""What a DAG's commands and DAGMan's options mean for its nodes, and for resuming it."""

import pytest

from condorwatch.producers.submit.dag import Dag

STEP = "executable = work.sh\nerror = $(tag:none).err\nqueue 10\n"
ARGUMENTS = "-p 0 -f -l . -Lockfile w.dag.lock {} -CsdVersion $CondorVersion:' '23.9.6' '$"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def dag_with(folder, commands):
    write(folder, {"w.dag": f"JOB a s.sub\nFINAL z s.sub\n{commands}\n", "s.sub": STEP})
    return Dag(folder / "w.dag", None)


def dagman_job(arguments, before="", after="", environment=""):
    return (
        f"executable = /usr/bin/condor_dagman\n{before}\n"
        f'arguments = "{ARGUMENTS.format(arguments)}"\n'
        f'environment = "_CONDOR_MAX_DAGMAN_LOG=0 {environment}"\n{after}\nqueue\n'
    )


@pytest.mark.parametrize(
    ("commands", "tag"),
    [
        ('VARS a tag="own"\nVARS all_nodes tag="all"', "all"),
        ('VARS ALL_NODES tag="all"\nVARS a tag="own"', "own"),
        ('VARS a tag="1"\nVARS ALL_NODES tag="2"\nVARS a tag="3"\nVARS ALL_NODES x="4"', "3"),
        ("VARS a tag='x y' other=1", "x y"),
        ("VARS a PREPEND other = 1 tag = bare", "bare"),
        ('VARS a tag="it\'s"', "it's"),
    ],
)
def test_the_last_definition_of_a_variable_counts(tmp_path, commands, tag):
    dag = dag_with(tmp_path, commands)
    assert dag.describe("a").files("7.0").error == (f"{tmp_path}/{tag}.err",)
    assert dag.describe("z").files("8.0").error == (f"{tmp_path}/none.err",)


@pytest.mark.parametrize(
    ("commands", "fact", "value"),
    [
        ("RETRY a 5\nRETRY ALL_NODES 2", "retries", 2),
        ("RETRY ALL_NODES 2 unless_exit 4", "unless_exit", 4),
        ("TOLERANCE a 2 WAIT", "tolerance", 2),
        ("TOLERANCE ALL_NODES 35 %", "tolerance", 3),
        ("ABORT-DAG-ON a 7 RETURN 0", "success_abort", 7),
        ("ABORT-DAG-ON a 7", "success_abort", None),
    ],
)
def test_a_nodes_rules_are_among_its_facts(tmp_path, commands, fact, value):
    dag = dag_with(tmp_path, commands)
    assert getattr(dag.describe("a").facts, fact) == value
    assert not getattr(dag.describe("z").facts, fact)


def test_a_scripts_debug_file_is_in_the_nodes_directory(tmp_path):
    dag = dag_with(tmp_path, "JOB b ../s.sub DIR b\nSCRIPT DEFER 1 9 DEBUG d.txt ALL PRE b go.sh")
    assert dag.describe("b").script_output("PRE").error == (f"{tmp_path}/b/d.txt",)
    assert dag.describe("b").script_output("POST") is None


@pytest.mark.parametrize(
    ("job", "command"),
    [
        (dagman_job("-Dag w.dag -MaxIdle 1000 -DoRescueFrom 2 -force"), "condor_submit_dag w.dag"),
        (
            dagman_job("-Dag w.dag -MaxPre 3 -UseDagDir -Priority -5"),
            "condor_submit_dag -MaxPre 3 -UseDagDir -Priority -5 w.dag",
        ),
        (
            dagman_job("-Dag w.dag", '+JobBatchName = "b"', "", "_CONDOR_DAGMAN_CONFIG_FILE=/c"),
            "condor_submit_dag -config /c -batch-name b w.dag",
        ),
        (dagman_job("-Dag w.dag", after="+Project = 1"), "condor_submit w.dag.condor.sub"),
        (dagman_job("-Dag w.dag -insert_env KEY=secret"), "condor_submit w.dag.condor.sub"),
    ],
)
def test_the_command_that_resumes_a_dag_keeps_its_options(tmp_path, job, command):
    write(tmp_path, {"w.dag.condor.sub": job})
    found = dag_with(tmp_path, "").command
    assert (found.words, found.directory) == (tuple(command.split()), str(tmp_path))


@pytest.mark.parametrize("source", ["submit file", "absolute path", "dagman.out", "nothing"])
def test_a_dag_is_resumed_from_where_it_was_submitted(tmp_path, source):
    write(tmp_path, {"my dags/w.dag": "JOB a subs/s.sub\n", "subs/s.sub": STEP})
    files = {
        "submit file": {"w.dag.condor.sub": dagman_job("-Dag my' 'dags/w.dag")},
        "absolute path": {"w.dag.condor.sub": dagman_job(f"-Dag '{tmp_path}/my dags/w.dag'")},
        "dagman.out": {"w.dag.dagman.out": 'argv[0] == "-Dag"\nargv[1] == "my dags/w.dag"\n'},
    }
    write(tmp_path / "my dags", files.get(source, {}))
    dag = Dag(tmp_path / "my dags/w.dag", None)
    assert dag.command.words == ("condor_submit_dag", "my dags/w.dag")
    assert dag.command.directory == str(tmp_path)
    assert dag.describe("a").files("7.0").error == (f"{tmp_path}/none.err",)


def test_the_nodes_of_several_dag_files_are_numbered(tmp_path):
    job = dagman_job("-Dag w.dag -Dag b/x.dag -UseDagDir")
    second = 'JOB a s.sub\nVARS ALL_NODES tag="second"\n'
    write(tmp_path, {"w.dag.condor.sub": job, "b/x.dag": second, "b/s.sub": STEP})
    dag = dag_with(tmp_path, "")
    assert list(dag) == ["0.a", "0.z", "1.a"]
    assert dag.describe("0.a").files("7.0").error == (f"{tmp_path}/none.err",)
    assert dag.describe("1.a").files("8.0").error == (f"{tmp_path}/b/second.err",)


def test_a_node_that_left_the_dag_file_has_its_error_beside_its_log(tmp_path):
    submitted = "000 (0{}.000) 2026-03-02 10:00:00 Job submitted from host: <x>\n...\n".format
    write(tmp_path, {"logs/old-1.log": submitted("05.001") + submitted("07.001")})
    gone = dag_with(tmp_path, "").describe("gone")
    assert gone.files("7.1").error[0] == f"{tmp_path}/logs/old-1.err"
    assert f"{tmp_path}/logs/old-1.err" not in gone.files("5.1").error
