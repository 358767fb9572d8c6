from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubetide.manifests.target_kinds import CRON_JOB, DEPLOYMENT, STATEFUL_SET
from tests.manifests.convert import models
from tests.manifests.convert.strategies import weekdays
from tests.support.convert import BASELINE, MONDAY, Converted, at, reference, sleep_info, workload

NIGHT = "Mon 22:00"
CACHE, DB_LABEL = reference("cache", "StatefulSet"), {"matchLabels": {"tier": "db"}}
WORKLOADS = [
    {"name": "web", "kind": DEPLOYMENT, "labels": {"env": "dev"}},
    {"name": "api", "kind": DEPLOYMENT, "labels": {}},
    {"name": "cache", "kind": STATEFUL_SET, "labels": {"tier": "db"}},
    {"name": "db", "kind": STATEFUL_SET, "labels": {"tier": "db", "env": "dev"}},
]


@st.composite
def sleep_infos(draw):
    zones = draw(st.sampled_from([["UTC"], ["Europe/Berlin"], ["UTC", "Asia/Kolkata"]]))
    clock = st.sampled_from(["00:00", "06:00", "08:30", "12:00", "20:00", "23:30"])
    entries = st.lists(
        st.sampled_from([reference("web"), CACHE, DB_LABEL, {"matchLabels": {"env": "dev"}}]), max_size=1
    )
    infos = []
    for number in range(draw(st.integers(1, 3))):
        sleep, wake = draw(st.lists(clock, min_size=2, max_size=2, unique=True))
        spec = {
            "weekdays": draw(weekdays),
            "sleepAt": sleep,
            "wakeUpAt": draw(st.sampled_from([wake, wake, wake, None])),
        }
        spec |= {"includeRef": draw(entries), "excludeRef": draw(entries), "timeZone": draw(st.sampled_from(zones))}
        infos.append(
            sleep_info(f"info-{number}", **spec, suspendDeployments=draw(st.sampled_from([True, True, False])))
        )
    return infos


@settings(max_examples=50)
@given(sleep_infos(), st.booleans())
def test_two_weeks_go_as_in_kube_green(infos, with_workloads):
    objects = [workload(each["name"], each["kind"].name, each["labels"]) for each in WORKLOADS if with_workloads]
    converted = Converted(*infos, *objects)
    for each in WORKLOADS:
        specs = [info["spec"] for info in infos]
        specs = [
            spec for spec in specs if models.kube_green_takes(spec, each["kind"].name, each["name"], each["labels"])
        ]
        actual = converted.changes(**each)
        if f'"{each["name"]}" are guessed' in converted.said:
            assert not with_workloads
        elif specs and not any(spec["wakeUpAt"] for spec in specs):
            assert {count for _, count in actual} == {0, None}
        else:
            readings = [False, True] if "which of them acted first" in converted.said else [False]
            assert actual in [models.changes(models.together(models.kube_green(specs, way))) for way in readings]


@pytest.mark.parametrize("excluded", [CACHE, DB_LABEL])
def test_what_one_sleep_info_excludes_may_sleep_by_another(excluded):
    converted = Converted(
        sleep_info(sleepAt="22:30", wakeUpAt="07:15", excludeRef=[excluded]),
        sleep_info("cache", sleepAt="22:45", wakeUpAt="07:00", suspendDeployments=False, includeRef=[CACHE]),
    )
    times = ("Mon 22:44", "Mon 22:45", "Tue 06:59", "Tue 07:00")
    assert converted.counts(*times, **WORKLOADS[2]) == [3, 0, 0, 3]
    assert converted.counts(*times) == [0, 0, 0, 0]
    assert converted.findings == []


def test_an_extra_sleep_lasts_until_the_next_wake_up_of_another_sleep_info():
    converted = Converted(
        sleep_info(sleepAt="02:00"), sleep_info("saturday", weekdays=6, sleepAt="02:00", wakeUpAt=None)
    )
    monday = at("Mon 08:00") + timedelta(days=7)
    assert converted.changes(at("Fri 08:00"))[:3] == [(at("Fri 08:00"), 3), (at("Sat 02:00"), 0), (monday, 3)]
    assert "sleeps until that one's next wakeUpAt" in converted.said


def test_only_the_sleep_info_that_stopped_a_workload_wakes_it():
    converted = Converted(sleep_info(), sleep_info("inner", sleepAt="22:00", wakeUpAt="06:00"))
    assert (converted.counts("Tue 07:00", "Tue 08:00"), converted.findings) == ([0, 3], [])


