"""The SQS FIFO queues of ScaleCluster and Notify. A message only names the cluster or notifier that is due."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import datetime

from kubetide.adapters.aws.clients import aws_client, aws_failures
from kubetide.adapters.parallel import in_parallel
from kubetide.model.base import JsonObject
from kubetide.model.errors import UpstreamError
from kubetide.model.times import format_time

_BATCH = 10
_LONGEST_GROUP_ID = 128


def send_work(queue_url: str, minute: datetime, digests: Mapping[str, str], kind: str = "cluster") -> dict[str, str]:
    """Sends one message for each name, and returns why for each that could not be sent."""
    names = list(digests)

    def send(batch: Sequence[str]) -> dict[str, str]:
        entries = [_entry(index, kind, name, minute, digests[name]) for index, name in enumerate(batch)]
        try:
            with aws_failures("send to the queue"):
                reply = aws_client("sqs", None).send_message_batch(QueueUrl=queue_url, Entries=entries)
        except UpstreamError as failure:
            return dict.fromkeys(batch, failure.message)
        # A batch can fail in part under HTTP 200.
        return {batch[int(each["Id"])]: f"cannot send to the queue: {each['Code']}" for each in reply.get("Failed", ())}

    batches = (names[start : start + _BATCH] for start in range(0, len(names), _BATCH))
    return {name: why for failures in in_parallel(send, batches, 8) for name, why in failures.items()}


def _entry(index: int, kind: str, name: str, minute: datetime, digest: str) -> JsonObject:
    body = json.dumps({kind: name, "minute": format_time(minute)})
    return {
        "Id": str(index),
        "MessageBody": body,
        "MessageGroupId": name if len(name) <= _LONGEST_GROUP_ID else _hash(name),
        # A doubled tick is dropped, but not a second decision within the minute.
        "MessageDeduplicationId": _hash(body + digest),
    }


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
