"""Days, percentages, maximums and priorities, and the warnings that the manifests alone give."""

import json
import math
from datetime import date, timedelta
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kubetide
from kubetide.cron.days import Days, parse_days
from kubetide.manifests.read_schedule import read_schedule
from kubetide.policy.decision import Decider, Policy
from kubetide.policy.desired import desired_count
from kubetide.policy.schedule import Override
from testbed.lambdas import LambdaContext, load_handler
from tests.support.manifests import ALWAYS, calendar, cluster, gpa, schedule, taint_schedule
from tests.support.planning import HELM_4, NOW, SCALE, cron_job, deployment, hpa, keda

DAY = {"name": "day", "schedule": "* 8-19 * * *", "desiredReplicas": "baseline"}
NIGHT = {"name": "night", "schedule": "* 0-7 * * *", "desiredReplicas": 0}
days = st.dates(date(2027, 11, 1), date(2028, 4, 1))
percentages = st.sampled_from(["0%", "1%", "50%", "100%", "150%", "300%"])
counts = st.one_of(st.integers(0, 9), st.just("baseline"), percentages)
windows = st.one_of(
    st.fixed_dictionaries({"desiredReplicas": counts}),
    st.fixed_dictionaries({"atLeast": st.integers(0, 9) | percentages}),
)


@pytest.fixture
def findings(cli):
    def of(*manifests):
        found = cli("validate", "-", "-o", "json", stdin="\n---\n".join(map(json.dumps, manifests))).json["findings"]
        return {each["code"]: f"{each['fields']} {each['message']}" for each in found}

    return of


def replicas(count, baseline, limits=(0, 99)):
    if count == "baseline":
        return baseline
    number = count if isinstance(count, int) else math.ceil(Fraction(int(count[:-1]), 100) * baseline)
    return min(max(number, limits[0]), limits[1])


@given(st.lists(st.tuples(days, st.integers(0, 40), st.booleans()), max_size=5), days)
def test_a_set_of_days_has_those_that_are_written(ranges, day):
    ends = [(first, first + timedelta(days=length), is_yearly) for first, length, is_yearly in ranges]
    written = [f"{a:%m-%d}..{b:%m-%d}" if is_yearly else f"{a}..{b}" for a, b, is_yearly in ends]
    found = Days.of(map(parse_days, written))
    assert (day in found) == any(first <= day <= last for first, last, _ in ends)
    if (day.month, day.day) != (2, 29):
        assert (day.replace(year=day.year + 3) in found) == any(a <= day <= b for a, b, is_yearly in ends if is_yearly)


@given(st.text("0123-. ", max_size=24) | st.text(max_size=8))
def test_any_text_is_days_or_a_message(text):
    try:
        assert parse_days(text).first in Days.of([parse_days(text)])
    except ValueError as problem:
        assert '"' in str(problem)  # noqa: PT017


@given(st.lists(st.tuples(st.integers(0, 23), st.integers(0, 23), windows), max_size=4), counts, st.integers(0, 9))
def test_a_preview_changes_whenever_the_highest_window_does(spans, otherwise, baseline):
    written = [{"schedule": f"* {start}-{end} * * *", **count} for start, end, count in spans]
    timetable = read_schedule(schedule(windows=written, otherwise=otherwise, minReplicas=1, maxReplicas=8)).timetable
    changes = dict(timetable.changes(midnight := NOW.replace(hour=0), midnight + timedelta(days=1)))
    for hour in range(24):
        active = [count for start, end, count in spans if (hour - start) % 24 <= (end - start) % 24]
        asked = [
            max(replicas(count, baseline, (1, 8)), baseline * (field == "atLeast"))
            for each in active or [{"otherwise": otherwise}]
            for field, count in each.items()
        ]
        verdict = changes[max(time for time in changes if time.hour <= hour)]
        assert verdict.desired.resolve(baseline) == verdict.desired.plain(baseline).resolve(baseline) == max(asked)


