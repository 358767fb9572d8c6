"""Jobs from manifests alone, with no store."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from kubetide.adapters.errors import ClusterError
from kubetide.adapters.kubernetes.client import KubeClient
from kubetide.adapters.parallel import in_parallel
from kubetide.controller.job import Job
from kubetide.manifests.cluster import Cluster
from kubetide.manifests.cluster_matching import Placer
from kubetide.policy.decision import Policy
from kubetide.policy.graph import graph_of
from kubetide.policy.schedule import Schedule, TaintingSchedule
from kubetide.state.cluster_state import usual_kinds
from kubetide.state.settings import Settings


def place(
    schedules: Sequence[Schedule], clusters: Mapping[str, Cluster], current: Callable[[], str]
) -> dict[str, list[Schedule]]:
    """The schedules of each cluster, with those that skip it. One that names none runs on the `current` one."""
    placer, placed = Placer(clusters), defaultdict[str, list[Schedule]](list)
    for schedule in schedules:
        if schedule.cluster_selector:
            names: Sequence[str] = [*placer.clusters_of(schedule), *placer.skipping(schedule)]
        else:
            names = schedule.clusters or ([current()] if schedule.targets or _taints_nodes(schedule) else [])
        for name in names:
            placed[name].append(schedule)
    return dict(placed)


def jobs_from_files(
    schedules: Sequence[Schedule],
    placed: Mapping[str, Sequence[Schedule]],
    open_cluster: Callable[[str], KubeClient],
    at: datetime,
    *,
    settings: Settings,
    protected: Collection[str] = (),
    adopt: bool = False,
) -> list[Job]:
    """One for each cluster. Other files may hold other workloads, so only what these schedules hold is released."""
    policy = Policy(
        installation=settings.installation,
        schedules=(),
        protected=settings.all_protected_namespaces,
        adopt=adopt,
        releases_only=frozenset(each.label for each in schedules),
        broken=frozenset(each.label for each in schedules if each.errors),
    )

    def try_to_open(cluster: str) -> KubeClient | ClusterError:
        try:
            return open_cluster(cluster)
        except ClusterError as failure:
            return failure

    clients = dict(zip(placed, in_parallel(try_to_open, placed), strict=True))
    at_address = defaultdict[str, set[str]](set)
    for name, each in clients.items():
        if isinstance(each, KubeClient):
            at_address[each.address] |= {schedule.label for schedule in placed[name]}

    def job(cluster: str) -> Job:
        client, own = clients[cluster], placed[cluster]
        here = at_address[client.address] if isinstance(client, KubeClient) else ()
        leaves = frozenset(here) - {each.label for each in own}
        skipped = [each for each in own if cluster in protected and each.avoids_protected]
        scaling = [each for each in own if not isinstance(each, TaintingSchedule) and each not in skipped]
        tainting = [each for each in own if isinstance(each, TaintingSchedule)]
        own_policy = replace(
            policy,
            schedules=scaling,
            leaves=leaves,
            graph=graph_of(scaling, (), skipped),
            taint_schedules=tainting,
            is_protected=cluster in protected,
            skipped=skipped,
        )
        kinds = {(target.api_version, target.kind.name): set[str]() for each in skipped for target in each.targets}
        kinds |= usual_kinds() if scaling or skipped else {}
        return Job(cluster, partial(_opened, client), own_policy, at, kinds, search=True)

    return list(map(job, placed))


def _taints_nodes(schedule: Schedule) -> bool:
    return isinstance(schedule, TaintingSchedule) and schedule.nodes is not None


def _opened(client: KubeClient | ClusterError) -> KubeClient:
    if isinstance(client, ClusterError):
        raise client
    return client
