"""Writes records for Weir, and reads Weir's, with Confluent's Python serializers.

Usage: with_confluent_kafka.py write|read FORMAT BROKER REGISTRY TOPIC

`write` sends one order in each of two versions of a schema. `read` fails unless the topic has what
the query in tests/tests/broker/interop.rs makes of them.
"""

import json
import sys
import tempfile
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, Protocol

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import RegisteredSchema, Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.common.protobuf import decimal_to_protobuf, protobuf_to_decimal
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2
from google.type import date_pb2
from grpc_tools import protoc

Row = dict[str, Any]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
PATIENCE_SECONDS = 120

ORDERS: list[Row] = [
    {
        "price": Decimal("-1234.56"),
        "placed": datetime(1969, 12, 31, 23, 59, 59, 123000, tzinfo=UTC),
        "sizes": [-1, 2**40],
        "buyer": {"name": "Zoë"},
    },
    {
        "price": Decimal("0.10"),
        "placed": datetime(2024, 2, 29, 12, 0, 0, 7000, tzinfo=UTC),
        "sizes": [],
        "buyer": {"name": ""},
        "note": "only in the newer schema",
    },
]
EXPECTED: list[Row] = [
    {
        "TEXT": "-1234.56 at 1969-12-31T23:59:59.123",
        "TRIPLED": Decimal("-3703.68"),
        "DUE": datetime(1970, 1, 1, 23, 59, 59, 123000, tzinfo=UTC),
        "PLACED_ON": date(1969, 12, 31),
        "SIZES": [-1, 2**40],
        "BUYER": {"NAME": "Zoë"},
        "NOTE": "none",
    },
    {
        "TEXT": "0.10 at 2024-02-29T12:00:00.007",
        "TRIPLED": Decimal("0.30"),
        "DUE": datetime(2024, 3, 1, 12, 0, 0, 7000, tzinfo=UTC),
        "PLACED_ON": date(2024, 2, 29),
        "SIZES": [],
        "BUYER": {"NAME": ""},
        "NOTE": "only in the newer schema",
    },
]


class Format(Protocol):
    def __init__(self, registry: str) -> None: ...
    def serialize(self, order: Row, context: SerializationContext) -> Any: ...
    def deserialize(self, value: bytes, context: SerializationContext) -> Any: ...


class Avro:
    TYPES: ClassVar[Row] = {
        "note": ["null", "string"],
        "price": {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2},
        "placed": {"type": "long", "logicalType": "timestamp-millis"},
        "sizes": {"type": "array", "items": "long"},
        "buyer": {
            "type": "record",
            "name": "Buyer",
            "fields": [{"name": "name", "type": "string"}],
        },
    }

    def __init__(self, registry: str) -> None:
        self.client = SchemaRegistryClient({"url": registry})

    def serialize(self, order: Row, context: SerializationContext) -> Any:
        fields = [{"name": name, "type": ty} for name, ty in self.TYPES.items() if name in order]
        schema = json.dumps({"type": "record", "name": "Order", "fields": fields})
        return AvroSerializer(self.client, schema)(order, context)

    def deserialize(self, value: bytes, context: SerializationContext) -> Any:
        return AvroDeserializer(self.client)(value, context)


class JsonSchema:
    TYPES: ClassVar[Row] = {
        "note": {"type": ["null", "string"]},
        "price": {
            "type": "number",
            "title": "org.apache.kafka.connect.data.Decimal",
            "connect.parameters": {"scale": "2", "connect.decimal.precision": "8"},
        },
        "placed": {"type": "integer", "title": "org.apache.kafka.connect.data.Timestamp"},
        "sizes": {"type": "array", "items": {"type": "integer"}},
        "buyer": {"type": "object", "properties": {"name": {"type": "string"}}},
    }

    def __init__(self, registry: str) -> None:
        self.client = SchemaRegistryClient({"url": registry})

    def serialize(self, order: Row, context: SerializationContext) -> Any:
        properties = {name: ty for name, ty in self.TYPES.items() if name in order}
        schema = json.dumps({"title": "Order", "type": "object", "properties": properties})
        numbers = {
            "price": float(order["price"]),
            "placed": (order["placed"] - EPOCH) // MILLISECOND,
        }
        return JSONSerializer(schema, self.client)(order | numbers, context)

    def deserialize(self, value: bytes, context: SerializationContext) -> Any:
        """The deserializer also validates the record against the schema that Weir registered."""
        row: Any = JSONDeserializer(None, schema_registry_client=self.client)(value, context)
        return row | {
            "TRIPLED": Decimal(f"{row['TRIPLED']:.2f}"),
            "DUE": EPOCH + row["DUE"] * MILLISECOND,
            "PLACED_ON": EPOCH.date() + timedelta(days=row["PLACED_ON"]),
        }


