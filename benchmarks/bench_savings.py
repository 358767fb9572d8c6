"""A month's report over 1,000 clusters and 10,000 namespaces, from ManageFleet's handler in a new process.

Each namespace has six labels and a name of its own, and sleeps each night. Three in a cluster are also raised each day,
one is woken by an override, and the nodes and a database go. The pages are made by the ledger's own rule. On moto the
time is the function's own CPU time, since moto's is no guide to DynamoDB's.
"""

import json
import random
import tempfile
from collections.abc import Iterator
from datetime import date, timedelta

from benchmarks.child import invoke, wait_for_moto
from benchmarks.report import Figure
from kubetide.adapters.store.base import Record
from kubetide.manifests.prices import Prices
from kubetide.model.limits import MAX_REPLY_BYTES
from kubetide.policy.usage import Size, Unit
from kubetide.reporting.savings.ledger import start_of
from kubetide.reporting.savings.pages import DAY, LedgerPage, Reading, turned_to_a_new_day, with_reading
from kubetide.state.installation import Installation
from kubetide.state.packed import pack
from kubetide.state.settings import Settings
from testbed.lambdas import http_event
from testbed.stack import stack

CLUSTERS, NAMESPACES_A_CLUSTER, DAYS = 1000, 10, 31
FIRST = date(2047, 3, 1)
_PRICES = Prices(cpu_hour=0.04, gib_hour=0.005, instances={"m6i.large": 0.096, "db.t4g.medium": 0.065})


def figures() -> Iterator[Figure]:
    wait_for_moto()
    records = [record for number in range(CLUSTERS) for record in _month_of(number)]
    yield Figure("a cluster's page for a day", len(records[1].body), "bytes")
    with tempfile.TemporaryDirectory() as work, stack() as settings:
        stores = {"SQLite": Settings(db=f"{work}/store.db"), "moto": Settings(table=settings["KUBETIDE_TABLE"])}
        for name, each in stores.items():
            Installation(each).store.append(records)
            named = {"KUBETIDE_DB": each.db or "", "KUBETIDE_TABLE": each.table or ""}
            for by, items in (("namespace", CLUSTERS * NAMESPACES_A_CLUSTER + 1), ("label:team", 41)):
                (ran,) = invoke("manage_fleet", [http_event("GET", f"/v1/savings?month={FIRST:%Y-%m}&by={by}")], named)
                report = json.loads(ran.reply["body"])
                assert (len(report.get("items", ())), report.get("continue")) == (items, None), str(report)[:500]
                seconds = ran.seconds if name == "SQLite" else ran.cpu_seconds
                yield Figure(f"by {by} on {name}", seconds, "s", f"{sum(ran.aws_calls.values())} AWS calls", at_most=5)
                yield Figure("  its peak memory", ran.peak_megabytes, "MB", at_most=256)
                yield Figure("  its reply", len(json.dumps(ran.reply)) / 2**20, "MiB", at_most=MAX_REPLY_BYTES / 2**20)


def page_bytes() -> int:
    return len(list(_month_of(0))[1].body) + 100


def _month_of(number: int) -> Iterator[Record]:
    """Every day is alike, so one is worked out and then moved."""
    page, chance = _a_day(number), random.Random(number)
    for day in range(DAYS + 1):
        start, factor = start_of(FIRST) + day * DAY, chance.uniform(0.9, 1.1)
        totals = [(line, tuple(round(each * factor, 6) for each in amounts)) for line, amounts in page.totals]
        times = {"at": start + DAY - 120, "carried": (start - 120, start), "counted": [(start, start + DAY - 120)]}
        moved = page.model_copy(update=times | {"totals": totals})
        yield pack(f"ledger/{FIRST + timedelta(days=day)}", f"cluster-{number}", moved)


def _a_day(number: int) -> LedgerPage:
    chance, night, noon = random.Random(number), Reading(), Reading()
    for each in range(NAMESPACES_A_CLUSTER):
        name, pods = f"shop-{number}-{each}", chance.randrange(5, 30)
        amounts = (pods, pods * chance.randrange(1, 40) / 20, pods * chance.randrange(1, 32) / 8, 0)
        night.found["freed", name, f"nights-{each}", ""] = amounts
        noon.found |= {("added", name, "lunch", ""): amounts} if each < 3 else {}
        night.found |= {("keptAwake", name, f"nights-{each}", ""): amounts} if each == 0 else {}
        night.labels[name] = {
            "team": f"team-{chance.randrange(40)}",
            "env": "dev",
            "cost-center": str(chance.randrange(10**5)),
            "istio-injection": "enabled",
            "pod-security.kubernetes.io/enforce": "baseline",
            "app.kubernetes.io/managed-by": "Helm",
        }
    night.found["nodes", "", "nodes", "m6i.large"] = (9, 18, 68.4, 0)
    night.found["databases", "", "data", "db.t4g.medium"] = (1, 0, 0, 0)
    night.nodes = {"NodeGroup general": [Unit(1, Size(2, 7.6, 0), "m6i.large")]}
    night.left, noon.left = night.found, noon.found
    page = with_reading(LedgerPage(at=DAY - 120, patience=3600), night, DAY - 120, 3600, _PRICES)
    page = turned_to_a_new_day(page)
    for hour in range(24):
        page = with_reading(page, noon if 8 <= hour < 20 else night, DAY + hour * 3600 + 180, 3600, _PRICES)
    return page
