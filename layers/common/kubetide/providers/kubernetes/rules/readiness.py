"""What the status of each kind says of its pods. Each function takes an object and the count in its spec."""

import re
from typing import Any, NamedTuple

from kubetide.model.base import JsonObject
from kubetide.model.text import counted, printable
from kubetide.policy.observed import Running
from kubetide.providers.kubernetes.rules.fields import value_at

_LONGEST_MESSAGE = 400
# A pod's name differs with each try, and is of no use, since the pod does not exist.
_BEFORE_THE_CAUSE = re.compile(r'^.*?(pods "[^"]*" is forbidden: |failed error: (?!pods ")|Internal error occurred: )')
_CNPG_HEALTHY = "Cluster in healthy state"
_CNPG_FAILURES = ("Cluster is unrecoverable", "Invalid cluster", "Unable to create", "Cluster has incomplete")


class Condition(NamedTuple):
    status: str | None = None
    message: str | None = None  # or its reason, if it has none
    generation: object = None

    def message_if(self, status: str) -> str | None:
        return self.message if self.status == status else None


def in_own_words(text: object) -> str | None:
    cause = _BEFORE_THE_CAUSE.sub("", str(text or ""))
    return printable(cause[:_LONGEST_MESSAGE]) + ("..." if cause[_LONGEST_MESSAGE:] else "") or None


def status_list(data: JsonObject, field: str) -> list[Any]:
    return found if isinstance(found := value_at(data, "status", field), list) else []


def condition(data: JsonObject, name: str) -> Condition:
    found = next((each for each in status_list(data, "conditions") if value_at(each, "type") == name), None)
    if found is None:
        return Condition()
    message = in_own_words(found.get("message") or found.get("reason") or f"{name} is {found.get('status')}")
    return Condition(found.get("status"), message, found.get("observedGeneration"))


def no_readiness(data: JsonObject, count: int) -> Running:
    return Running(pods=_number(data, "replicas"), cause="its kind reports no readiness", is_instant=True)


def replicated(data: JsonObject, count: int) -> Running:
    pods, is_seen = _number(data, "replicas"), _is_seen(data)
    refusal = condition(data, "ReplicaFailure").message_if("True") if is_seen else None
    terminating = _number(data, "terminatingReplicas")  # which Kubernetes counts from 1.35 on
    return Running(
        _number(data, "readyReplicas"), pods + terminating, is_seen and pods <= count, refusal, is_seen=is_seen
    )


def deployment(data: JsonObject, count: int) -> Running:
    """During a rollout, the pods that are ready may all be the old ones."""
    running = replicated(data, count)
    is_rolling_out = _number(data, "updatedReplicas") < _number(data, "replicas")
    is_updated = value_at(data, "spec", "paused") or not is_rolling_out
    cause = condition(data, "Progressing").message_if("False")
    return running._replace(
        is_current=running.is_current and bool(is_updated), cause=cause, stops_unready_first=not is_rolling_out
    )


def cron_job(data: JsonObject, count: int) -> Running:
    active = len(status_list(data, "active"))
    cause = f"it still has {counted(active, 'active run')}" if active and not count else None
    return Running(pods=active, cause=cause, is_instant=True)


def cron_workflow(data: JsonObject, count: int) -> Running:
    errors = (condition(data, name).message_if("True") for name in ("SpecError", "SubmissionError"))
    return cron_job(data, count)._replace(refusal=next(filter(None, errors), None))


def scaled_job(data: JsonObject, count: int) -> Running:
    paused = condition(data, "Paused").status
    is_current = paused is None or (paused == "True") == (count == 0)
    return Running(is_current=is_current, refusal=condition(data, "Ready").message_if("False"))


def rollout(data: JsonObject, count: int) -> Running:
    """One that is paused at a step, or aborted, serves with all its pods and may stay so."""
    phase, message, is_seen = _text(data, "phase"), in_own_words(_text(data, "message")), _is_seen(data)
    refusal = condition(data, "ReplicaFailure").message_if("True") or (message if phase == "Degraded" else None)
    ready, pods = _number(data, "availableReplicas"), _number(data, "replicas")
    return Running(ready, pods, is_seen and phase != "Progressing", refusal if is_seen else None, message)


