"""JSON Schemas of the topics' records: `python -m condorwatch.schema.json_schemas docs/schemas`."""

import json
import sys
from pathlib import Path

import msgspec

from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import Alert
from condorwatch.schema.runs import RunRow
from condorwatch.schema.status import SourceStatus, WorkflowStatus
from condorwatch.schema.transitions import Batch

RECORDS = {
    "transitions": Batch,
    "alerts": Alert,
    "workflows": WorkflowStatus,
    "sources": SourceStatus,
    "runs": RunRow,
    "acknowledgements": Acknowledgement,
}


def json_schema(topic: str) -> dict[str, object]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(RECORDS[topic])


def write_schemas(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for topic in RECORDS:
        (directory / f"{topic}.json").write_text(json.dumps(json_schema(topic), indent=2) + "\n")


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
