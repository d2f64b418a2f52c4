import subprocess
import sys
from pathlib import Path

import pytest

USE_EACH = """
import sys
from condorwatch.models.learners import river_estimators as ours
for name in ours.__all__:
    arguments = {"RollingMax": [3], "RollingQuantile": [0.5, 3]}.get(name, [])
    getattr(ours, name)(*arguments).update(1.0)
"""


def run(code):
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[3])


def test_the_estimators_work_without_numpy():
    run(USE_EACH + 'assert not {"numpy", "scipy", "narwhals"} & set(sys.modules)')


def test_the_engine_works_without_numpy_through_a_long_run():
    run("""
import sys
from benchmarks.engine_inputs import one_dag
from condorwatch.models.engine import Engine
from condorwatch.settings.detection import DetectionSettings
assert Engine("ap", DetectionSettings()).process(one_dag(3000))
assert "numpy" not in sys.modules
""")


@pytest.mark.parametrize("first", ["", "import river.stats"])
def test_the_rest_of_river_still_works(first):
    run(f"""{first}{USE_EACH}
mean = ours.Mean()
mean.update_many([1.0, 3.0])
from river import stats
assert mean.get() == 2 and stats.Mean is ours.Mean and stats.Var().get() == 0
""")
