"""The example fleet, against hours and holidays that are written out here."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

import pytest

from kubetide.cli.manifests import clusters_in, read_whole_set
from kubetide.controller.from_files import place
from kubetide.manifests.target_kinds import DEPLOYMENT
from kubetide.policy.decision import Decider, Policy
from kubetide.policy.observed import Key
from kubetide.policy.targets import Marks
from testbed.lambdas import ROOT
from tests.support.manifests import utc

EXAMPLE, BASELINE = ROOT / "examples/teams/fleet.yaml", 6
# The weekdays of 2027 on which each office is closed.
CLOSED = {
    "berlin": "01-01 03-08 03-26 03-29 05-06 05-17 12-24 12-27 12-28 12-29 12-30 12-31",
    "new-york": "01-01 01-18 02-15 05-31 06-18 07-05 09-06 11-11 11-25 12-24 12-31",
    "tokyo": "01-01 01-11 02-11 02-23 03-22 04-29 05-03 05-04 05-05 07-19 08-11 09-20 09-23 10-11 11-03 11-23 "
    "12-29 12-30 12-31",
}
OFFICES = {"berlin": ("Europe/Berlin", 8, 0), "new-york": ("America/New_York", 7, 2), "tokyo": ("Asia/Tokyo", 9, 0)}


def in_office(office, at):
    zone, opens, closed_count = OFFICES[office]
    wall = at.astimezone(ZoneInfo(zone))
    is_open = wall.weekday() < 5 and opens <= wall.hour < opens + 12 and f"{wall:%m-%d}" not in CLOSED[office]
    return BASELINE if is_open else closed_count


def search(at):
    is_away = date(2027, 6, 14) <= at.astimezone(ZoneInfo("Europe/Berlin")).date() <= date(2027, 6, 18)
    return 0 if is_away else in_office("berlin", at)


@pytest.mark.parametrize(
    ("cluster", "namespace", "office", "expected"),
    [
        *(("dev", "team", office, lambda at, office=office: in_office(office, at)) for office in OFFICES),
        ("dev", "search", "berlin", search),
        ("dev", "unlabelled", "", lambda at: BASELINE * (at.weekday() < 5)),
        ("dev", "kube-system", "berlin", lambda at: None),
        ("prod", "shop", "", lambda at: 24 if utc("2027-11-25T23:00") <= at < utc("2027-11-30T05:00") else BASELINE),
        ("prod", "team", "berlin", lambda at: None),
    ],
)
def test_its_counts_in_each_hour_of_a_year(cluster, namespace, office, expected):
    manifests = read_whole_set([str(EXAMPLE)])
    schedules = place([each.schedule for _, each in manifests if each.schedule], clusters_in(manifests), None)[cluster]
    start, marks = utc("2027-01-01T05:00"), Marks({}, namespace_labels={"office": office})
    claims = Decider(Policy("default", schedules), start).claims(Key(DEPLOYMENT, namespace, "web"), marks)
    claimants = [claim.schedule for claim in claims]
    for at in (start + timedelta(hours=hour) for hour in range(364 * 24 + 10 if claimants else 1)):
        chosen = claimants and Decider(Policy("default", claimants), at).choose(namespace, claimants, BASELINE)
        assert (chosen.desired.resolve(BASELINE) if chosen else None) == expected(at), at


def test_it_has_no_warning_and_fits_on_two_screens(cli):
    assert cli("validate", "--strict", EXAMPLE).code == 0
    assert len(EXAMPLE.read_text().splitlines()) <= 100
