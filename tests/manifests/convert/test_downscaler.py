from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubetide.manifests.target_kinds import CRON_JOB, STATEFUL_SET
from tests.manifests.convert import models
from tests.manifests.convert.strategies import instants, spans, zone_sets
from tests.support.convert import (
    BASELINE,
    MONDAY,
    Converted,
    at,
    downscaler,
    hpa,
    moved,
    namespace,
    scaled_object,
    workload,
)

OFFICE = "Mon-Fri 08:00-20:00 UTC"
NIGHT = "Mon 22:00"


@st.composite
def scopes(draw, dialect):
    """Those of a workload and of its Namespace."""
    is_go = dialect == "go"
    times = spans(draw(zone_sets), is_go)
    groups = [["uptime"], ["downtime"], ["upscale_period", "downscale_period"], []]
    others = {"force_uptime": times, "force_downtime": times, "exclude_until": instants}
    others["exclude"] = times if is_go else st.sampled_from(["false", "true"])
    others["downscale_replicas" if is_go else "downtime_replicas"] = st.sampled_from("01")
    groups += [] if is_go else [["uptime", "downtime"]]
    names = st.lists(st.sampled_from(list(others)), max_size=2)
    return [
        {name: draw(times) for name in draw(st.sampled_from(groups))}
        | {name: draw(others[name]) for name in draw(names)}
        for _ in range(2)
    ]


def check_two_weeks(dialect, model, own, of_namespace):
    converted = Converted(workload(**own), namespace(**of_namespace), dialect=dialect)
    admitted = ("as in January", "count is not saved", "without an uptime or downtime", "too intricate")
    if not any(words in converted.said for words in admitted):
        assert "error" not in converted.said
        for name, of_workload in (("web", own), ("other", {})):
            counts = list(model(of_workload, of_namespace))
            assert (
                "either" not in counts or "while both are active" in converted.said or set(counts) <= {"either", None}
            )
            expected = models.together([None if count == "either" else count for count in counts])
            assert converted.changes(name=name) == models.changes(expected)


@settings(max_examples=70)
@given(scopes("py"))
def test_two_weeks_go_as_in_kube_downscaler(both):
    check_two_weeks("py", models.py_downscaler, *both)


@settings(max_examples=70)
@given(scopes("go"))
def test_two_weeks_go_as_in_go_kube_downscaler(both):
    check_two_weeks("go", models.go_downscaler, *both)


def test_a_holiday_that_starts_and_ends_within_a_day_is_cut_out_of_the_one_schedule():
    easter = "2027-03-25T18:00:00+00:00-2027-03-30T06:00:00+00:00"
    converted = Converted(namespace(uptime="Mon-Fri 06:00-21:00 UTC", downtime=easter))
    woken = datetime(2027, 3, 30, 6, tzinfo=UTC)
    assert converted.changes(at("Thu 05:00"))[:4] == [
        (at("Thu 05:00"), 0),
        (at("Thu 06:00"), 3),
        (at("Thu 18:00"), 0),
        (woken, 3),
    ]
    assert len(converted.manifests) == 1


def test_periods_that_overlap_from_the_start_leave_the_workload_up():
    periods = workload(upscale_period="until 2027-03-24T06:00:00Z", downscale_period="always")
    assert Converted(periods, dialect="go").counts("Wed 05:59", "Wed 06:00") == [3, 0]


def test_whole_days_off_need_no_window_of_their_own():
    days = "2027-12-24T00:00:00+01:00-2027-12-27T23:59:59+01:00"
    [manifest] = Converted(namespace(uptime="Mon-Fri 08:00-20:00 Europe/Berlin", downtime=days)).manifests
    assert [window["exceptDates"] for window in manifest["spec"]["windows"]] == [["2027-12-24..2027-12-27"]]


def test_a_downtime_may_start_in_the_hour_that_is_repeated():
    second_time = "2027-10-31T02:30:00+01:00-2027-10-31T09:00:00+01:00"
    converted = Converted(workload(uptime="Mon-Sun 00:00-23:00 Europe/Berlin", downtime=second_time))
    times = [datetime(2027, 10, 31, hour, minute, tzinfo=UTC) for hour, minute in ((0, 45), (1, 29), (1, 30), (8, 0))]
    assert converted.counts(*times) == [3, 3, 0, 3]


