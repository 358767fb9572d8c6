"""What CronTick and ScaleCluster do with their events, and the logs and metrics that they leave."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit
from pydantic import ConfigDict, Field

from kubetide.adapters.deadline import Deadline
from kubetide.api.dry_runs import asks_for_dry_run
from kubetide.controller.from_store import RECONCILE_SECONDS, reconcile_registered
from kubetide.controller.tick import Tick, tick
from kubetide.manifests.calendar import unknown_calendars, with_calendars
from kubetide.manifests.evaluation import evaluate
from kubetide.manifests.kinds import is_calendar
from kubetide.model.base import JsonObject, Model
from kubetide.model.errors import InvalidError, KubetideError, MalformedError, TooLargeError
from kubetide.model.findings import Finding, errors_in
from kubetide.model.limits import MAX_MANIFESTS, MAX_REPLY_BYTES
from kubetide.model.names import ObjectName
from kubetide.model.parsing import parse
from kubetide.model.sizes import first_that_fit
from kubetide.model.strict_json import load_json
from kubetide.model.times import Instant, format_time
from kubetide.policy.schedule import Schedule
from kubetide.registry.batches import check_in_time
from kubetide.reporting.history import Entry
from kubetide.reporting.results import Result
from kubetide.state.installation import Installation

logger = Logger(service="kubetide")

# Time to store the state and the history after the last write.
_SECONDS_TO_FINISH = 10
# The logs have the rest.
_BYTES_OF_RESULTS, _BYTES_OF_FINDINGS = 3_000_000, 500_000


class DryRunEvent(Model):
    dry_run: bool = False
    at: Instant | None = None
    manifests: list[JsonObject] | None = Field(default=None, min_length=1, max_length=MAX_MANIFESTS)


class Work(Model):
    """A message of the queue. Its minute is only for the logs, since a reconcile decides afresh."""

    model_config = ConfigDict(extra="ignore")

    cluster: ObjectName


def handle_tick(installation: Installation, event: object, context: Any) -> JsonObject:
    """A failure is returned and not raised: Lambda would retry it, and the next tick is only a minute away."""
    try:
        # Anything that looks like a dry run is read strictly, so that a typo in it never starts a real tick.
        if isinstance(event, dict) and {"dryrun", "manifests", "at"} & {key.lower().replace("_", "") for key in event}:
            asked = parse(DryRunEvent, event)
            if asked.dry_run:
                return _decisions(installation, asked, _deadline(context))
            if asked.manifests or asked.at:
                raise InvalidError('manifests and at need "dryRun": true; a real tick uses the store and the clock')
        if asks_for_dry_run(event):
            fix = 'for a dry run, send {"dryRun": true} as the whole event'
            raise InvalidError(f"nothing was done, because the event asks for a dry run in another way; {fix}")
        return run_tick(installation, _deadline(context))
    except KubetideError as failure:
        logger.error("the tick failed", code=failure.code, reason=failure.message)
        findings = [finding.model_dump() for finding in failure.findings]
        return {"error": {"code": failure.code, "message": failure.message, "findings": findings}}


def run_tick(installation: Installation, deadline: Deadline, *, metrics: bool = True) -> JsonObject:
    done = logged_tick(installation, deadline)
    results = done.report.results
    if metrics:
        overdue = {} if done.overdue is None else {"OverdueNotifiers": done.overdue}
        _count(installation, Ticks=1, FailingClusters=done.failing, **_scaled(results), **overdue)
    shown = {
        "results": first_that_fit(results, _BYTES_OF_RESULTS),
        "findings": first_that_fit(done.report.findings, _BYTES_OF_FINDINGS),
    }
    return done.report.model_copy(update=shown).model_dump() | {"due": done.due}


def logged_tick(installation: Installation, deadline: Deadline, *, everything: bool = False) -> Tick:
    done = tick(installation, deadline=deadline, everything=everything)
    _log(done.report.results, done.report.findings, done.endings)
    return done


def handle_work(installation: Installation, body: str, context: Any) -> None:
    """Only the store's failure is raised. A message that fails blocks its cluster's group until it is retried."""
    try:
        message = load_json(body.encode(errors="replace"))
        cluster = parse(Work, message).cluster
    except (InvalidError, MalformedError) as failure:
        logger.error("dropped a message that names no cluster", reason=failure.message)
        return
    if asks_for_dry_run(message | {"cluster": None}):
        logger.error("dropped a message that asks for a dry run, which only CronTick has", cluster=cluster)
        return
    deadline = min(_deadline(context), Deadline.after(RECONCILE_SECONDS))
    if deadline.has_passed:
        raise TimeoutError("no time is left for this message of the batch")
    try:
        done = reconcile_registered(installation, cluster, deadline)
    except Exception:
        logger.exception("the reconcile was not recorded, so its message comes again", cluster=cluster)
        raise
    _log(done.results, done.findings, done.endings)
    _count(installation, **_scaled(done.results))
    if done.notified:
        from kubetide.controller.sending import queue_for_delivery

        queue_for_delivery(installation, done.notified, "reconcile")


def _decisions(installation: Installation, asked: DryRunEvent, deadline: Deadline) -> JsonObject:
    at = asked.at or installation.now()
    schedules: Iterable[tuple[Schedule, list[Finding]]]
    if asked.manifests:
        schedules = _schedules_among(asked.manifests, deadline)
    else:
        configuration = installation.configuration()
        tainting = configuration.tainting
        stored = [
            *configuration.schedules,
            *(e for name, e in tainting.schedules.items() if name not in tainting.deleting),
        ]
        schedules = [(each, list(each.errors)) for each in stored]
    decisions, size = [], 1000
    for schedule, findings in schedules:
        outcome = {"desiredReplicas": "keep", "findings": [finding.model_dump() for finding in findings]}
        if not errors_in(findings):
            outcome = evaluate(schedule, findings, at).model_dump(exclude={"at"})
        targets = list(map(str, schedule.targets))
        decisions.append(
            {"schedule": schedule.name, "clusters": list(schedule.clusters), "targets": targets, **outcome}
        )
        size += len(json.dumps(decisions[-1])) + len(", ")
        if size > MAX_REPLY_BYTES:
            raise TooLargeError(f"the decisions pass Lambda's limit of {MAX_REPLY_BYTES:,} bytes; give fewer manifests")
    return {"at": format_time(at), "dryRun": True, "decisions": decisions}


def _schedules_among(manifests: Sequence[JsonObject], deadline: Deadline) -> Iterator[tuple[Schedule, list[Finding]]]:
    given = check_in_time(list(filter(is_calendar, manifests)), deadline)
    calendars = {each.name: each.calendar for each in given if each.calendar}
    for each in check_in_time(manifests, deadline):
        if schedule := each.any_schedule:
            missing = unknown_calendars(schedule, calendars, "in `manifests`")
            yield with_calendars(schedule, calendars, ""), [*each.findings, *missing]
        elif each.findings:
            raise InvalidError.of(each.findings)


def _deadline(context: Any) -> Deadline:
    return Deadline.of_invocation(context, reserve=_SECONDS_TO_FINISH)


def _log(results: Sequence[Result], findings: Sequence[Finding], endings: Sequence[Entry]) -> None:
    for result in results:
        if result.is_change or result.action == "failed":
            log = logger.info if result.is_change else logger.warning
            log(result.action, result=result.model_dump(exclude_none=True))
    for ending in endings:
        log = logger.warning if ending.action == "failed" else logger.info
        log(ending.action, result=ending.model_dump(exclude_none=True))
    for finding in findings:
        logger.warning(finding.message, code=finding.code)


def _scaled(results: Sequence[Result]) -> dict[str, int]:
    count = sum(result.action == "scaled" for result in results)
    return {"Scaled": count} if count else {}


def _count(installation: Installation, **values: int) -> None:
    if values:
        metrics = EphemeralMetrics(namespace="kubetide", service=installation.settings.installation)
        for name, value in values.items():
            metrics.add_metric(name, MetricUnit.Count, value)
        metrics.flush_metrics()
