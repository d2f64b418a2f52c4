"""The summary of a DAG that the shipper sends."""

from itertools import pairwise

import msgspec
import pytest

from condorwatch.producers.submit.dag import Dag
from condorwatch.producers.submit.dag_shape import MOST_LEVELS
from condorwatch.schema.shape import Shape, Stage


@pytest.fixture
def dag(tmp_path):
    def write(*lines, **files):
        for name, queue in {"split": "", "align": "", "merge": "", "fit": "50"}.items():
            (tmp_path / f"{name}.sub").write_text(f"executable = {name}\nqueue {queue}\n")
        for name, text in {"w.dag": "\n".join(lines), **files}.items():
            (tmp_path / name).write_text(text)
        return Dag(tmp_path / "w.dag", None)

    return write


def test_stages_have_their_jobs_order_and_throttles(dag):
    found = dag(
        "JOB s split.sub", "JOB a1 align.sub", "JOB a2 align.sub", "JOB f fit.sub",
        "FINAL m merge.sub", "parent s child a1 a2", "PARENT a1 CHILD f",
        "CATEGORY a1 align", "CATEGORY a2 align", "MAXJOBS align 1",
        **{"w.dag.condor.sub": 'arguments = "-Dag w.dag -MaxJobs 7"\nqueue\n'},
    )  # fmt: skip
    stages = (
        Stage("split", 0, 1),
        Stage("align", 1, 2, (0,), limit=1),
        Stage("fit", 2, 50, (1,), node_size=50),
        Stage("merge", 3, 1, (0, 1, 2)),
    )
    assert found.shape == Shape(stages, 7)
    assert found.describe("f").facts.level == 2


def test_nodes_without_work_have_no_jobs_but_keep_the_order(dag):
    found = dag(
        "JOB s split.sub", "JOB n none.sub NOOP", "JOB d align.sub DONE", "JOB m merge.sub",
        "PARENT s CHILD n d", "PARENT n CHILD m",
    )  # fmt: skip
    assert [(each.jobs, each.parents) for each in found.shape.stages] == [
        (1, ()), (0, (0,)), (1, (1,)),
    ]  # fmt: skip


def test_a_splice_stands_for_its_nodes(dag):
    inner = "JOB s split.sub\nJOB a align.sub\nPARENT s CHILD a\n"
    found = dag("SPLICE in inner", "JOB m merge.sub", "PARENT in CHILD m", inner=inner)
    assert [each.key for each in found.shape.stages] == ["0/split", "1/align", "2/merge"]


def test_nodes_that_share_a_file_and_a_name_can_differ_in_type(dag):
    lines = [f'JOB n{n} any\nVARS n{n} it="{"align" if n else "split"}"' for n in range(9)]
    found = dag(*lines, any="executable = $(it)\nqueue\n")
    assert {each.type: each.jobs for each in found.shape.stages} == {"split": 1, "align": 8}


def test_a_long_chain_has_a_small_summary(dag):
    names = [f"n{number}" for number in range(2000)]
    edges = [f"PARENT {parent} CHILD {child}" for parent, child in pairwise(names)]
    stages = dag(*[f"JOB {name} align.sub" for name in names], *edges).shape.stages
    assert len(stages) <= MOST_LEVELS
    assert sum(stage.chain for stage in stages) == 2000


@pytest.mark.parametrize("line", ["PARENT a CHILD a", "INCLUDE missing.dag"])
def test_a_cycle_or_a_missing_part_gives_no_shape(dag, line):
    assert dag("JOB a align.sub", line).shape is None


def test_a_stage_before_its_parent_is_refused():
    with pytest.raises(msgspec.ValidationError, match="after its parents"):
        msgspec.json.decode('[[["a", 0, 1, [3]]]]', type=Shape)
