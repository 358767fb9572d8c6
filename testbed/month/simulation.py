"""Real ticks by a simulated clock, with something going wrong each day."""

import json
import os
import random
import secrets
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from unittest import mock

from kubetide.api.fleet import fleet_router
from kubetide.api.resolver import Resolver
from kubetide.controller.from_store import reconcile_registered
from kubetide.controller.tick import tick
from kubetide.state.installation import Installation
from testbed.aws import aws
from testbed.cloud import cloud
from testbed.lambdas import call
from testbed.live_cluster import LiveCluster
from testbed.month.site import MeteredSite
from testbed.proxy import Proxy, Reply, Request, failure, proxy

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
# Berlin's clocks go forward on 31 March. The year is far ahead, so that no record has expired.
MARCH = datetime(2047, 3, 1, tzinfo=UTC)


class _Killed(BaseException):
    pass


class MeteredDays:
    """While nothing is under way, it ticks only every `resync` or 15 minutes, and all that it plans falls on those."""

    def __init__(self, site: MeteredSite, front: Proxy, start: datetime, resync: int, work: Path) -> None:
        self.site, self.front, self.now, self._start, self._stride = site, front, start, start, min(resync, 15)
        self.happened, self._plans = Counter[str](), dict[datetime, list[Callable[[], object]]]()
        self._down_until = self._unreachable_until = start
        self._chance: random.Random | None = None
        self._installation = Installation(allow_local=True, now=lambda: self.now)
        self._routes, self._file = Resolver(fleet_router(self._installation)), work / "manifests.json"
        self._file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": site.manifests()}))
        self._request("POST", "/v1/apply", {"manifests": site.manifests()})
        front.hook = self._answer

    def disturb(self, seed: int, days: int) -> None:
        """Each night has two of these, in turn. One has an outage that is too long to be counted."""
        self._chance = chance = random.Random(seed)
        kinds = [self._override, self._drift, self._stop_for_25_minutes, self._cut_off]
        for day in range(days):
            evening, night = (self._start + timedelta(days=day, hours=hour) for hour in (20, 1))
            for number, earliest in enumerate((night, evening)):
                at = earliest + chance.randrange(0, 60, self._stride) * MINUTE
                kind = (
                    self._stop_for_3_hours
                    if (day, number) == (days // 2, 0)
                    else kinds[(2 * day + number + day // 2) % 4]
                )
                self._plans.setdefault(at, []).append(kind)

    def run(self, days: int) -> None:
        """The last tick is at the very end, to count the last minutes."""
        end = self._start + timedelta(days=days)
        while True:
            planned = [each() for each in self._plans.pop(self.now, ())]
            is_busy = self.now >= self._down_until and self._tick(is_last=self.now == end)
            if self.now == end:
                return
            if is_moving := bool(planned or is_busy):
                self.site.look()
            minutes = 1 if is_moving else self._stride - (self.now - self._start) // MINUTE % self._stride
            self.site.count(minutes, is_unseen=self.now < self._down_until - HOUR)
            self.now += minutes * MINUTE
            if is_moving and self.site.aws.step():
                self.site.look()

    def savings(self, days: int) -> dict[str, float]:
        since, until = self._start.date(), self._start.date() + timedelta(days=days)
        report = self._request("GET", f"/v1/savings?since={since}&until={until}&by=label:team")
        return _figures(report) | {"unobservedHours": report["unobservedHours"]}

    def estimate(self, days: int) -> dict[str, float]:
        flags = ("-f", self._file, "--from", self._start.date(), "--days", days, "--by", "label:team", "-o", "json")
        ran = subprocess.run(_command("estimate", *flags), capture_output=True, check=True)
        return _figures(json.loads(ran.stdout))

    def _tick(self, *, is_last: bool) -> bool:
        """Whether anything is on its way."""
        chance, writes = self._chance, self._writes()
        before = self.happened.copy()
        if chance and self.now.minute == 0 and self.now.hour in (7, 19) and chance.random() < 0.5:
            self._kill_after_a_write()
        if chance and chance.random() < 0.02:
            self._die_in_the_store(chance.randrange(3))
        elif chance and chance.random() < 0.02:
            self._double()
        was_disturbed = self.happened != before  # then the tick may find its work done, and AWS still has to follow
        done = tick(self._installation, everything=is_last)
        self.happened["reconciles"] += len(done.due)
        results = done.report.results
        is_unsettled = any(each.state not in ("ready", "asleep") or each.action == "scaled" for each in results)
        return is_unsettled or was_disturbed or self._writes() != writes or self.now <= self._unreachable_until

    def _writes(self) -> int:
        self.happened["writes"] += self.front.count("PATCH")
        self.front.requests.clear()
        return self.happened["writes"]

    def _override(self) -> None:
        self.happened["overrides"] += 1
        wake = {"replicas": "baseline", "until": (self.now + 2 * HOUR).isoformat()}
        self._request("POST", f"/v1/clusters/dev/namespaces/{self.site.namespaces['shop']}/overrides", wake)

    def _drift(self) -> None:
        """During an override, so that its pods have nodes to run on. Nobody sees it until the next resync."""
        self._override()
        self._plans.setdefault(self.now + HOUR + MINUTE * self._stride, []).append(self._wake_by_hand)

    def _wake_by_hand(self) -> None:
        self.happened["drifts"] += 1
        self.site.plane.patch(f"{self.site.paths['blog']}/scale", {"spec": {"replicas": 1}})
        self._down_until = self.now + self._stride * MINUTE

    def _stop_for_25_minutes(self) -> None:
        self.happened["outages of kubetide"] += 1
        self._down_until = self.now + 25 * MINUTE

    def _stop_for_3_hours(self) -> None:
        self.happened["outages of kubetide"] += 1
        self._down_until = self.now + 3 * HOUR

    def _cut_off(self) -> None:
        self.happened["outages of the API server"] += 1
        self._unreachable_until = self.now + 3 * MINUTE

    def _answer(self, request: Request) -> Reply | None:
        return failure(503, retry_after="0") if self.now < self._unreachable_until else None

    def _double(self) -> None:
        """Two at once, and then one whose clock is behind."""
        self.happened["doubled reconciles"] += 1
        late = Installation(allow_local=True, now=lambda: self.now - timedelta(seconds=40))
        with ThreadPoolExecutor() as threads:
            list(threads.map(reconcile_registered, [self._installation] * 2, ["dev"] * 2))
        reconcile_registered(late, "dev") if self.now.minute % 15 else None

    def _die_in_the_store(self, commits: int) -> None:
        store, left = self._installation.store, iter(range(commits))
        commit = store.commit

        def commit_or_die(changes: Any) -> None:
            if next(left, None) is None:
                raise _Killed
            commit(changes)

        try:
            with mock.patch.object(store, "commit", commit_or_die):
                reconcile_registered(self._installation, "dev")
        except _Killed:
            self.happened["reconciles that died between two records"] += 1
        else:
            self.happened["extra reconciles"] += 1

    def _kill_after_a_write(self) -> None:
        def answer(request: Request) -> Reply | None:
            reply = self._answer(request) or request.forward()
            if request.method == "PATCH":
                process.kill()
            return reply

        self.front.hook = answer
        process = subprocess.Popen(
            _command("tick", "--at", self.now.isoformat()), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self.happened["reconciles killed with SIGKILL"] += process.wait() < 0
        self.front.hook = self._answer

    def _request(self, method: str, target: str, body: Any = None) -> Any:
        status, reply = call(self._routes, method, target, body)
        assert status == 200, reply
        return reply


@contextmanager
def metered_days(live: LiveCluster, start: datetime, resync: int = 5) -> Iterator[MeteredDays]:
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(aws())
        site = MeteredSite(live, stack.enter_context(cloud(live)))
        stack.callback(site.remove)
        front = stack.enter_context(proxy(live.plane))
        settings = {
            "KUBECONFIG": front.kubeconfig,
            "KUBETIDE_DB": work / "store.db",
            "KUBETIDE_INSTALLATION": f"month-{secrets.token_hex(3)}",
            "KUBETIDE_RESYNC_MINUTES": resync,
        }
        stack.enter_context(mock.patch.dict(os.environ, {name: str(value) for name, value in settings.items()}))
        yield MeteredDays(site, front, start, resync, work)


def _command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "kubetide", *map(str, arguments)]


def _figures(report: dict[str, Any]) -> dict[str, float]:
    parts = [("", report["total"]), *((f"{each.pop('key')} ", each) for each in report["items"])]
    return {
        f"{team}{figure}.{name}": value
        for team, figures in parts
        for figure, hours in figures.items()
        for name, value in hours.items()
    }
