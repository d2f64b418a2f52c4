"""Other Kafka clients read our topics, and the records fit the published schemas."""

import json
import shutil
import subprocess

import pytest
from jsonschema import Draft202012Validator
from kafka import KafkaConsumer

from condorwatch.schema.json_schemas import RECORDS
from tests.schema.test_schemas import published
from tests.support.needs import need


@pytest.mark.parametrize("topic", sorted(RECORDS.keys() - {"acknowledgements"}))  # none is made
def test_kcat_and_a_plain_consumer_read_records_that_fit_it(site, topic):
    need(shutil.which("kcat"), "kcat")
    name = f"{site.prefix}.{topic}"
    command = ["kcat", "-C", "-b", site.brokers, "-t", name, "-e", "-q"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    with KafkaConsumer(
        name,
        bootstrap_servers=site.brokers,
        auto_offset_reset="earliest",
        consumer_timeout_ms=60_000,
    ) as consumer:
        assert sorted(next(consumer).value for _ in lines) == sorted(lines)

    records = [json.loads(line) for line in lines if line != b"not a batch"]
    assert records
    validator = Draft202012Validator(published(topic))
    for record in records:
        assert record["schema"] == 1
        validator.validate(record | {"a_field_of_a_later_release": 1})
    assert not validator.is_valid(records[0] | {"source": 7})