@given(
    st.lists(st.tuples(st.integers(-1, 1), counts | st.just("keep")), min_size=1, max_size=5),
    st.none() | st.integers(0, 9) | st.just("baseline"),
    st.booleans(),
    st.integers(0, 9),
)
def test_the_order_is_priority_then_the_highest_count_then_overrides_then_dependents(asked, override, needed, baseline):
    claimants = [
        read_schedule(schedule(f"s{index}", priority=priority, otherwise=count))
        for index, (priority, count) in enumerate(asked)
    ]
    overrides = [] if override is None else [Override("o", desired_count(override), NOW + timedelta(hours=1), "me")]
    decider = Decider(Policy("ours", claimants, overrides), NOW)
    desired = decider.choose("shop", claimants, baseline, "needed" if needed else None).desired

    desiring = [each for each in asked if each[1] != "keep" and not isinstance(override, int)]
    counted = [count for priority, count in desiring if priority == max(each[0] for each in desiring)]
    counted += [override] * (override is not None) + ["baseline"] * needed
    assert (desired and desired.resolve(baseline)) == max((replicas(each, baseline) for each in counted), default=None)


@given(st.lists(percentages, min_size=1, max_size=4), st.integers(1, 9), st.sampled_from(["baseline", "keep"]))
def test_a_percentage_never_compounds(asked, baseline, otherwise):
    web = deployment(baseline)
    for percentage in (each for each in asked for _ in range(2) if each != "0%" or otherwise != "keep"):
        web.tick(percentage, otherwise=otherwise)
        assert web.count == replicas(percentage, baseline)
    web.tick(None)
    assert (web.count, web.traces) == (baseline, [])


def test_a_percentage_follows_a_deploy_and_stops_nothing_that_may_run():
    web, idle, job = deployment(4), deployment(2, keda(minReplicaCount=0)), cron_job()
    web.tick("50%")
    web.edit(HELM_4, replicas=10)
    for each in (web, idle, job):
        each.tick("50%")
    assert (web.count, idle.count, idle.autoscalers[0].annotations, job.count) == (5, 2, {}, 1)


def test_a_percentage_starts_nothing_that_rests_under_an_autoscaler():
    plan = deployment(0, hpa(4, 10)).tick("50%")
    assert (plan.writes, plan.remark) == ((), "its baseline is 0, so it is not started")


@pytest.mark.parametrize(
    ("percentage", "limit", "minimum", "count"),
    [("50%", 50, 2, 0), ("100%", 50, 4, 0), ("200%", 50, 8, 8), ("200%", 3, 3, 0)],
)
def test_a_percentage_ends_kedas_idling_only_if_it_raises_the_minimum(percentage, limit, minimum, count):
    web = deployment(0, keda(minReplicaCount=4, idleReplicaCount=0))
    web.tick(percentage, maxReplicas=limit)
    (scaler,) = web.autoscalers
    assert (scaler.data["spec"]["minReplicaCount"], web.count) == (minimum, count)
    assert ("autoscaling.keda.sh/force-activation" in scaler.annotations) == bool(count)
    assert web.tick(percentage, maxReplicas=limit).writes == ()
    web.tick(None)
    assert (scaler.data["spec"]["minReplicaCount"], scaler.traces) == (4, [])


@given(
    st.sampled_from([("atLeast", "200%"), ("atLeast", 6)]), st.sampled_from(["baseline", 0, 2, "50%", "100%", "300%"])
)
def test_a_count_that_is_raised_by_hand_above_a_floor_is_the_next_windows_baseline(floor, following):
    web = deployment(3)
    web.tick(floor)
    web.edit(SCALE, replicas=10)
    for desired, count in [(floor, 10)] * 2 + [(following, replicas(following, 10))] * 2 + [("baseline", 10)]:
        web.tick(desired)
        assert web.count == count


def test_nor_is_it_lost_to_a_higher_floor():
    web = deployment(3)
    web.tick(("atLeast", "200%"))
    web.edit(SCALE, replicas=10)
    for desired, count in [(("atLeast", "400%"), 40)] * 2 + [("baseline", 10)]:
        web.tick(desired)
        assert web.count == count


def test_a_stop_that_saves_no_count_says_so():
    assert "its count of 3 is lost" in deployment(3).tick(0, otherwise="keep").warnings[0].message