def cnpg_cluster(data: JsonObject, count: int) -> Running:
    """Its phase stays healthy while it sleeps, and the annotation changes no generation. Waking ends the condition."""
    hibernation, phase, ready = condition(data, "cnpg.io/hibernation"), _text(data, "phase"), "readyInstances"
    if not count:
        return Running(_number(data, ready), 0, hibernation.status == "True", cause=hibernation.message)
    said = in_own_words(": ".join(filter(None, (phase, _text(data, "phaseReason")))))
    is_current = hibernation.status is None and phase in ("", _CNPG_HEALTHY)
    refusal = said if phase.startswith((*_CNPG_FAILURES, "Cluster cannot")) else None
    cause = hibernation.message or (None if phase == _CNPG_HEALTHY else said)
    return Running(_number(data, ready), _number(data, ready), is_current, refusal, cause)


def zalando_postgresql(data: JsonObject, count: int) -> Running:
    """It has only a phase, which is Running at 0 too."""
    phase = _text(data, "PostgresClusterStatus")
    cause = "its kind reports no count of ready pods" if phase == "Running" else f"its status is {phase or 'empty'}"
    return Running(is_current=phase == "Running" or not count, cause=in_own_words(cause))


def prometheus(data: JsonObject, count: int) -> Running:
    """Its counts are sums over the shards, and Available is true at 0 too."""
    available, shards = condition(data, "Available"), max(_whole(value_at(data, "spec", "shards")), 1)
    is_seen, pods = _is_seen(data, available.generation), _number(data, "replicas")
    refusal = condition(data, "Reconciled").message_if("False") if is_seen else None
    cause = None if available.status == "True" else available.message
    is_current = is_seen and pods <= count * shards
    return Running(_number(data, "availableReplicas") // shards, pods, is_current, refusal, cause)


def rabbitmq_cluster(data: JsonObject, count: int) -> Running:
    """Its generation moves on only after a success, so a failure may be an old one."""
    replicas, failure = condition(data, "AllReplicasReady"), condition(data, "ReconcileSuccess").message_if("False")
    ready = count if replicas.status == "True" else 0
    if not count:
        return Running(0, is_current=replicas.status != "True", cause=failure)
    return Running(ready, ready, _is_seen(data) and not failure, cause=failure or replicas.message_if("False"))


def elastic(data: JsonObject, count: int) -> Running:
    """Kibana's health is green at 0 too."""
    ready, health = _number(data, "availableNodes"), _text(data, "health")
    cause = in_own_words(f"its health is {health}") if health not in ("", "green") else None
    return Running(ready, max(ready, _number(data, "count")), _is_seen(data), cause=cause)


def strimzi(data: JsonObject, count: int) -> Running:
    """Ready is written after the pods are. `status.replicas` only repeats the spec."""
    ready = count if _is_seen(data) and condition(data, "Ready").status == "True" else 0
    return Running(ready, ready, _is_seen(data), cause=condition(data, "NotReady").message_if("True"))


def virtual_machine(data: JsonObject, count: int) -> Running:
    """Its observedGeneration is that of its running instance, and so says nothing while it is stopped."""
    is_ready = value_at(data, "status", "ready") is True or condition(data, "Ready").status == "True"
    exists = is_ready or value_at(data, "status", "created") is True
    phase = _text(data, "printableStatus")
    failure = condition(data, "Failure").message_if("True")
    return Running(int(is_ready), int(exists), phase != "Stopping", failure, in_own_words(phase))


def knative(data: JsonObject, count: int) -> Running:
    """A Service or a Revision. Ready stays true at 0, and `actualReplicas` counts the ready pods."""
    ready, pods = condition(data, "Ready"), _number(data, "actualReplicas")
    is_current = _is_seen(data) and ready.status != "Unknown"
    return Running(pods, pods, is_current, ready.message_if("False"), ready.message_if("Unknown"))


def _is_seen(data: JsonObject, observed: object = None) -> bool:
    """Argo writes the generation as text. With none at all, no controller has started a pod for an older one."""
    observed = observed or value_at(data, "status", "observedGeneration")
    return not str(observed).isdecimal() or int(str(observed)[:20]) >= data["metadata"].get("generation", 0)


def _whole(value: object) -> int:
    return value if type(value) is int and value > 0 else 0


def _number(data: JsonObject, field: str) -> int:
    return _whole(value_at(data, "status", field))


def _text(data: JsonObject, field: str) -> str:
    return str(value_at(data, "status", field) or "")
