"""What schedules would save on a cluster as it is now. It only reads."""

from dataclasses import dataclass, field, replace

from kubetide.adapters.errors import ClusterError
from kubetide.controller.forecast import forecast
from kubetide.controller.job import Job
from kubetide.controller.metering import Meter
from kubetide.controller.survey import observe
from kubetide.manifests.target_kinds import NODE_KINDS
from kubetide.model.findings import Finding, error, warning
from kubetide.policy.decision import Decider
from kubetide.policy.plan import Plan
from kubetide.providers.catalog import Providers
from kubetide.reporting.results import Result
from kubetide.reporting.savings.lines import Table, add_to
from kubetide.reporting.savings.pages import Reading

_NODES_MUST_BE_EMPTY = (
    "nodes are counted as if they could go on time; pods that no schedule stops keep them, "
    "which `kubetide tick --dry-run --at` shows"
)


@dataclass
class Estimate:
    cluster: str
    totals: Table = field(default_factory=dict)  # in seconds
    reading: Reading = field(default_factory=Reading)  # for its labels, and the workloads without requests
    findings: list[Finding] = field(default_factory=list)


def estimate(job: Job, minutes: int) -> Estimate:
    """From the job's time on. What is asleep now counts with its baseline, whichever installation holds it."""
    decider, done = Decider(replace(job.policy, adopt=True), job.at), Estimate(job.cluster)
    try:
        with job.reach() as reach:
            providers = Providers(reach)
            inventory = observe(replace(job, holds={}, search=False), providers, decider)
    except ClusterError as failure:
        return replace(done, findings=[error("not_read", f"{job.cluster}: {failure.message}")])
    meter, notes = Meter(decider, {}), dict[str, None]()
    for target, plan, _, length in forecast(providers, decider, inventory.targets, minutes):
        if why := _why_not_counted(plan):
            notes[f"{target.key}: {why}"] = None
        elif plan.action != "skipped" and (usage := meter.usage_of(target)):
            add_to(done.totals, rows := meter.once_settled(target, usage, plan), length * 60)
            notes |= {_NODES_MUST_BE_EMPTY: None} if rows and target.key.kind in NODE_KINDS else {}
    failures = (Result.of_failure(job.cluster, each) for each in inventory.problems.failures)
    done.findings += [error("not_read", f"{job.cluster}: {each}") for each in failures]
    done.findings += [warning(each.code, f"{job.cluster}: {each}") for each in inventory.problems.warnings]
    done.findings += [warning("not_counted", f"{job.cluster}: {each}") for each in notes]
    return replace(done, reading=meter.reading)


def _why_not_counted(plan: Plan) -> str | None:
    if plan.action == "failed" or plan.waits_for:
        return plan.reason
    return next((each.message for each in plan.warnings if each.code == "no_baseline" and not plan.after), None)