def test_where_the_outcome_depends_on_history_every_wake_up_counts():
    converted = Converted(sleep_info(), sleep_info("saturday", weekdays="6", sleepAt="18:00", wakeUpAt="10:00"))
    assert converted.counts("Sat 09:59", "Sat 10:00", "Sat 18:00") == [0, 3, 0]
    assert "which of them acted first" in converted.said


def test_a_holiday_can_be_added():
    infos = sleep_info(), sleep_info("lunch", sleepAt="12:00", wakeUpAt="13:00", includeRef=[DB_LABEL])
    for each in WORKLOADS:
        assert Converted(*infos, holiday="2027-03-23").counts("Mon 15:00", "Tue 15:00", **each) == [3, 0]


def test_an_included_name_narrows_only_its_own_kind():
    converted = Converted(sleep_info(includeRef=[reference("web")], suspendCronJobs=True, suspendStatefulSets=False))
    assert [converted.replicas(NIGHT, name) for name in ("web", "api")] == [0, BASELINE]
    assert [converted.replicas(NIGHT, "api", kind) for kind in (CRON_JOB, STATEFUL_SET)] == [0, BASELINE]


def test_without_a_wake_up_it_stops_workloads_and_then_leaves_them():
    converted = Converted(sleep_info(weekdays="0", sleepAt="23:58", wakeUpAt=None))
    assert converted.counts(*(MONDAY + timedelta(minutes=n) for n in (-3, -2, 2, 3))) == [None, 0, 0, None]
    assert "counts are not saved" in converted.said


def patch(kind, text, group="apps"):
    return {"target": {"group": group, "kind": kind}, "patch": text}


def test_a_patch_that_sets_the_replicas_takes_the_place_of_the_usual_one():
    patches = [
        patch("Deployment", "- path: /spec/replicas\n  op: replace\n  value: 1"),
        patch("CronJob", '[{"op": "add", "path": "/spec/suspend", "value": true}]', "batch"),
        patch("StatefulSet", "- {op: add, path: /spec/paused, value: true}"),
    ]
    converted = Converted(sleep_info(patches=patches))
    assert [converted.replicas(NIGHT, kind=kind) for kind in (DEPLOYMENT, CRON_JOB, STATEFUL_SET)] == [1, 0, BASELINE]
    assert [finding.fields for finding in converted.findings] == [["spec.patches[2]"]]


def by_label(key, value="x"):
    return {"matchLabels": {key: value}}


@pytest.mark.parametrize(
    ("sources", "schedules", "words"),
    [
        ([sleep_info(includeRef=[reference("a"), reference("b")])], 1, "warning: spec.includeRef: kube-green requires"),
        (
            [sleep_info(includeRef=[CACHE, reference("db", "StatefulSet")], suspendDeployments=False)],
            0,
            "error: spec.includeRef: kube-green requires both names at once",
        ),
        ([sleep_info(includeRef=[by_label("app", "a"), by_label("app", "b")])], 0, "all the labels at once"),
        ([sleep_info(excludeRef=[reference("api-*")])], 1, "takes only whole names"),
        ([sleep_info(excludeRef=[{"name": "api"}])], 1, "is honoured here"),
        ([sleep_info(excludeRef=[{"apiVersion": "apps/v1", "kind": "StatefulSet"}])], 1, "without a name"),
        ([sleep_info(suspendCronjobs=True)], 1, 'did you mean "suspendCronJobs"'),
        ([sleep_info(), sleep_info(weekdays="6", wakeUpAt=None, timeZone="CET")], 1, "as in January"),
        ([sleep_info(includeRef=[by_label(key)]) for key in "abcdefgh"], 0, "more than 200 ways"),
        ([sleep_info(sleepAt="*:*/5", wakeUpAt=None)], 0, "more often than"),
        ([sleep_info(sleepAt="8pm")], 0, "error: spec.sleepAt: must be hours:minutes"),
        ([sleep_info(sleepAt="25:00")], 0, 'the hour "25"'),
        ([sleep_info(weekdays="fri#3")], 0, "takes no #"),
        ([sleep_info(sleepAt="8:00")], 0, "must differ from sleepAt"),
        ([sleep_info(sleepAt="*:*/10", wakeUpAt="*:30")], 0, "error: spec.wakeUpAt: must differ from sleepAt in every"),
        ([sleep_info(sleepAt="*/4:00", wakeUpAt="*/6:00")], 0, "must differ from sleepAt in every minute"),
        ([sleep_info(suspendDeployments=False, suspendStatefulSets=False)], 0, "puts no Deployment"),
    ],
)
def test_what_is_not_carried_over_is_named(sources, schedules, words):
    converted = Converted(*sources)
    assert len(converted.manifests) == schedules
    assert words in converted.said
