"""The cluster that the OpenAPI examples name, as a real API server whose kubeconfig is in moto's Secrets Manager."""

import boto3

from testbed import workloads
from testbed.control_plane import ControlPlane

LIVE_CLUSTER = "dev-eu"


def make_live(plane: ControlPlane) -> None:
    """Needs a moto that runs. The plane should be the caller's own, since the examples scale and taint in it."""
    boto3.client("secretsmanager").create_secret(
        Name=f"kubetide/{LIVE_CLUSTER}", SecretString=plane.kubeconfig.read_text()
    )
    boto3.client("sns").create_topic(Name="kubetide-AlarmTopic")
    plane.create(workloads.namespace("shop"))
    plane.create(workloads.deployment("shop", "web", 3))
    plane.create(workloads.stateful_set("shop", "web", 2))
    plane.create(workloads.cron_job("shop", "web"))
    for name in ("batch", "spot"):
        plane.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"pool": name}}})
