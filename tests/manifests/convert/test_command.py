import copy
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from kubetide.manifests.convert.workloads import RESOURCES
from kubetide.manifests.kinds import check_manifest
from kubetide.model.findings import errors_in
from testbed.lambdas import ROOT
from tests.support.convert import Converted, cron, cron_hpa, moved, namespace, scaled_object, sleep_info, workload

EXAMPLES = ROOT / "examples/convert"
OBJECTS = [each for file in sorted(EXAMPLES.iterdir()) for each in yaml.safe_load_all(file.read_text())]
SLEEP_INFO = """
kind: SleepInfo
metadata: {name: nights}
spec:
  weekdays: 1-5
  sleepAt: 20:00
  wakeUpAt: 08:00
  includeRef: [{matchLabels: {"y": "1e3", "0o7": "n"}}]
"""


def test_the_examples_convert_to_schedules_that_validate(cli):
    ran = cli("convert", "-f", EXAMPLES, "--cluster", "dev-eu")
    assert ran.code == 0
    assert [each["spec"]["clusters"] for each in yaml.safe_load_all(ran.out)] == [["dev-eu"]] * 7
    assert "keda.yaml:6: spec.cooldownPeriod: is not carried over" in ran.err
    assert cli("validate", "--strict", "-", stdin=ran.out).code == 0
    assert cli("convert", EXAMPLES, "--strict").code == 1


def test_text_that_yaml_could_misread_stays_text(cli):
    ran = cli("convert", "-", "-n", "1e3", stdin=SLEEP_INFO)
    assert ran.err == "1 schedule written, 0 objects failed, 0 skipped\n"
    assert cli("validate", "-", stdin=ran.out).code == 0


def test_an_assumed_namespace_is_said(cli):
    assert '"default" is assumed' in cli("convert", "-", stdin=SLEEP_INFO).err


def test_one_bad_object_fails_the_run_but_not_the_others(cli):
    ran = cli("convert", EXAMPLES / "keda.yaml", "-", stdin=SLEEP_INFO.replace("20:00", "late"))
    assert (ran.code, yaml.safe_load(ran.out)["metadata"]["name"]) == (1, "shop.web")
    assert "error: <stdin>:6: spec.sleepAt" in ran.err


def test_nothing_to_convert_is_a_failure(cli):
    ran = cli("convert", "-", stdin="kind: Service")
    assert (ran.code, ran.out) == (1, "")
    assert "nothing to convert in 1 document" in ran.err


@pytest.mark.parametrize(
    "other",
    [
        "{apiVersion: extensions.tkestack.io/v1, kind: CronHPA}",
        "{apiVersion: autoscaling.cce.io/v2alpha1, kind: CronHorizontalPodAutoscaler}",
        "{apiVersion: autoscaling.crane.io/v1alpha1, kind: EffectiveHorizontalPodAutoscaler, spec: {crons: []}}",
        "{apiVersion: zalando.org/v1, kind: ScalingSchedule}",
        "{apiVersion: example.test/v1, kind: SleepSchedule}",
        "{apiVersion: kube-green.com/v1alpha1}",
    ],
)
def test_the_schedule_of_an_unknown_tool_is_named_and_fails_a_strict_run(cli, other):
    both = f"{SLEEP_INFO}---\n{other}\n---\nkind: CronJob\nspec: {{schedule: '@daily'}}"
    ran = cli("convert", "-", "-n", "shop", stdin=both)
    assert (ran.code, ran.err.count("is not converted")) == (0, 1)
    assert cli("convert", "-", "-n", "shop", "--strict", stdin=both).code == 1
    assert cli("convert", "-", stdin=other).code == 1


def test_what_kubetide_reads_as_it_is_needs_no_conversion(cli):
    assert cli("convert", ROOT / "examples/schedules", "-", "-n", "shop", "--strict", stdin=SLEEP_INFO).code == 0


