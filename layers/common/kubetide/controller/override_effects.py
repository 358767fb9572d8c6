"""What an override would do, read live."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from kubetide.adapters.deadline import Deadline
from kubetide.adapters.errors import ClusterError
from kubetide.controller.from_store import job_to_look_at
from kubetide.controller.planning import Task
from kubetide.controller.status import Selection, failures_in, look_without_writing
from kubetide.controller.survey import observe, survey_of
from kubetide.model.findings import Finding, warning
from kubetide.model.text import did_you_mean, first_of, quote
from kubetide.policy.decision import Decider
from kubetide.policy.observed import Key
from kubetide.policy.schedule import Override
from kubetide.providers.catalog import Providers
from kubetide.reporting.results import Result
from kubetide.state.installation import Installation


def effects_of(
    installation: Installation, cluster: str, override: Override, deadline: Deadline
) -> tuple[list[Result], list[Finding]]:
    """A result for each target that it reaches, and for the dependencies that change with them."""
    job, state = job_to_look_at(installation, cluster)
    job = replace(job, policy=replace(job.policy, overrides=[*job.policy.overrides, override]), deadline=deadline)
    decider = Decider(job.policy, job.at)
    try:
        with job.reach() as reach:
            providers = Providers(reach)
            survey = survey_of(job, providers, decider, observe(job, providers, decider))
    except ClusterError as failure:
        return [], [
            warning("unread", f"what it affects is not known, since {cluster} cannot be read: {failure.message}")
        ]
    done = look_without_writing(job, survey, state.errors_by_schedule.get(""))
    claimed = [task for task in done.tasks if decider.claimants(task.target)]
    reached = {task.key: task for task in claimed if override in _overrides_on(task, decider)}
    needed = survey.order.dependencies_of(reached)
    shown = (
        each for each in done.tasks if each.key in reached or (each.key in needed and each.plan.action == "scaled")
    )
    unread = failures_in(cluster, survey, Selection(override.namespace, override.schedule), reached.values())
    results = [*unread, *(Result.of(cluster, each.key, each.plan, done.statuses[each.key]) for each in shown)]
    findings = [*_outranking(override, list(reached.values()), decider)]
    return results, findings if results else [_affects_nothing(cluster, override, claimed)]


def _overrides_on(task: Task, decider: Decider) -> list[Override]:
    return decider.overrides_on(task.key.namespace, decider.claimants(task.target))


def _outranking(override: Override, tasks: Sequence[Task], decider: Decider) -> Iterator[Finding]:
    outranked = defaultdict[Override, list[Key]](list)
    for task in tasks:
        with suppress(ValueError):  # which has made its plan fail
            baseline = task.target.baseline()
            counts = {each: each.desired.resolve(baseline) for each in (override, *_overrides_on(task, decider))}
            if (winner := max(counts, key=counts.__getitem__)) != override:
                outranked[winner].append(task.key)
    for other, keys in outranked.items():
        fix = f"`kubetide delete override {other.id}` cancels that"
        yield warning("outranked", f"for {first_of(keys)} the highest wins, which is {other}; {fix}")


def _affects_nothing(cluster: str, override: Override, claimed: Sequence[Task]) -> Finding:
    namespaces, namespace = {task.key.namespace for task in claimed}, override.namespace
    who = f"{override.schedule} claims no" if override.schedule else "no schedule claims a"
    where = f"the namespace {quote(namespace)} of {cluster}" if namespace else cluster
    fix = did_you_mean(namespace, namespaces) if namespace and namespace not in namespaces else ""
    return warning("matches_nothing", f"it affects nothing, since {who} workload in {where}{fix}")