@pytest.mark.parametrize("otherwise", ["baseline", "keep"])
@pytest.mark.parametrize(
    ("window", "bounds"),
    [
        ({"desiredReplicas": 40, "autoscalerMax": 80}, [40, 80]),
        ({"desiredReplicas": "baseline", "autoscalerMax": 80}, [10, 80]),
        ({"desiredReplicas": "50%", "autoscalerMax": 6}, [5, 6]),
        ({"atLeast": "300%", "autoscalerMax": 30}, [30, 30]),
    ],
)
def test_autoscaler_max_lasts_for_its_window(window, bounds, otherwise):
    for autoscaler in (hpa(10, 35), keda(minReplicaCount=10)):
        web = deployment(10, autoscaler)
        spec = web.autoscalers[0].data["spec"]
        assert web.tick(window, otherwise=otherwise).warnings == ()
        assert [value for key, value in sorted(spec.items(), reverse=True) if key[:3] in ("min", "max")] == bounds
        assert web.tick(window, otherwise=otherwise).writes == ()
        web.tick(None)
        assert (spec, web.autoscalers[0].traces) == (autoscaler["spec"], [])


def test_a_window_that_pins_an_autoscaler_gets_a_warning():
    (pinned,) = deployment(10, hpa(10, 35)).tick(40).warnings
    assert "from 10 to 35, and is now pinned at 40; give the window an autoscalerMax" in pinned.message
    assert (
        "pinned at 40" in deployment(10, hpa(10, 35)).tick({"atLeast": "400%", "autoscalerMax": 20}).warnings[0].message
    )
    assert deployment(10, hpa(10, 35)).tick(34).warnings == deployment(10, hpa(10, 10)).tick(40).warnings == ()


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (calendar(holidays=[{"country": "Germny"}]), "did you mean DE (Germany)"),
        (calendar(holidays=[{"country": "DE", "subdivision": "Bayren"}]), "did you mean BY (Bayern)"),
        (calendar(holidays=[{"country": "DE", "subdivision": "QQ"}]), "it has BB (Brandenburg), BE (Berlin)"),
        (calendar(holidays=[{"country": False}]), "quote"),
        (calendar(holidays=[{"country": "DR"}]), "DE (Germany)"),
        (calendar(holidays=[{"country": "DE-BE"}]), 'write country: DE and subdivision: "BE"'),
        (calendar(dates=["12-31..12-27"]), "ends before it begins"),
        (calendar(dates=["24-12"]), "write month-day"),
        (calendar(dates=["2027-12-31..2027-12-27"]), "ends before it begins"),
        (calendar(workingDates=["2027-12-27..12-31"]), "a year at only one end"),
        (schedule(exceptCalendars=["berln"]), 'no valid Calendar "berln" in these files; did you mean "berlin"?'),
        (taint_schedule(cluster=True, windows=[{"calendar": "berln"}]), "spec.windows[0].calendar"),
        (schedule(otherwise="12.5%"), "a whole percentage"),
        (schedule(windows=[NIGHT | {"autoscalerMax": 3}]), "autoscalerMax has no effect"),
        (schedule(windows=[DAY | {"desiredReplicas": 4, "autoscalerMax": 3}]), "is below its count"),
        (schedule(targets=[{"kind": "NodeGroup"}], otherwise="50%"), "only for workloads"),
        (schedule(targets=[{"kinds": ["Deployment", "Statefulset"], "namespace": "a"}]), "spec.targets[0].kinds[1]"),
        (schedule(targets=[{"kind": "CronJob", "kinds": ["CronJob"], "namespace": "a"}]), "give either kind"),
        (schedule(targets=[{"kind": "CronJob", "namespaces": ["*"], "namespaceSelector": None}]), "is blank"),
        (schedule(targets=[{"kind": "CronJob", "namespace": "a", "excludeSelector": {}}]), "every object"),
        (schedule(targets=[{"kind": "CronJob", "namespace": "a", "excludeNames": ["Web"]}]), "excludeNames"),
        (cluster("a", maxOverride=12), "such as 10m"),
    ],
)
def test_a_mistake_is_named_with_its_cure(findings, manifest, words):
    others = [] if manifest["kind"] == "Calendar" else [calendar()]
    assert words in " ".join(findings(manifest, *others).values())


def everywhere(name="default", **more):
    return schedule(name, targets=[{"kinds": ["Deployment", "CronJob"], "namespaces": ["*"], **more}], otherwise=0)


