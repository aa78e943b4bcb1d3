"""Drives the server at the given URL with the `pyksql` client, which reads `/query` by lines."""

import json
import sys

from ksql import KSQLAPI
from ksql.errors import KSQLError

client = KSQLAPI(sys.argv[1], timeout=60)
assert client.get_ksql_version()

client.ksql(
    """
    CREATE STREAM readings (sensor STRING KEY, degrees DOUBLE)
      WITH (kafka_topic='readings', partitions=1, value_format='JSON');
    INSERT INTO readings VALUES ('roof', 1.5);
""".strip()
)

lines = client.query(
    "SELECT * FROM readings EMIT CHANGES LIMIT 2",
    stream_properties={"ksql.streams.auto.offset.reset": "earliest"},
)
header = json.loads(next(lines).strip("[,\n"))["header"]
assert header["schema"] == "`SENSOR` STRING, `DEGREES` DOUBLE", header
assert json.loads(next(lines).strip(",\n")) == {"row": {"columns": ["roof", 1.5]}}
client.ksql("INSERT INTO readings VALUES ('cellar', 9.0)")
assert json.loads(next(lines).strip(",\n")) == {"row": {"columns": ["cellar", 9.0]}}
assert json.loads(next(lines).strip("]\n")) == {"finalMessage": "Limit Reached"}

try:
    client.ksql("DESCRIBE reading")
except KSQLError as error:
    assert error.error_code == 40001, error
else:
    raise AssertionError("a misspelt name was accepted")
