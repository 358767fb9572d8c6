"""Publishing to an SNS topic."""

import json

from kubetide.adapters.aws.clients import aws_client, aws_failures
from kubetide.model.base import JsonObject

_LONGEST_SUBJECT = 99


def publish_event(topic_arn: str, event: JsonObject, title: str, text: str) -> None:
    """People get the text, and programs the CloudEvent."""
    message = json.dumps(event, ensure_ascii=False)
    request: JsonObject = {
        "TopicArn": topic_arn,
        "MessageAttributes": {"type": {"DataType": "String", "StringValue": event["type"]}},
    }
    if topic_arn.endswith(".fifo"):  # which has only queues as subscribers
        request |= {"Message": message, "MessageGroupId": "kubetide", "MessageDeduplicationId": event["id"]}
    else:
        request["Subject"] = title.encode("ascii", "replace").decode()[:_LONGEST_SUBJECT]
        request["Message"] = json.dumps({"default": message, "email": text, "sms": title}, ensure_ascii=False)
        request["MessageStructure"] = "json"
    with aws_failures("publish to the topic"):
        aws_client("sns", topic_arn.split(":")[3]).publish(**request)
