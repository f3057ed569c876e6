"""Writes and reads Kafka records with librdkafka. Each line of input is a command, and gets one line back."""

import base64
import json
import sys
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

brokers = sys.argv[1]
producer = Producer({"bootstrap.servers": brokers})


def write(messages):
    errors = []
    for m in messages:
        producer.produce(
            m["Topic"],
            key=m["Key"] or None,
            value=base64.b64decode(m["Value"]),
            headers=[tuple(header) for header in m["Headers"]],
            timestamp=m["Millis"],
            on_delivery=lambda error, _: errors.append(error),
        )
    assert producer.flush(60) == 0 and not any(errors), errors
    return []


def read(topic, count):
    """Gives the committed records of a topic of one partition, once there are that many."""
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": "unused",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 50,
        }
    )
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    messages, deadline = [], time.monotonic() + 90
    while time.monotonic() < deadline:
        m = consumer.poll(1)
        if m is not None and not m.error():
            headers = [(name, None if value is None else value.decode()) for name, value in m.headers() or []]
            value = base64.b64encode(m.value()).decode()
            messages.append({"Key": (m.key() or b"").decode(), "Value": value, "Headers": headers, "Millis": m.timestamp()[1]})
        elif m is not None and len(messages) >= count:
            break
    consumer.close()
    return messages


for line in sys.stdin:
    command = json.loads(line)
    print(json.dumps(write(command["write"]) if "write" in command else read(command["read"], command["count"])), flush=True)