def test_the_flags_reach_the_downscaler(cli):
    source = "{apiVersion: v1, kind: Namespace, metadata: {name: a, annotations: {downscaler/downtime: 20:00-08:00}}}"
    ran = cli("convert", "-", "--dialect", "go", "--timezone", "Asia/Tokyo", "--weekdays", "Mon-Sun", stdin=source)
    spec = yaml.safe_load(ran.out)["spec"]
    assert (spec["timezone"], [window["start"] for window in spec["windows"]]) == ("Asia/Tokyo", ["0 8 * * *"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "give a file"),
        (("-", "-n", "Shop"), "--namespace"),
        (("-", "--include-resources", "statefulset"), 'did you mean "statefulsets"'),
        (("-", "--dialect", "golang"), 'did you mean "go"'),
        (("-", "--dialect", "kube-downscaler"), 'did you mean "py"'),
        (("-", "--dialect", "xyz"), "py (kube-downscaler) and go (GoKubeDownscaler)"),
        (("-", "--timezone", "Berlin"), "Europe/Berlin"),
        (("-", "--weekdays", "1-5"), "Mon-Fri"),
    ],
)
def test_a_wrong_call_exits_2_and_says_what_to_write(cli, arguments, words):
    ran = cli("convert", *arguments)
    assert ran.code == 2
    assert words in " ".join(ran.err.replace("│", "").split())


def test_the_manual_exports_every_kind_that_is_read():
    page = (ROOT / "docs/migrating.md").read_text()
    exported = {kind for kinds in re.findall(r"kubectl get (\S+) -A", page) for kind in kinds.split(",")}
    assert exported >= {*RESOURCES, "namespaces", "sleepinfos", "cronhorizontalpodautoscalers"}


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from places(data[key])


odd_values = st.sampled_from([None, True, -1, 0, 2**64, "", " ", "*", "\ud800", "²", "a" * 253, [], [1], {}, {"a": 1}])


@settings(max_examples=100)
@given(st.randoms(use_true_random=True), odd_values, st.sampled_from(["py", "go"]))
def test_any_damage_gives_findings_or_valid_schedules(random, value, dialect):
    objects = copy.deepcopy(OBJECTS)
    parent, key = random.choice(list(places(objects)))
    parent[key] = value
    converted = Converted(*objects, dialect=dialect)
    assert converted.manifests
    assert not [finding for manifest in converted.manifests for finding in errors_in(check_manifest(manifest))]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (scaled_object(cron("0 8 * * 5-7", "0 20 * * 5-7")), "spec.triggers[0].metadata.start: KEDA refuses"),
        (scaled_object(cron("0 8 L * *", "0 20 L * *")), 'the day of the month "L"'),
        (scaled_object(cron(), minReplicaCount=1, idleReplicaCount=1), "KEDA refuses 1"),
        (sleep_info(weekdays="6,7"), 'spec.weekdays: kube-green refuses it: the weekday "7"'),
        (sleep_info(weekdays="fri-mon"), "write it as two ranges"),
        (cron_hpa(("0 0 7 * * 7", 6), ("0 0 21 * * *", 2)), "spec.jobs[0].schedule: the controller refuses it"),
        (cron_hpa(("0 0 7 * * *", 6), ("0 0 21 * * *", 2), excludeDates=["* * * * * 7"]), "Sunday is 0"),
        (workload(uptime="Mon-Fri 08:00-20:00 Etc/GMT+5"), 'refuses a digit, + or - in a zone, as in "Etc/GMT+5"'),
        (workload(uptime="Mon-Fri  08:00-20:00 UTC"), "put single spaces"),
        (workload(uptime="never, Mon-Fri 08:00-20:00 UTC"), 'refuses "never" in a list'),
    ],
)
def test_what_the_other_tool_refuses_is_converted_but_fails_a_strict_run(cli, source, words):
    ran = cli("convert", "-", "--timezone", "UTC", "--strict", stdin=yaml.safe_dump(source))
    assert (ran.code, len(list(yaml.safe_load_all(ran.out)))) == (1, 1)
    assert words in ran.err


def test_only_the_python_downscaler_refuses_a_zone_with_a_digit_also_from_its_flag():
    source, zone = workload(uptime="Mon-Fri 08:00-20:00"), "Etc/GMT+5"
    assert [len(Converted(source, dialect=dialect, timezone=zone).findings) for dialect in ("py", "go")] == [1, 0]


@pytest.mark.parametrize("source", [namespace(downtime="Sat-Sun 00:00-24:00 UTC"), sleep_info(), scaled_object(cron())])
@pytest.mark.parametrize("name", ["istio-system", "cert-manager"])
def test_a_schedule_that_lifts_the_protection_of_a_namespace_is_named(source, name):
    converted = Converted(moved(source, name))
    assert (len(converted.manifests), converted.said.count(f'protects the system namespace "{name}"')) == (1, 1)
