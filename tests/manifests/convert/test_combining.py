"""Several tools on one workload."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.manifests.convert import models
from tests.manifests.convert.strategies import spans, triggers, zone_sets
from tests.support.convert import Converted, cron, cron_hpa, downscaler, namespace, scaled_object, sleep_info, workload

OFFICE = "Mon-Fri 06:00-21:00 UTC"
RUSH, QUEUE = cron("0 9 * * 1-5", "0 12 * * 1-5"), {"type": "rabbitmq"}


@settings(max_examples=50)
@given(st.data(), zone_sets, st.sampled_from(["py", "go"]), st.sampled_from(["object", "namespace", "workload"]))
def test_two_weeks_go_as_with_keda_under_a_downscaler(data, zones, dialect, place):
    times = {data.draw(st.sampled_from(["uptime", "downtime"])): data.draw(spans(zones, dialect == "go"))}
    source = scaled_object(
        *data.draw(triggers(zones)),
        *data.draw(st.sampled_from([[], [QUEUE]])),
        minReplicaCount=data.draw(st.integers(0, 2)),
        annotations=downscaler(**times) if place == "object" else None,
    )
    others = {"object": [], "namespace": [namespace(**times)], "workload": [workload(**times)]}[place]
    converted = Converted(source, *others, dialect=dialect)
    if "the stops are lost" not in converted.said:
        stops = (models.go_downscaler if dialect == "go" else models.py_downscaler)(times, {})
        assert converted.changes() == models.changes(models.together(stops, counts=list(models.keda(source["spec"]))))


@settings(max_examples=15)
@given(spans(["Europe/Berlin"]), st.sampled_from(["Europe/Berlin", "UTC"]), st.sampled_from("01"))
def test_two_weeks_go_as_with_a_cron_hpa_under_a_downscaler_and_kube_green(uptime, zone, low):
    jobs, info = cron_hpa(("0 0 7 * * *", 6), ("0 0 12 * * *", 2)), sleep_info(weekdays="1,3,5", timeZone=zone)
    times = {"uptime": uptime, "downtime_replicas": low}
    converted = Converted(jobs, info, namespace(**times), timezone=zone)
    stops = list(models.py_downscaler({}, times)), list(models.kube_green([info["spec"]]))
    assert converted.changes() == models.changes(
        models.together(*stops, counts=list(models.cron_hpa([jobs["spec"]], zone)))
    )
    assert converted.changes(name="other") == models.changes(models.together(*stops))
    assert "may undo each other's changes" in converted.said


def test_the_pause_beats_every_trigger_and_a_holiday_can_be_added():
    source = scaled_object(RUSH, QUEUE, minReplicaCount=2, annotations=downscaler(uptime=OFFICE))
    converted = Converted(source, workload(), holiday="2027-03-23")
    assert converted.counts("Mon 06:00", "Mon 10:00", "Mon 23:00", "Tue 10:00") == [3, 5, 0, 0]
    assert "undo" not in converted.said


def test_a_pause_that_the_downscaler_set_does_not_suspend_the_schedule():
    left = downscaler(uptime=OFFICE, original_replicas="-1") | {"autoscaling.keda.sh/paused-replicas": "0"}
    assert Converted(scaled_object(RUSH, annotations=left)).counts("Mon 10:00", "Mon 23:00") == [5, 0]


@pytest.mark.parametrize("dialect", ["py", "go"])
def test_an_excluded_scaled_object_keeps_its_workload_out_of_the_namespace(dialect):
    source = scaled_object(QUEUE, annotations=downscaler(exclude="true"))
    converted = Converted(namespace(uptime=OFFICE), source, dialect=dialect)
    assert [converted.replicas("Mon 23:00", name) for name in ("web", "other")] == [3, 0]


def test_go_passes_over_a_workload_whose_scaled_object_it_scales():
    source = scaled_object(QUEUE, annotations=downscaler(uptime=OFFICE))
    converted = Converted(workload(uptime="never"), source, dialect="go")
    assert converted.counts("Mon 10:00", "Mon 23:00") == [3, 0]
    assert "scales its ScaledObject instead" in converted.said


def test_of_two_tools_that_ask_for_counts_the_highest_wins():
    converted = Converted(scaled_object(RUSH), cron_hpa(("0 0 11 * * *", 9), ("0 0 21 * * *", 1)))
    assert converted.counts("Mon 08:00", "Mon 10:00", "Mon 11:00") == [1, 5, 9]
    assert "the highest wins" in converted.said


@pytest.mark.parametrize(
    "sources",
    [
        [namespace(uptime=OFFICE, downtime="Mon-Sun 00:00-24:00 UTC"), workload()],
        [workload(uptime="never"), scaled_object(RUSH)],
        [workload(uptime="Mon-Fri 21:00-23:00 UTC"), sleep_info()],
        [cron_hpa(("0 0 21 * * *", 0))],
    ],
)
def test_a_schedule_that_is_always_at_0_is_named(sources):
    converted = Converted(*sources)
    assert {count for _, count in converted.changes()} == {0}
    assert converted.said.count("at all times") == converted.said.count("is at 0 at all times") == 1
