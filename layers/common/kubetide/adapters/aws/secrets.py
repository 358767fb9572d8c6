"""Secrets Manager, and a kubeconfig in it."""

import re
from dataclasses import replace

from kubetide.adapters.aws.clients import aws_client, aws_failures
from kubetide.adapters.kubeconfig.stored import stored_access
from kubetide.adapters.kubernetes.access import Access, Credential
from kubetide.model.text import quote

_REGION_IN_ARN = re.compile(r"arn:[^:]+:secretsmanager:([a-z0-9-]+):")


def secret_access(secret_id: str) -> Access:
    """The secret is read again when its credential is refused, so rotating it needs no restart."""
    first = _read(secret_id)
    unused = [first]

    def credential() -> Credential:
        latest = unused.pop() if unused else _read(secret_id)
        # A secret that now names another server holds a credential that this one must not see.
        return (latest if latest.server == first.server else first).credential()

    return replace(first, credential=credential)


def read_secret(secret_id: str) -> bytes:
    arn = _REGION_IN_ARN.match(secret_id)
    with aws_failures(f"read the secret {quote(secret_id)}"):
        secret = aws_client("secretsmanager", arn[1] if arn else None).get_secret_value(SecretId=secret_id)
    return bytes(secret.get("SecretBinary") or secret.get("SecretString", "").encode())


def _read(secret_id: str) -> Access:
    return stored_access(read_secret(secret_id), f"the secret {quote(secret_id)}")
