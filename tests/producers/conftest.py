import pytest

from condorwatch.producers.submit.catalog import Catalog


@pytest.fixture
def write(tmp_path):
    """Writes files, given as {name: text or bytes}, and returns their folder."""

    def write_files(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return write_files


@pytest.fixture
def dag(write):
    """Parses a DAG, given its text and the files beside it."""
    return lambda text, files=(): Catalog().dag(
        write({"w.dag": text, **dict(files)}) / "w.dag", None
    )
