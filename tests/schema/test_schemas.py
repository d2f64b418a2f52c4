import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from condorwatch.schema.json_schemas import RECORDS, json_schema

PUBLISHED = Path(__file__).parents[2] / "docs" / "schemas"


def published(topic):
    return json.loads((PUBLISHED / f"{topic}.json").read_text())


@pytest.mark.parametrize("topic", RECORDS)
def test_the_published_schema_is_current(topic):
    advice = "run: python -m condorwatch.schema.json_schemas docs/schemas"
    assert published(topic) == json.loads(json.dumps(json_schema(topic))), advice
    Draft202012Validator.check_schema(published(topic))