@pytest.mark.parametrize(
    "annotations",
    [
        {"downtime": "Mon-Sun 20:00-24:00 UTC"},
        {"downtime": "2027-05-01T00:00:00+00:00-2027-05-03T00:00:00+00:00"},
        {"downscale_period": "Mon-Fri 20:00-20:01 UTC", "upscale_period": "Mon-Fri 07:00-07:01 UTC"},
        {"uptime": OFFICE, "downtime": "Sat-Sun 00:00-24:00 Europe/Berlin"},
    ],
)
def test_a_holiday_can_be_added(annotations):
    assert Converted(workload(**annotations), holiday="2027-03-23").counts("Mon 12:00", "Tue 12:00") == [3, 0]


@pytest.mark.parametrize(
    ("annotations", "counts"),
    [
        ({"downtime": "Mon-Fri 21:00-06:00 UTC"}, {"Mon 05:59": 0, "Mon 06:00": 3, "Fri 21:00": 0, "Sat 00:00": 3}),
        ({"uptime": OFFICE, "downscale_replicas": "1"}, {"Mon 12:00": 3, NIGHT: 1}),
        ({"uptime": OFFICE, "force_uptime": "true"}, {NIGHT: 3, "Sun 12:00": 3}),
        ({"uptime": OFFICE, "exclude": "Sat-Sat 10:00-12:00 UTC"}, {NIGHT: 0, "Sat 10:00": 3, "Sat 12:00": 0}),
        ({"downtime": "2027-03-22T20:00:00Z - 2027-03-23T08:00:00.5Z"}, {"Mon 19:59": 3, NIGHT: 0, "Tue 08:00": 3}),
    ],
)
def test_the_forms_of_go_are_read_with_its_dialect_and_name_it_without(annotations, counts):
    converted = Converted(workload(**annotations), dialect="go")
    assert (converted.counts(*counts), len(converted.manifests)) == (list(counts.values()), 1)
    assert "--dialect go" in Converted(workload(**annotations)).said


@pytest.mark.parametrize("dialect", ["py", "go"])
@pytest.mark.parametrize("uptime", ["Mon-Fri 06:00-21:00", "06:00-21:00", "06:00-21:00 Asia/Tokyo"])
def test_the_zone_and_the_days_may_come_from_flags(dialect, uptime):
    converted = Converted(workload(uptime=uptime), dialect=dialect, timezone="Asia/Tokyo", weekdays="mon-fri")
    assert converted.counts("Mon 11:59", "Mon 12:00", "Mon 21:00", "Fri 21:00") == [3, 0, 3, 0]
    assert converted.findings == []


def test_a_workload_that_differs_from_its_namespace_is_left_out_of_that_schedule():
    converted = Converted(
        namespace(uptime="Mon-Fri 08:00-20:00 utc"),
        workload("vpn", exclude=True),
        workload("same", uptime=OFFICE),
        workload("demo", exclude_until="2027-03-23"),
        workload("broken", uptime="nights"),
    )
    assert [converted.replicas(NIGHT, name) for name in ("vpn", "same", "demo", "broken")] == [3, 0, 3, 3]
    assert converted.replicas("Tue 22:00", "demo") == 0
    assert [manifest["metadata"]["name"] for manifest in converted.manifests] == ["shop", "shop.demo"]


@pytest.mark.parametrize("source", [namespace(uptime=OFFICE), workload(uptime=OFFICE), hpa(uptime=OFFICE)])
@pytest.mark.parametrize(
    ("name", "dialects"), [("kube-system", ["py", "go"]), ("kube-downscaler", ["go"]), ("old-kube-system", ["go"])]
)
def test_a_namespace_that_the_downscaler_skips_by_default_gets_no_schedule(source, name, dialects):
    for dialect in ("py", "go"):
        converted, is_skipped = Converted(moved(source, name), dialect=dialect), dialect in dialects
        assert len(converted.manifests) == (0 if is_skipped else 1)
        assert (f'skips the namespace "{name}" by default' in converted.said) == is_skipped


def test_an_exclusion_confirms_that_it_is_to_be_skipped():
    objects = moved(namespace(uptime=OFFICE, exclude="true"), "kube-system"), moved(hpa(), "kube-system")
    converted = Converted(*objects, resources=("deployments", "horizontalpodautoscalers"))
    assert (converted.manifests, converted.findings) == ([], [])