@pytest.mark.parametrize(
    ("manifests", "codes"),
    [
        ([schedule(windows=[NIGHT], exceptCalendars=["berlin"])], ["exception_raises"]),
        ([schedule(windows=[NIGHT | {"desiredReplicas": "50%", "exceptDates": ["12-24"]}])], ["exception_raises"]),
        ([schedule(windows=[DAY | {"desiredReplicas": 40}], exceptDates=["12-24"])], []),
        ([schedule(windows=[DAY, {"calendar": "berlin", "desiredReplicas": 0}], otherwise=0)], ["overruled"]),
        (
            [
                schedule(
                    windows=[DAY | {"exceptCalendars": ["berlin"]}, {"calendar": "berlin", "desiredReplicas": 1}],
                    otherwise=0,
                )
            ],
            [],
        ),
        ([everywhere(), schedule(windows=[DAY], otherwise=0)], ["overlap"]),
        ([everywhere(), schedule(windows=[DAY], otherwise=0, priority=1)], []),
        ([everywhere(), schedule(windows=[DAY], priority=1)], ["outranks_always"]),
        ([everywhere(excludeNamespaces=["shop"]), schedule(windows=[DAY], otherwise=0)], []),
        ([schedule(name, windows=[DAY], otherwise=0) for name in "ab"], []),
        ([schedule("a", clusters=["a"], otherwise=0), schedule("b", clusters=["b"], windows=[DAY], otherwise=0)], []),
        ([everywhere(), schedule(windows=[{"schedule": ALWAYS, "atLeast": 9}], otherwise="keep")], []),
        ([everywhere(), schedule(windows=[NIGHT], otherwise="keep", priority=1)], []),
        ([everywhere(excludeNames=["vpn"]), schedule(windows=[NIGHT], otherwise="keep", priority=1)], ["no_baseline"]),
        (
            [cluster("prod", protected=True), schedule(clusterSelector={}, windows=[DAY | {"desiredReplicas": 40}])],
            ["protected"],
        ),
        (
            [
                cluster("prod", protected=True),
                schedule(clusterSelector={}, windows=[DAY | {"desiredReplicas": "200%"}]),
            ],
            [],
        ),
        (
            [
                gpa(
                    [
                        {"schedule": f"* {hours} * * *", "desiredReplicas": count}
                        for hours, count in (("9-10", 3), ("10-11", 5))
                    ]
                )
            ],
            [],
        ),
    ],
)
def test_the_warnings(findings, manifests, codes):
    assert list(findings(*manifests, calendar())) == codes


def test_a_general_pod_autoscaler_is_advised_no_field_that_it_lacks(findings):
    (advice,) = findings(gpa([{"schedule": "0 9 * * *", "desiredReplicas": 3}])).values()
    assert "write * as the minute" in advice
    assert "start" not in advice


def test_each_way_to_evaluate_a_schedule_knows_its_calendar(cli):
    manifest = schedule(timezone="Pacific/Auckland", windows=[DAY], otherwise=0, exceptCalendars=["berlin"])
    berlin, at = calendar(holidays=[{"country": "de", "subdivision": "DE-BE"}]), "2027-03-07T20:00Z"
    holidays = [{"date": "2027-03-08", "name": "Women's Day (berlin)"}]
    evaluated = kubetide.evaluate_schedule(manifest, at, calendars=[berlin]).model_dump()
    assert (evaluated["desiredReplicas"], evaluated["holidays"]) == (0, holidays)
    assert len(kubetide.preview_schedule(manifest, "2027-03-08", 1, calendars=[berlin]).changes) == 1
    with pytest.raises(kubetide.KubetideError, match="no valid Calendar"):
        kubetide.evaluate_schedule(manifest, at)

    both = f"{json.dumps(manifest)}\n---\n{json.dumps(berlin)}"
    assert (
        cli("preview", "-f", "-", "--from", at, "-o", "json", stdin=both).json["schedules"][0]["holidays"] == holidays
    )
    for manifests, count in (([manifest, berlin], 0), ([manifest], "keep")):
        decided = load_handler("cron_tick")({"dryRun": True, "at": at, "manifests": manifests}, LambdaContext())
        assert [each["desiredReplicas"] for each in decided["decisions"]] == [count]
