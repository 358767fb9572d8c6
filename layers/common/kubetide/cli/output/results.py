"""The results of a reconcile and the states of targets, as tables."""

from collections import Counter
from collections.abc import Sequence

from kubetide.cli.output.printing import print_table, tell
from kubetide.policy.states import SETTLED
from kubetide.reporting.results import Result
from kubetide.reporting.status import StatusReport

_IN_A_DRY_RUN = {"scaled": "would scale", "tainted": "would taint"}


def shown_count(count: int | None, field: str | None) -> str | None:
    """An autoscaler's minimum must not be taken for the workload's count."""
    return None if count is None else f"min={count}" if field else str(count)


def print_results(results: Sequence[Result], *, dry_run: bool) -> None:
    if results:
        print_table(
            ("CLUSTER", "KIND", "NAMESPACE", "NAME", "ACTION", "FROM", "TO", "STATE", "REASON"),
            [
                (
                    *(each.cluster, each.kind, each.namespace, each.name),
                    _IN_A_DRY_RUN.get(each.action, each.action) if dry_run else each.action,
                    *(shown_count(count, each.field) for count in (each.from_, each.to)),
                    each.state,
                    _reason_and_cause(each),
                )
                for each in results
            ],
        )
    counts = Counter(each.action for each in results)
    summary = ", ".join(f"{count} {action}" for action, count in counts.items()) or "no workloads"
    states = Counter(each.state for each in results if each.state and each.action != "failed" and not dry_run)
    if unsettled := [f"{count} {state}" for state, count in states.items() if state not in SETTLED]:
        summary += f"; not settled: {', '.join(unsettled)}"
    if dry_run:
        summary = (
            summary.replace("scaled", "to scale").replace("tainted", "to taint") + " (dry run: nothing was changed)"
        )
    tell(summary)


def print_status(report: StatusReport, namespace: str | None) -> None:
    """The cluster and the namespace are left out where the call has named them."""
    rows = [each.model_dump() for each in report.items]
    fields = ["cluster"] if len({row["cluster"] for row in rows}) > 1 else []
    fields += ["kind", *([] if namespace else ["namespace"]), "name", "desired", "ready", "state", "message"]
    if rows:
        print_table(list(map(str.upper, fields)), [[row[field] for field in fields] for row in rows])
    else:
        tell("no schedule claims a workload here")


def _reason_and_cause(result: Result) -> str:
    is_news = result.state not in SETTLED and result.message not in result.reason
    return f"{result.reason}; {result.message}" if is_news else result.reason
