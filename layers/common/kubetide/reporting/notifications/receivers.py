"""Sending one message to a notifier's receiver."""

import hmac
import json
import os
from collections.abc import Callable
from typing import NamedTuple

from urllib3.util import Url

from kubetide import __version__
from kubetide.adapters.errors import AccessError
from kubetide.adapters.webhooks import post, receiver_url
from kubetide.manifests.notifier import NotifierSpec, UrlReceiver
from kubetide.model.errors import InvalidError, UpstreamError
from kubetide.model.findings import error
from kubetide.model.text import quote
from kubetide.reporting.notifications.notices import Notice
from kubetide.reporting.notifications.payloads import cloud_event, for_slack, for_teams, text_of

# The rates that they allow.
_SECONDS_BETWEEN = {"slack": 1, "teams": 0.25}


class Receiver(NamedTuple):
    send: Callable[[Notice], None]  # raises UpstreamError
    seconds_between: float = 0


class _Secret(NamedTuple):
    text: str
    field: str
    source: str


def open_receiver(spec: NotifierSpec, installation: str) -> Receiver:
    """Reads its secrets afresh. Raises InvalidError, with the field, if one is missing or holds no usable URL."""
    kind, where = spec.receiver_kind, spec.url_receiver
    if where is None:
        return Receiver(lambda notice: _publish(spec, notice, installation))
    url, key = _url_of(kind, where), _key_of(spec)

    def send(notice: Notice) -> None:
        headers = {"Content-Type": "application/json; charset=utf-8", "User-Agent": f"kubetide/{__version__}"}
        if kind == "webhook":
            payload = cloud_event(notice, installation)
            headers["Content-Type"] = "application/cloudevents+json; charset=utf-8"
        else:
            payload = for_slack(notice) if kind == "slack" else for_teams(notice)
        body = json.dumps(payload, ensure_ascii=False).encode()
        if key:
            headers["X-Kubetide-Signature"] = f"sha256={hmac.digest(key, body, 'sha256').hex()}"
        post(url, body, headers)

    return Receiver(send, _SECONDS_BETWEEN.get(kind, 0))


def check_secrets(spec: NotifierSpec, *, reads_variables: bool) -> None:
    """Raises as `open_receiver` does, and sends nothing."""
    if (where := spec.url_receiver) and (where.url_secret or reads_variables):
        _url_of(spec.receiver_kind, where)
    if spec.webhook and (spec.webhook.key_secret or reads_variables):
        _key_of(spec)


def _url_of(kind: str, where: UrlReceiver) -> Url:
    written = _read(f"spec.{kind}.url", where.url_secret, where.url_env)
    assert written
    try:
        return receiver_url(written.text)
    except ValueError as problem:
        raise _invalid(f"{written.source} {problem}", written.field) from None


def _key_of(spec: NotifierSpec) -> bytes | None:
    written = _read("spec.webhook.key", spec.webhook.key_secret, spec.webhook.key_env) if spec.webhook else None
    return os.fsencode(written.text) if written else None


def _publish(spec: NotifierSpec, notice: Notice, installation: str) -> None:
    from kubetide.adapters.aws.topics import publish_event

    assert spec.sns
    try:
        publish_event(spec.sns.topic_arn, cloud_event(notice, installation), notice.title, text_of(notice))
    except UpstreamError as failure:
        fix = "; on AWS, the stack's NotifyTopicArns must allow it" if isinstance(failure, AccessError) else ""
        raise UpstreamError(f"spec.sns.topicArn: {failure.message}{fix}", code="not_delivered") from None


def _read(prefix: str, secret_id: str | None, variable: str | None) -> _Secret | None:
    if secret_id:
        from kubetide.adapters.aws.secrets import read_secret

        found = _Secret("", f"{prefix}Secret", f"the secret {quote(secret_id)}")
        try:
            text = read_secret(secret_id).decode("utf-8-sig", errors="replace")
        except UpstreamError as failure:
            raise _invalid(failure.message, found.field) from None
    elif variable:
        found, text = _Secret("", f"{prefix}Env", f"the variable {variable}"), os.environ.get(variable, "")
    else:
        return None
    if not text.strip():
        lack = "is empty or not set in the process that sends" if variable else "is empty"
        raise _invalid(f"{found.source} {lack}", found.field)
    return found._replace(text=text.strip())


def _invalid(message: str, field: str) -> InvalidError:
    return InvalidError.of([error("invalid", message, field)])
