"""The Notifier manifest. A URL is a secret, so no message here quotes what was written for a receiver."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import AfterValidator, Field, field_validator, model_validator

from kubetide.manifests.cluster import Cluster
from kubetide.manifests.metadata import Metadata
from kubetide.manifests.target import NamespaceGlob, refuse_blank_choice
from kubetide.model.base import JsonObject, Model
from kubetide.model.limits import MAX_CLUSTERS, MAX_NAMESPACES_NAMED
from kubetide.model.names import ObjectName
from kubetide.model.selectors import LabelSelector
from kubetide.policy.targets import matches_any

Event: TypeAlias = Literal["failed", "recovered", "drift", "override", "ready", "sleepSoon"]
ReceiverKind: TypeAlias = Literal["slack", "teams", "webhook", "sns"]

_RECEIVERS: tuple[ReceiverKind, ...] = get_args(ReceiverKind)
USUAL_EVENTS: list[Event] = ["failed", "recovered", "drift"]


def _matching(pattern: str, message: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(message)
        return text

    return AfterValidator(check)


# A secret's name may have dots and slashes, and so could be a chat's URL without its scheme.
_NO_CHAT_URL = r"(?!.*\.(slack|azure|office|powerplatform)\.com/)"  # not in the schema: Go's patterns lack lookahead
_SECRET = r"(arn:[a-z-]+:secretsmanager:[a-z0-9-]+:[0-9]{12}:secret:)?[A-Za-z0-9/_+=.@-]{1,512}"
_VARIABLE = "KUBETIDE_NOTIFY_[A-Za-z0-9_]{1,100}"
_TOPIC = r"arn:aws[a-z-]*:sns:[a-z]{2,4}(-[a-z]+){1,2}-[0-9]{1,2}:[0-9]{12}:[A-Za-z0-9_-]{1,256}(\.fifo)?"

_SecretName: TypeAlias = Annotated[
    str,
    _matching(_NO_CHAT_URL + _SECRET, "must be the name or ARN of a Secrets Manager secret, not the value itself"),
    Field(json_schema_extra={"pattern": f"^{_SECRET}$"}),
]
_Variable: TypeAlias = Annotated[
    str,
    _matching(_VARIABLE, "must be the name of a variable that starts with KUBETIDE_NOTIFY_, not the value itself"),
    Field(json_schema_extra={"pattern": f"^{_VARIABLE}$"}),
]
_TopicArn: TypeAlias = Annotated[
    str,
    _matching(_TOPIC, "must be a topic's ARN, such as arn:aws:sns:eu-west-1:123456789012:on-call"),
    Field(json_schema_extra={"pattern": f"^{_TOPIC}$"}),
]


class UrlReceiver(Model):
    """It names where its URL is kept, and never holds it."""

    url_secret: _SecretName | None = Field(default=None, description="A Secrets Manager secret that holds the URL.")
    url_env: _Variable | None = Field(default=None, description="A variable of the process that sends.")

    @model_validator(mode="after")
    def _one_url(self) -> Self:
        if bool(self.url_secret) == bool(self.url_env):
            raise ValueError("give exactly one of urlSecret and urlEnv")
        return self


class WebhookReceiver(UrlReceiver):
    key_secret: _SecretName | None = Field(default=None, description="A secret that holds a key to sign with.")
    key_env: _Variable | None = None

    @model_validator(mode="after")
    def _at_most_one_key(self) -> Self:
        if self.key_secret and self.key_env:
            raise ValueError("give at most one of keySecret and keyEnv")
        return self


class TopicReceiver(Model):
    topic_arn: _TopicArn


class NotifierSpec(Model):
    clusters: list[ObjectName] | None = Field(default=None, min_length=1, max_length=MAX_CLUSTERS)
    cluster_selector: LabelSelector | None = None
    namespaces: list[NamespaceGlob] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_NAMESPACES_NAMED,
        description="Names or globs. Without this and a selector: all, with the events of whole clusters.",
    )
    namespace_selector: LabelSelector | None = None
    events: list[Event] = Field(default=USUAL_EVENTS, min_length=1)
    slack: UrlReceiver | None = None
    teams: UrlReceiver | None = None
    webhook: WebhookReceiver | None = None
    sns: TopicReceiver | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_blank_choice(cls, data: object) -> object:
        if not isinstance(data, dict | Model) or any("://" in str(key) for key in dict(data)):
            raise ValueError("must be a mapping with a receiver, such as slack: {urlSecret: NAME}")
        refuse_blank_choice(data, "clusters", "clusterSelector", would_choose="every cluster")
        return refuse_blank_choice(data, "namespaces", "namespaceSelector", would_choose="every namespace")

    @field_validator(*_RECEIVERS, mode="before")
    @classmethod
    def _holds_no_url(cls, written: object) -> object:
        if not isinstance(written, dict | Model) or any("://" in str(key) or key == "url" for key in dict(written)):
            raise ValueError("a URL is a secret; write {urlSecret: NAME} or {urlEnv: NAME}, or for sns {topicArn: ARN}")
        return written

    @model_validator(mode="after")
    def _one_receiver(self) -> Self:
        if sum(getattr(self, each) is not None for each in _RECEIVERS) != 1:
            raise ValueError("give exactly one of slack, teams, webhook and sns")
        if self.clusters and self.cluster_selector:
            raise ValueError("give either clusters or clusterSelector")
        return self

    @property
    def receiver_kind(self) -> ReceiverKind:
        return next(each for each in _RECEIVERS if getattr(self, each))

    @property
    def url_receiver(self) -> UrlReceiver | None:
        return self.slack or self.teams or self.webhook

    def covers_cluster(self, cluster: Cluster | None) -> bool:
        """None stands for what belongs to no cluster."""
        if self.cluster_selector:
            return cluster is not None and self.cluster_selector.matches(cluster.metadata.labels)
        return self.clusters is None or (cluster is not None and cluster.metadata.name in self.clusters)

    def covers_namespace(self, namespace: str | None, labels: Mapping[str, str] | None) -> bool:
        """Of a name or a glob, or without one of the whole cluster. `labels` is None if they are not known."""
        selector = self.namespace_selector
        if not namespace:
            return self.namespaces is None and selector is None
        is_named = self.namespaces is None or any(_overlap(namespace, each) for each in self.namespaces)
        return is_named and (selector is None or (labels is not None and selector.matches(labels)))


def _overlap(one: str, other: str) -> bool:
    """Of two names or globs."""
    return one == other or matches_any(one, [other]) or matches_any(other, [one])


class Notifier(Model):
    """Who is told of which events."""

    api_version: Literal["kubetide.dev/v1"]
    kind: Literal["Notifier"]
    metadata: Metadata
    spec: NotifierSpec
    status: JsonObject | None = Field(default=None, description="Written by kubetide; ignored on input.")
