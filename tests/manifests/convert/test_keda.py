import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.manifests.convert import models
from tests.manifests.convert.strategies import triggers, zone_sets
from tests.support.convert import BASELINE, Converted, at, cron, scaled_object

NOON, NIGHT = at("Mon 12:00"), at("Mon 22:00")


@settings(max_examples=40)
@given(zone_sets.flatmap(triggers), st.integers(0, 2), st.integers(4, 9))
def test_two_weeks_go_as_in_keda(given_triggers, lowest, highest):
    source = scaled_object(*given_triggers, minReplicaCount=lowest, maxReplicaCount=highest)
    assert Converted(source).changes() == models.changes(list(models.keda(source["spec"])))


@pytest.mark.parametrize(
    ("others", "spec", "at_night"),
    [
        ([], {}, 0),
        ([{"type": "cpu"}], {}, 0),
        ([], {"minReplicaCount": 2, "idleReplicaCount": 0}, 0),
        ([], {"minReplicaCount": 2}, 0),
        ([cron("0 6 * * *", "0 23 * * *", "4")], {}, 0),
    ],
)
def test_a_trigger_that_asks_for_0_starts_nothing(others, spec, at_night):
    converted = Converted(scaled_object(cron(), cron("0 20 * * *", "0 8 * * *", "0"), *others, **spec))
    assert converted.counts(NOON, NIGHT) == [5, at_night]
    assert "KEDA 2.16 and later refuse 0" in converted.said


def test_the_schedules_for_two_zones_are_meant_to_overlap(cli):
    manifests = Converted(scaled_object(cron(timezone="Europe/Berlin"), cron(timezone="America/New_York"))).manifests
    assert len(manifests) == 2
    assert cli("validate", "--strict", "-", stdin="\n---\n".join(map(json.dumps, manifests))).code == 0


def test_a_schedule_that_would_never_start_its_workload_is_named():
    assert "never starts the workload" in Converted(scaled_object(cron(replicas="0"))).said


def test_the_forms_of_keda_1_and_a_zone_from_the_flag_are_read():
    trigger = cron()
    del trigger["metadata"]["timezone"]
    converted = Converted(scaled_object(trigger, scaleTargetRef={"deploymentName": "web"}), timezone="Asia/Tokyo")
    assert converted.counts("Mon 10:59", "Mon 11:00") == [5, 0]


def test_a_daily_end_keeps_the_weekend_up_as_keda_does_and_says_so():
    converted = Converted(scaled_object(cron("0 8 * * 1-5", "0 20 * * *")))
    assert converted.replicas(NOON + timedelta(days=5)) == 5
    assert "do not take turns" in converted.said


@pytest.mark.parametrize(
    ("start", "end", "agrees"),
    [("0 0 1 * *", "0 0 5 * *", True), ("0 0 28 * *", "0 0 2 * *", True), ("0 8 1 * *", "0 20 * * *", False)],
)
def test_monthly_triggers_are_kept_as_written_with_a_warning_if_they_differ(start, end, agrees):
    converted = Converted(scaled_object(cron(start, end)))
    assert converted.manifests[0]["spec"]["windows"] == [{"start": start, "end": end, "desiredReplicas": 5}]
    assert (not converted.findings) == agrees


def test_a_stepped_day_of_the_month_matches_beside_a_weekday():
    converted = Converted(scaled_object(cron("0 8 */2 * wed", "0 20 */2 * wed")))
    assert [converted.replicas(NOON + timedelta(days=day)) for day in range(5)] == [0, 5, 5, 5, 0]


@pytest.mark.parametrize(
    ("other", "spec", "counts", "words"),
    [
        (None, {"minReplicaCount": 2, "idleReplicaCount": 0}, (2, 0), "asks for 2"),
        ("kafka", {}, (BASELINE, BASELINE), "remove only the cron triggers"),
        ("kafka", {"minReplicaCount": 1, "idleReplicaCount": 0}, (BASELINE, BASELINE), "spec.idleReplicaCount"),
        ("cpu", {}, (BASELINE, 0), "set minReplicaCount to 1"),
        ("cpu", {"minReplicaCount": 1}, (BASELINE, BASELINE), "(cpu)"),
    ],
)
def test_other_triggers_and_the_idle_count(other, spec, counts, words):
    converted = Converted(scaled_object(cron(replicas=1), *([{"type": other}] if other else []), **spec))
    assert (converted.replicas(NOON), converted.replicas(NIGHT)) == counts
    assert words in converted.said


@pytest.mark.parametrize(
    ("name", "value", "spec", "counts"),
    [
        ("paused-replicas", "0", {}, [None, None]),
        ("paused", "yes", {}, [None, None]),
        ("paused-scale-in", "true", {}, [None, None]),
        ("paused-scale-out", "true", {}, [None, None]),
        ("force-activation", "true", {}, [5, 1]),
        ("force-activation", "true", {"minReplicaCount": 2, "idleReplicaCount": 0}, [5, 2]),
    ],
)
def test_an_annotation_that_holds_keda_back_holds_the_schedule_back(name, value, spec, counts):
    converted = Converted(scaled_object(cron(), annotations={f"autoscaling.keda.sh/{name}": value}, **spec))
    assert converted.counts(NOON, NIGHT) == counts
    assert f"[autoscaling.keda.sh/{name}]" in converted.said


@pytest.mark.parametrize("name", ["paused", "paused-scale-in", "paused-scale-out", "force-activation"])
@pytest.mark.parametrize("value", ["false", "0"])
def test_an_annotation_that_is_off_changes_nothing(name, value):
    converted = Converted(scaled_object(cron(), annotations={f"autoscaling.keda.sh/{name}": value}))
    assert (converted.counts(NOON, NIGHT), converted.findings) == ([5, 0], [])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (scaled_object(cron(), cron(start="0 25 * * *")), "spec.triggers[1].metadata.start"),
        (scaled_object(cron(timezone="Berlin")), "Europe/Berlin"),
        (scaled_object(cron(replicas="many")), "desiredReplicas: must be a whole number"),
        (scaled_object(cron(end="0 8 * * *")), "must differ from start"),
        (scaled_object(cron(), advanced={"scalingModifiers": {"formula": "a + b"}}), "scalingModifiers"),
        (scaled_object(cron()) | {"kind": "ScaledJob"}, "keep it in KEDA"),
    ],
)
def test_what_cannot_be_converted_gives_no_partial_schedule(source, words):
    converted = Converted(source)
    assert (converted.manifests, converted.findings[0].severity) == ([], "error")
    assert words in converted.said
