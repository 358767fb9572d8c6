"""The table and the queues of template.yaml, on moto."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import boto3

from testbed.aws import aws
from testbed.template import Template


@contextmanager
def stack(template: Template | None = None) -> Iterator[dict[str, str]]:
    """Starts moto and yields CronTick's KUBETIDE_* settings. It does not put them in the environment."""
    with aws():
        yield create_stack(template)


def create_stack(template: Template | None = None) -> dict[str, str]:
    """The same, on a moto that already runs. `Template(stack="other")` makes a second stack beside the first."""
    template = template or Template()
    _create_table(template)
    _create_queue(template, "DeadLetterQueue")
    _create_queue(template, "Queue")
    _create_queue(template, "NotifyQueue")
    return template.environment("CronTick")


def _create_table(template: Template) -> None:
    dynamodb, name, table = boto3.client("dynamodb"), template.name("Table"), template.properties("Table")
    lifetime, recovery = table.pop("TimeToLiveSpecification"), table.pop("PointInTimeRecoverySpecification")
    dynamodb.create_table(TableName=name, **table)
    dynamodb.update_time_to_live(TableName=name, TimeToLiveSpecification=lifetime)
    dynamodb.update_continuous_backups(TableName=name, PointInTimeRecoverySpecification=recovery)


def _create_queue(template: Template, logical_id: str) -> None:
    attributes = {name: json.dumps(value) for name, value in template.properties(logical_id).items()}
    boto3.client("sqs").create_queue(QueueName=template.name(logical_id), Attributes=attributes)