class TextRegistry(SchemaRegistryClient):
    """Registers source text, which the real registry would make from the descriptor itself."""

    source = ""

    def register_schema_full_response(
        self, subject_name: str, *_: Any, **__: Any
    ) -> RegisteredSchema:
        return super().register_schema_full_response(subject_name, Schema(self.source, "PROTOBUF"))


class Protobuf:
    SOURCE = """
        syntax = "proto3";
        import "confluent/meta.proto";
        import "confluent/type/decimal.proto";
        import "google/protobuf/timestamp.proto";
        message Order {
          message Buyer { string name = 1; }
          confluent.type.Decimal price = 1 [(confluent.field_meta) = {
            params: [{key: "precision", value: "8"}, {key: "scale", value: "2"}]
          }];
          google.protobuf.Timestamp placed = 2;
          repeated sint64 sizes = 3;
          Buyer buyer = 4;
          NOTE
        }
    """

    def __init__(self, registry: str) -> None:
        self.client = TextRegistry({"url": registry})

    def serialize(self, order: Row, context: SerializationContext) -> Any:
        note = "string note = 5;" if "note" in order else ""
        self.client.source = self.SOURCE.replace("NOTE", note)
        message = first_message(self.client.source)
        price = decimal_to_protobuf(order["price"], 2)
        fields = order | {"price": {"value": price.value, "scale": price.scale}}
        return ProtobufSerializer(message, self.client)(message(**fields), context)

    def deserialize(self, value: bytes, context: SerializationContext) -> Any:
        source = self.client.get_schema(int.from_bytes(value[1:5])).schema_str or ""
        row: Any = ProtobufDeserializer(first_message(source))(value, context)
        return {
            "TEXT": row.TEXT,
            "TRIPLED": protobuf_to_decimal(row.TRIPLED),
            "DUE": row.DUE.ToDatetime(UTC),
            "PLACED_ON": date(row.PLACED_ON.year, row.PLACED_ON.month, row.PLACED_ON.day),
            "SIZES": list(row.SIZES),
            "BUYER": {"NAME": row.BUYER.NAME},
            "NOTE": row.NOTE,
        }


def first_message(source: str) -> Any:
    """Compiles a schema with protoc, and gives the class of its first message."""
    known = descriptor_pb2.FileDescriptorSet()
    for module in (descriptor_pb2, timestamp_pb2, date_pb2, meta_pb2, decimal_pb2):
        known.file.add().ParseFromString(module.DESCRIPTOR.serialized_pb)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "known").write_bytes(known.SerializeToString())
        (folder / "schema.proto").write_text(source)
        options = [f"-I{folder}", f"--descriptor_set_in={folder}/known", f"-o{folder}/compiled"]
        assert protoc.main(["protoc", *options, "schema.proto"]) == 0, source
        compiled = descriptor_pb2.FileDescriptorSet.FromString((folder / "compiled").read_bytes())
    pool = descriptor_pool.DescriptorPool()
    for file in (*known.file, *compiled.file):
        pool.Add(file)
    first = pool.FindMessageTypeByName(compiled.file[0].message_type[0].name)
    return message_factory.GetMessageClass(first)


def write(codec: Format, broker: str, context: SerializationContext) -> None:
    producer = Producer({"bootstrap.servers": broker})
    for order in ORDERS:
        producer.produce(context.topic, codec.serialize(order, context))
    assert producer.flush(PATIENCE_SECONDS) == 0


def read(codec: Format, broker: str, context: SerializationContext) -> None:
    settings = {
        "bootstrap.servers": broker,
        "group.id": "never-joined",
        "enable.auto.commit": False,
    }
    consumer = Consumer(settings)
    consumer.assign([TopicPartition(context.topic, 0, OFFSET_BEGINNING)])
    deadline = time.monotonic() + PATIENCE_SECONDS
    for expected in EXPECTED:
        message = consumer.poll(max(deadline - time.monotonic(), 0))
        assert message is not None and not message.error(), "a record is missing"
        actual = codec.deserialize(message.value() or b"", context)
        assert actual == expected, actual
        assert str(actual["TRIPLED"]) == str(expected["TRIPLED"]), "the scale differs"


def main() -> None:
    action, name, broker, registry, topic = sys.argv[1:]
    formats: dict[str, type[Format]] = {"AVRO": Avro, "JSON_SR": JsonSchema, "PROTOBUF": Protobuf}
    context = SerializationContext(topic, MessageField.VALUE)
    {"write": write, "read": read}[action](formats[name](registry), broker, context)


if __name__ == "__main__":
    main()
