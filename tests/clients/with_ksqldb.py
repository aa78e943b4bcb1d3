"""Drives the server at the given URL with the `ksqldb` client."""

import asyncio
import sys
import time

from ksqldb import KSQLdbClient

client = KSQLdbClient(sys.argv[1])

created = client.ksql("""
    CREATE STREAM orders (customer STRING KEY, amount INT, placed TIMESTAMP)
      WITH (kafka_topic='orders', partitions=3, value_format='JSON');
    CREATE TABLE spent AS SELECT customer, SUM(amount) AS total FROM orders GROUP BY customer;
""")
assert [entity["commandStatus"]["status"] for entity in created] == ["SUCCESS", "SUCCESS"]

assert [stream["name"] for stream in client.ksql("SHOW STREAMS;")[0]["streams"]] == ["ORDERS"]
assert isinstance(client.get_properties(), list)
description = client.ksql("DESCRIBE spent;")[0]["sourceDescription"]
fields = [(field["name"], field["schema"]["type"]) for field in description["fields"]]
assert fields == [("CUSTOMER", "STRING"), ("TOTAL", "INTEGER")], fields

acks = client.inserts_stream(
    "orders",
    [
        {"customer": "ann", "amount": 3, "placed": "2024-05-06T07:08:09.010"},
        {"customer": "ann", "amount": 4},
    ],
)
assert acks == [{"status": "ok", "seq": 0}, {"status": "ok", "seq": 1}], acks

deadline = time.monotonic() + 60
while client.query_sync("SELECT * FROM spent WHERE customer = 'ann';", timeout=60)[1:] != [
    ["ann", 7]
]:
    assert time.monotonic() < deadline, "the total never came to 7"
    time.sleep(0.05)

header, *rows = client.query_sync("SELECT placed FROM orders;", timeout=60)
assert header["columnTypes"] == ["TIMESTAMP"], header
assert rows == [["2024-05-06T07:08:09.010"], [None]], rows


async def follow() -> None:
    changes = client.query_async("SELECT customer, amount FROM orders EMIT CHANGES;", timeout=60)
    query_id = (await anext(changes))["queryId"]
    client.ksql("INSERT INTO orders (customer, amount) VALUES ('bob', 5);")
    assert await anext(changes) == ["bob", 5]
    assert client.close_query(query_id)
    assert [row async for row in changes] == []
    assert not client.close_query(query_id)


asyncio.run(follow())

[error] = client.query_sync("SELECT totl FROM spent;", timeout=60)
assert error["error_code"] == 40001 and "did you mean `TOTAL`" in error["message"], error
