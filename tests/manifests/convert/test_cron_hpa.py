from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.manifests.convert import models
from tests.manifests.convert.strategies import crons
from tests.support.convert import BASELINE, Converted, cron_hpa, hpa, reference

MORNING, EVENING = ("0 0 7 * * *", 6), ("0 0 21 * * *", 2)

weekly = st.builds("{} {}".format, st.sampled_from([0, 30]), crons)
special = st.sampled_from(
    [None, None, "@date 2027-03-24 10:00:00", "@date 2027-03-27 20:30:00", "0 0 10 25 * *", "0 0 6 1,26 3,4 *"]
)
days_off = st.sampled_from([[], [], [], ["* * * * * 3"], ["* * * 25,26 3 *"]])


@settings(max_examples=50)
@given(
    st.lists(st.tuples(weekly, st.integers(0, 9)), min_size=2, max_size=4),
    st.tuples(special, st.integers(0, 9)),
    days_off,
    st.sampled_from(["UTC", "Europe/Berlin"]),
    st.booleans(),
)
def test_two_weeks_go_as_in_the_controller(jobs, extra, excluded, zone, is_split):
    jobs += [extra] if extra[0] else []
    parts = [jobs[:1], jobs[1:]] if is_split else [jobs]
    objects = [cron_hpa(*part, excludeDates=excluded) for part in parts]
    converted = Converted(*objects, timezone=zone)
    if not any(words in converted.said for words in ("not always right", "count of the day before")):
        assert "error" not in converted.said
        assert converted.changes() == models.changes(list(models.cron_hpa([each["spec"] for each in objects], zone)))


def test_each_count_lasts_until_the_next_job_and_the_lowest_needs_no_window():
    converted = Converted(cron_hpa(MORNING, EVENING), holiday="2027-03-24")
    assert converted.counts("Mon 06:59", "Mon 07:00", "Mon 20:59", "Mon 21:00", "Wed 12:00") == [2, 6, 6, 2, 2]
    assert "UTC is assumed" in converted.said


def test_a_day_that_is_excluded_every_year_becomes_an_exception():
    converted = Converted(cron_hpa(MORNING, EVENING, excludeDates=["* * * 23 3 *"]), timezone="UTC")
    assert converted.counts("Mon 12:00", "Tue 12:00", datetime(2030, 3, 23, 12, tzinfo=UTC)) == [6, 2, 2]
    assert converted.findings == []


def test_single_dates_start_from_the_baseline():
    jobs = ("@date 2027-03-23 09:00:00", 20), ("@date 2027-03-24 01:00:00", 2)
    converted = Converted(cron_hpa(*jobs), timezone="Asia/Shanghai")
    assert converted.counts("Tue 00:59", "Tue 01:00", "Tue 17:00", "Sun 12:00") == [BASELINE, 20, 2, 2]


def test_a_date_that_no_job_follows_is_said_to_hold_for_good():
    dates = ("@date 2027-03-25 09:00:00", 2), ("@date 2027-03-23 09:00:00", 20)
    [finding] = Converted(cron_hpa(*dates), timezone="UTC").findings
    assert "spec.jobs[0]: no job follows it, so the schedule holds 2 for good" in str(finding)
    assert Converted(cron_hpa(*dates), cron_hpa(MORNING, EVENING), timezone="UTC").said.count("for good") == 0


def test_jobs_by_date_alone_follow_each_other():
    jobs = ("0 0 0 23 3 ?", 9), ("0 0 0 25 3 ?", 5), ("0 0 0 27 3 ?", 1)
    converted = Converted(cron_hpa(*jobs), timezone="UTC")
    assert converted.counts("Mon 23:59", "Tue 00:00", "Thu 00:00", "Sat 00:00") == [1, 9, 5, 1]
    assert converted.findings == []


def test_an_hpa_stands_for_its_workload():
    source = cron_hpa(MORNING, EVENING, scaleTargetRef=reference("hpa", "HorizontalPodAutoscaler"))
    assert Converted(source, hpa()).counts("Mon 12:00", "Mon 22:00") == [6, 2]
    assert "add this HorizontalPodAutoscaler to the input" in Converted(source).said


def test_an_old_version_of_a_deployment_is_a_deployment():
    target = reference("web") | {"apiVersion": "extensions/v1beta1"}
    assert Converted(cron_hpa(MORNING, EVENING, scaleTargetRef=target)).replicas("Mon 12:00") == 6


@pytest.mark.parametrize(
    ("source", "schedules", "words"),
    [
        (cron_hpa(("0 9 * * *", 6), EVENING), 1, 'read it as "9 * * * *"'),
        (cron_hpa((*MORNING, True), EVENING), 1, "spec.jobs[0].runOnce: is not carried over"),
        (cron_hpa(EVENING), 1, "keeps the workload there at all times"),
        (cron_hpa(("30 */1 * * * *", 1), ("0 */1 * * * *", 3)), 1, "in the same minute"),
        (cron_hpa(MORNING, EVENING, excludeDates=["2027-12-24"]), 1, "spec.excludeDates[0]: is not carried over"),
        (cron_hpa(("0 0 7 * * *", 2), ("0 0 21 * * *", 6), excludeDates=["* * * 1 1 *"]), 1, "of the day before"),
        (cron_hpa(("0 0 7 * * 1-5", 6), ("0 0 21 * * 1-5", 2), ("0 0 9 1 * *", 9)), 1, "not always right"),
        (cron_hpa((*MORNING, True)), 0, "none has a time of its own"),
        (cron_hpa(("@date 2027-03-24 10:00:00", 9), EVENING, excludeDates=["* * * * * 3"]), 1, "never runs"),
        (cron_hpa(EVENING, excludeDates=["* * * * * *"]), 0, "leaves no day"),
        (cron_hpa(("@date 2027-03-24 10:00:00", 9), ("@monthly", 2)), 0, "mixes @date"),
        (cron_hpa(("@every 1h", 2)), 0, "an interval has no time of day"),
        (cron_hpa(("0 0 7 * * * 2027", 2)), 0, "has 7 fields"),
        (cron_hpa(("60 0 7 * * *", 2)), 0, 'the second "60"'),
        (cron_hpa(("0 0 25 * * *", 2)), 0, 'the hour "25"'),
        (cron_hpa(("@date 2027-03-24T10:00Z", 9), MORNING, EVENING), 1, "takes only the form"),
        (cron_hpa(("@date tomorrow", 2)), 0, "spec.jobs[0].schedule"),
    ],
)
def test_what_is_not_carried_over_is_named(source, schedules, words):
    converted = Converted(source, timezone="UTC")
    assert len(converted.manifests) == schedules
    assert words in converted.said
