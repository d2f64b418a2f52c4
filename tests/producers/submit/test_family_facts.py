import pytest

from condorwatch.producers.submit.catalog import Catalog

NODES = "abc"


def described(folder, commands, variables=None):
    """Describes each node of a DAG that has a submit file for each, with these commands."""
    lines = [f"JOB {node} {node}.sub" for node in commands]
    lines += [f"VARS {node} {text}" for node, text in (variables or {}).items()]
    (folder / "w.dag").write_text("\n".join(lines) + "\n")
    for node, text in commands.items():
        own = f"executable = align\narguments = {node}.bam\nerror = {node}.err\n"
        (folder / f"{node}.sub").write_text(f"{own}{text}\nqueue\n")
    dag = Catalog().dag(folder / "w.dag", None)
    return [dag.describe(node) for node in commands]


def memory_of(descriptions):
    return [each.facts.requests and each.facts.requests.memory_mb for each in descriptions]


def test_like_files_share_their_requests_and_keep_their_own_arguments_and_files(tmp_path):
    nodes = described(tmp_path, dict.fromkeys(NODES, "request_memory = 3GB"))
    assert memory_of(nodes) == [3072] * 3
    assert len({id(each.facts.requests) for each in nodes}) == 1
    assert len({each.facts.arguments for each in nodes}) == 3
    assert [each.files().error for each in nodes] == [(f"{tmp_path}/{n}.err",) for n in NODES]


@pytest.mark.parametrize(
    "text",
    [
        "request_memory = {}",
        "size = {}\nrequest_memory = $(size)",
        "size = {}\nneed = $(size)\nrequest_memory = $(need:50)",
    ],
)
def test_a_file_that_differs_has_its_own_request(tmp_path, text):
    commands = dict(zip(NODES, map(text.format, (100, 200, 100)), strict=True))
    assert memory_of(described(tmp_path, commands)) == [100, 200, 100]


@pytest.mark.parametrize(
    ("text", "variable", "expected"),
    [
        ("request_memory = $(size:50)", 'size="200"', [50, 200, 50]),
        ("", 'request_memory="200"', [None, 200, None]),
        ("request_memory = 50", 'APPEND request_memory="200"', [50, 200, 50]),
    ],
)
def test_a_nodes_variable_sets_it_apart_from_its_family(tmp_path, text, variable, expected):
    nodes = described(tmp_path, dict.fromkeys(NODES, text), {"b": variable})
    assert memory_of(nodes) == expected


def test_like_policies_use_each_files_own_attributes(tmp_path):
    text = "+Tries = {}\nperiodic_release = NumJobStarts < Tries"
    nodes = described(tmp_path, {"a": text.format(2), "b": text.format(5)})
    assert [each.shared.policy.constants for each in nodes] == [
        (("tries", "2"),),
        (("tries", "5"),),
    ]