@pytest.mark.parametrize(("dialect", "count"), [("py", BASELINE), ("go", 0)])
@pytest.mark.parametrize("own", [{}, {"downtime": "Mon-Mon 21:00-23:00 UTC"}])
def test_kube_downscaler_skips_its_own_names(dialect, count, own):
    converted = Converted(namespace(uptime=OFFICE), workload("downscaler", **own), dialect=dialect)
    assert [converted.replicas(NIGHT, name) for name in ("downscaler", "web")] == [count, 0]
    assert ("--exclude-deployments" in converted.said) == bool(count)


def test_a_namespace_takes_only_the_included_kinds():
    objects = namespace(uptime=OFFICE), workload("db", "StatefulSet", exclude="false")
    assert Converted(*objects).replicas(NIGHT, "db", STATEFUL_SET) == BASELINE
    assert Converted(*objects, resources=("statefulsets",)).replicas(NIGHT, "db", STATEFUL_SET) == 0


def test_what_the_schedule_of_a_namespace_takes_or_misses_unexpectedly_is_named():
    owned = workload("owned")
    owned["metadata"]["ownerReferences"] = [{"controller": True}]
    asleep, excluded = workload("db", "StatefulSet", original_replicas="2"), downscaler(exclude="true")
    converted = Converted(namespace(uptime=OFFICE), owned, asleep, scaled_object(annotations=excluded))
    for words in ("skips what a controller owns", "takes no StatefulSet", 'still stops "web" itself'):
        assert words in converted.said
    assert "is given again later" in Converted(workload(uptime=OFFICE), workload(downtime=OFFICE)).said


def test_go_suspends_a_cron_job_whatever_the_count():
    shop = namespace(uptime=OFFICE, downscale_replicas="1")
    converted = Converted(shop, dialect="go", resources=("deployments", "cronjobs"))
    assert (converted.replicas(NIGHT), converted.replicas(NIGHT, kind=CRON_JOB)) == (1, 0)


def test_go_leaves_a_workload_to_its_controller():
    owned = workload(uptime=OFFICE)
    owned["metadata"]["ownerReferences"] = [{"controller": True}]
    assert [Converted(owned, dialect=dialect).replicas(NIGHT) for dialect in ("py", "go")] == [0, BASELINE]


def test_an_annotated_autoscaler_stands_for_its_workload():
    replica_set = workload("web-5d", "ReplicaSet", uptime=OFFICE)
    assert Converted(hpa(uptime=OFFICE, downtime_replicas="1"), replica_set).counts("Mon 12:00", NIGHT) == [3, 1]


def test_an_autoscaler_inherits_from_its_namespace_and_loses_to_a_stop_of_its_workload():
    shop, resources = namespace(uptime=OFFICE, downtime_replicas="1"), ("deployments", "horizontalpodautoscalers")
    assert Converted(shop, hpa(), workload(exclude="true"), resources=resources).replicas(NIGHT) == 1
    assert Converted(shop, hpa(), workload(exclude="true")).replicas(NIGHT) == BASELINE
    assert Converted(namespace(uptime=OFFICE), hpa(downtime_replicas="1")).replicas(NIGHT) == 0


@pytest.mark.parametrize("dialect", ["py", "go"])
@pytest.mark.parametrize("own", [{"exclude": "true"}, {"uptime": "Mon-Fri 08:00-23:00 UTC"}])
@pytest.mark.parametrize("of_hpa", [{}, {"uptime": OFFICE}])
def test_an_hpa_at_0_does_not_stop_a_workload_against_its_annotations(dialect, own, of_hpa):
    objects = namespace(uptime=OFFICE), workload(**own), hpa(**of_hpa)
    converted = Converted(*objects, dialect=dialect, resources=("deployments", "horizontalpodautoscalers"))
    assert [converted.replicas(NIGHT, name) for name in ("web", "other")] == [BASELINE, 0]
    assert ("an HPA does not take" in converted.said) == bool(of_hpa)


@pytest.mark.parametrize("dialect", ["py", "go"])
def test_the_hpa_to_which_keda_copied_the_annotations_is_passed_over(dialect):
    source, copy = scaled_object({"type": "cpu"}, annotations=downscaler(uptime=OFFICE)), hpa(uptime=OFFICE)
    copy["metadata"]["ownerReferences"] = [{"kind": "ScaledObject", "name": "web", "controller": True}]
    converted = Converted(source, copy, dialect=dialect, resources=("scaledobjects",))
    assert (converted.counts("Mon 12:00", NIGHT), converted.findings) == ([BASELINE, 0], [])
    assert Converted(copy, dialect=dialect).findings


