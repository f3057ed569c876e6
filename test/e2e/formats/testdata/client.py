"""Writes and reads records with Confluent's serializers, fastavro and protoc.

client.py URL PREFIX write prints a JSON object of records by topic suffix, with keys, values and
headers in Base64. client.py URL PREFIX read takes such an object and asserts what it holds.
"""
import base64
import datetime
import json
import pathlib
import sys
import tempfile
from decimal import Decimal

from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from grpc_tools import protoc

url, prefix, action = sys.argv[1:]
LOGIN = {"url": url, "basic.auth.user.info": "user:hunter2"}
registry = SchemaRegistryClient(LOGIN)

ORDER = json.dumps({"type": "record", "name": "Order", "namespace": "shop", "fields": [
    {"name": "id", "type": "long"},
    {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    {"name": "placed", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    {"name": "day", "type": {"type": "int", "logicalType": "date"}},
    {"name": "note", "type": ["null", "string"], "default": None},
    {"name": "lines", "type": {"type": "array", "items": {"type": "record", "name": "Line", "fields": [{"name": "raw", "type": "bytes"}]}}},
]})
PLACED = datetime.datetime(2022, 2, 9, 20, 40, 0, 123456, datetime.timezone.utc)
ORDERS = [
    {"id": 9007199254740993, "total": Decimal("-1.29"), "placed": PLACED, "day": PLACED.date(), "note": "é", "lines": [{"raw": b"\xff"}]},
    {"id": 0, "total": Decimal("19.90"), "placed": PLACED, "day": PLACED.date(), "note": None, "lines": []},
]


def context(suffix, field="value"):
    return SerializationContext(prefix + suffix, field, [])


def compile_proto(name, text):
    import confluent_kafka.schema_registry.confluent.meta_pb2 as meta
    import confluent_kafka.schema_registry.confluent.type.decimal_pb2 as decimal
    from google.protobuf import (
        descriptor_pb2,
        descriptor_pool,
        message_factory,
        timestamp_pb2,
    )
    from google.type import date_pb2

    with tempfile.TemporaryDirectory() as folder:
        folder = pathlib.Path(folder)
        imports = descriptor_pb2.FileDescriptorSet()
        for module in (descriptor_pb2, timestamp_pb2, date_pb2, meta, decimal):
            imports.file.add().ParseFromString(module.DESCRIPTOR.serialized_pb)
        (folder / "in").write_bytes(imports.SerializeToString())
        (folder / name).write_text(text)
        assert protoc.main(["protoc", f"-I{folder}", f"--descriptor_set_in={folder}/in", f"-o{folder}/out", name]) == 0, text
        compiled = descriptor_pb2.FileDescriptorSet.FromString((folder / "out").read_bytes()).file[0]
    pool = descriptor_pool.Default()
    pool.Add(compiled)
    return lambda message: message_factory.GetMessageClass(pool.FindMessageTypeByName(message))


def write():
    key = AvroSerializer(registry, '"long"')
    in_payload = AvroSerializer(registry, ORDER)
    # The test's registry tells a GUID only on a look-up, so this one has a cache of its own and registers nothing.
    in_header = AvroSerializer(SchemaRegistryClient(LOGIN), ORDER, conf={"auto.register.schemas": False, "schema.id.serializer": header_schema_id_serializer})
    orders = []
    for order, serializer in zip(ORDERS, (in_payload, in_header)):
        ctx = context(".avro")
        value = serializer(order, ctx)
        orders.append({"Key": key(order["id"], context(".avro", "key")), "Value": value, "Headers": [{"Key": k, "Value": v} for k, v in ctx.headers]})
    assert orders[1]["Headers"]
    orders += [{"Key": orders[0]["Key"], "Value": b"\0\0\0\x09\x09"}, {"Key": orders[0]["Key"], "Value": None}]

    inner = compile_proto("click.proto", """syntax = "proto3"; package web; message First {}
        message Outer { map<string, int32> m = 1; message Click { string page = 1; map<string, sint32> counts = 2; } }""")("web.Outer.Click")
    click = ProtobufSerializer(inner, registry)(inner(page="/", counts={"a": -1}), context(".clicks"))
    print(json.dumps({".avro": orders, ".clicks": [{"Value": click}]}, default=lambda data: base64.b64encode(data).decode()))


def read():
    topics = json.load(sys.stdin)

    def values(suffix):
        assert topics[suffix][-1]["Value"] is None, "the tombstone"
        assert not any(h["Key"].startswith("__") for r in topics[suffix] for h in r["Headers"] or [])
        return [base64.b64decode(r["Value"]) for r in topics[suffix][:-1]]

    renamed = [{("number" if name == "id" else name): value for name, value in order.items()} for order in ORDERS]
    avro = AvroDeserializer(registry)
    for suffix, want in ((".from-protobuf", renamed), (".from-json-schema", ORDERS), (".copy", ORDERS)):
        got = [avro(value, context(suffix)) for value in values(suffix)]
        assert got == want, (suffix, got)
    assert avro(base64.b64decode(topics[".copy"][0]["Key"]), context(".copy", "key")) == ORDERS[0]["id"]
    assert len({registry.get_latest_version(prefix + suffix + "-value").schema.schema_str for suffix in (".avro", ".copy")}) == 1

    got = JSONDeserializer(None, schema_registry_client=registry)(values(".json-schema")[0], context(".json-schema"))
    assert got == {"id": 9007199254740993, "total": -1.29, "placed": "2022-02-09T20:40:00.123456Z", "day": "2022-02-09", "note": "é", "lines": [{"raw": "/w=="}]}, got

    latest = registry.get_latest_version(prefix + ".protobuf-value")
    order = compile_proto("order.proto", latest.schema.schema_str)("shop.Order")
    first, second = values(".protobuf")
    assert first[:6] == b"\0" + latest.schema_id.to_bytes(4, "big") + b"\0"
    got = order.FromString(first[6:])
    assert (got.number, got.total.value, got.total.scale, got.day.year, got.note, got.lines[0].raw) == (9007199254740993, b"\xff\x7f", 2, 2022, "é", b"\xff"), got
    assert got.placed.ToDatetime(datetime.timezone.utc) == PLACED
    assert not order.FromString(second[6:]).HasField("note")


{"write": write, "read": read}[action]()