def pods(**settings):
    return {"spec": {"template": {"metadata": {"annotations": downscaler(**settings)}}}}


def test_pods_may_repeat_the_annotations_of_their_workload():
    assert Converted(workload(uptime=OFFICE) | pods(uptime=OFFICE)).findings == []


def test_a_namespace_has_a_warning_only_if_its_workloads_may_be_missing():
    shop, elsewhere, exported = namespace(uptime=OFFICE), moved(workload(), "blog"), namespace(uptime=OFFICE)
    exported["metadata"]["uid"] = "1"
    for objects in ([shop], [shop, elsewhere], [exported]):
        assert 'all deployments of "shop", and the input has none' in Converted(*objects).said
    for objects in ([shop, workload()], [exported, elsewhere], [namespace(exclude="true")]):
        assert Converted(*objects).findings == []


def test_a_downscale_period_alone_stops_a_workload_and_then_leaves_it():
    converted = Converted(workload(downscale_period="Mon-Sun 22:00-23:00 UTC"))
    assert converted.counts(NIGHT, MONDAY) == [0, None]


@pytest.mark.parametrize(
    ("source", "dialect", "schedules", "words"),
    [
        (workload(uptime="Mon-Fri 20:00-08:00 UTC"), "py", 0, "split a night in two"),
        (workload(uptime="Mon-Fri 08:00-20:00"), "py", 0, "as --timezone"),
        (workload(uptime="08:00-20:00 UTC"), "go", 0, "as --weekdays"),
        (workload(uptime="Mon-Fri 08:00-25:00 UTC"), "go", 0, "above 24"),
        (workload(uptime="Mon-Fri 20:00-20:00 UTC"), "py", 1, "never matches"),
        (workload(uptime="Mon-Fri 08:00-20:00 Europe/Berln"), "py", 0, "Europe/Berlin"),
        (workload(uptime=",".join([OFFICE] * 201)), "py", 0, "more than 200 parts"),
        (workload(uptime=OFFICE, downtime_replicas="50%"), "py", 0, "only for a PodDisruptionBudget"),
        (workload(uptime=OFFICE, downtime_replicas="4"), "py", 1, "also raises a workload to 4"),
        (workload(uptime=OFFICE, downtime_replicas="1"), "go", 1, 'reads "downscale-replicas"'),
        (workload(uptime=OFFICE, downtime_replica="1"), "py", 1, 'did you mean "downtime-replicas"'),
        (workload(uptime=OFFICE, grace_period="5m"), "go", 1, "no grace"),
        (workload(uptime=OFFICE, downtime="never"), "go", 0, "refuses these together"),
        (workload(uptime=OFFICE, exclude="Sat-Sat 10:00-12:00 UTC"), "go", 1, "leaves the workload as it is"),
        (workload(force_downtime=OFFICE), "go", 1, "without an uptime or downtime"),
        (workload(uptime=OFFICE, force_downtime="true"), "py", 1, "except from a Namespace"),
        (workload(kind="DaemonSet", uptime=OFFICE), "py", 0, "cannot scale"),
        (workload(kind="Pod", force_uptime="true"), "py", 0, "kubetide wake"),
        (workload(kind="Pod", uptime=OFFICE), "py", 0, "move it to the workload's own"),
        (workload() | pods(uptime=OFFICE), "py", 0, "spec.template.metadata.annotations[downscaler/uptime]: has no"),
        (workload(kind="CronJob") | {"spec": {"jobTemplate": pods(uptime=OFFICE)}}, "py", 0, "move it to"),
        (workload() | pods(force_uptime="true"), "py", 0, "kubetide wake"),
        (workload() | pods(force_uptime="true"), "go", 0, "move it to"),
        (namespace(downtime_replicas="1"), "py", 0, '"shop" is never scaled down'),
        (hpa(uptime=OFFICE), "py", 1, "an HPA does not take"),
        (workload(original_replicas="2"), "py", 0, "by its Namespace or by a flag"),
    ],
)
def test_what_is_not_carried_over_is_named(source, dialect, schedules, words):
    converted = Converted(source, dialect=dialect)
    assert len(converted.manifests) == schedules
    assert words in converted.said
