"""What must hold for any bytes given to each parser. A refusal is a ValueError or KubetideError, and nothing else."""

import copy
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import ROUND_UP, Decimal, localcontext
from functools import cache, reduce
from operator import getitem
from typing import NamedTuple

from kubetide.admission.settings import AdmissionSettings
from kubetide.cli.output.printing import yaml_of
from kubetide.cli.reading.files import Document, scan_bytes
from kubetide.cron.grammar import parse_expression
from kubetide.manifests.evaluation import evaluate_schedule, preview_schedule
from kubetide.manifests.judging import judge
from kubetide.manifests.kinds import is_schedule
from kubetide.model.duration import parse_duration
from kubetide.model.errors import KubetideError
from kubetide.model.findings import errors_in
from kubetide.model.parsing import parse
from kubetide.model.quantity import parse_quantity
from kubetide.model.selectors import LabelSelector
from kubetide.model.strict_json import load_json
from kubetide.model.times import check_year, format_time, in_utc, load_zone, parse_date, parse_time
from kubetide.policy.overruled import ANY_CALENDAR
from kubetide.taints.specs import parse_spec
from testbed.lambdas import ROOT

_NOW = datetime(2027, 3, 27, 12, tzinfo=UTC)


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: list[bytes]


def _read(parser: Callable, raw: bytes):
    """The value, or None for a refusal, whose message must be ours and safe to print."""
    try:
        return parser(raw.decode(errors="surrogateescape"))
    except ValueError as refusal:
        assert type(refusal) is ValueError, repr(refusal)  # noqa: PT017
        assert str(refusal).isprintable(), repr(refusal)  # noqa: PT017
        assert "invalid literal" not in str(refusal), repr(refusal)  # noqa: PT017
        return None


def cron(raw: bytes) -> None:
    if expression := _read(parse_expression, raw):
        day, minute = expression.latest_before(date(2027, 3, 1))
        assert day.year > 1980
        assert expression.minutes_on(day) >> minute == 1


def quantity(raw: bytes) -> None:
    nano = _read(parse_quantity, raw)
    if nano is not None and raw[-1:].isdigit():
        with localcontext(prec=5000):
            assert nano == Decimal(raw.decode()).scaleb(9).to_integral_value(ROUND_UP)


def duration(raw: bytes) -> None:
    if (nano := _read(parse_duration, raw)) is not None:
        assert -(2**63) <= nano < 2**63
        assert parse_duration(f"{nano}ns") == nano


def taint(raw: bytes) -> None:
    if spec := _read(parse_spec, raw):
        assert parse_spec(str(spec)) == spec


def selector(raw: bytes) -> None:
    with suppress(KubetideError):
        parsed = parse(LabelSelector, load_json(raw))
        assert parsed.match_expressions or parsed.matches(parsed.match_labels)
        assert LabelSelector.model_validate(parsed.model_dump()) == parsed


def times(raw: bytes) -> None:
    zone = _read(load_zone, raw) or load_zone("Pacific/Apia")
    if day := _read(parse_date, raw):
        assert parse_time(day).date() == day
    if time := _read(lambda text: check_year(parse_time(text)), raw):
        assert parse_time(format_time(in_utc(time, zone))) == in_utc(time, zone)


def _documents(raw: bytes) -> list[Document]:
    return [each for each in scan_bytes(raw, "fuzz.yaml") if isinstance(each, Document)]


def reader(raw: bytes) -> None:
    """Whatever is read can be printed as JSON and as YAML, and read again."""
    for document in _documents(raw):
        for text in (json.dumps(document.data, allow_nan=False), yaml_of(document.data)):
            if isinstance(document.data, dict):
                assert [each.data for each in _documents(text.encode())] == [document.data]


def manifests(raw: bytes) -> None:
    for document in _documents(raw):
        _judge(document)


def fields(raw: bytes) -> None:
    """Two bytes choose a field of a sample, and the rest is its value. Most changes to a whole file only break it."""
    sample, path = _places()[int.from_bytes(raw[:2]) % len(_places())]
    data = parent = copy.deepcopy(sample.data)
    for step in path[:-1]:
        parent = parent[step]
    try:
        parent[path[-1]] = load_json(raw[2:])
    except KubetideError:
        parent[path[-1]] = raw[2:].decode(errors="surrogateescape")
    _judge(replace(sample, data=data))


def _any_calendars(names):
    return dict.fromkeys(names, ANY_CALENDAR)


def _judge(document: Document) -> None:
    _, findings = judge(document.data, AdmissionSettings(), apply_defaults=True)
    for finding in findings:
        assert document.locate(finding).isprintable(), finding
    if is_schedule(document.data) and not errors_in(findings):
        now = evaluate_schedule(document.data, _NOW, _any_calendars)
        first, *later = preview_schedule(document.data, _NOW, days=1, calendars=_any_calendars).changes
        assert first.desired_replicas == now.desired_replicas
        assert not later or later[0].at == now.next_change


@cache
def _places() -> list[tuple[Document, tuple]]:
    samples = [document for raw in (_WINDOWS, _GPA, *_FILES) for document in _documents(raw)]
    return [(sample, path) for sample in samples for path in _paths(sample.data)]


def _paths(value: object) -> Iterator[tuple]:
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value if type(value) is list else ()):
        yield (step,)
        yield from ((step, *rest) for rest in _paths(inner))


def _as_written() -> list[bytes]:
    values = (reduce(getitem, path, sample.data) for sample, path in _places())
    return [number.to_bytes(2) + json.dumps(value).encode() for number, value in enumerate(values)]


_FILES = [path.read_bytes() for path in sorted(ROOT.glob("examples/**/*.yaml"))]
_SYNTAX = [
    b"a: &a {b: [1, 0x1f, 1e3, y, ~]}\nc: {<<: *a}\n---\n- |\n  text\n",
    b'{"kind": "List", "items": [{}]} [1.5]',
]
_WINDOWS = b"""{apiVersion: kubetide.dev/v1, kind: ScalingSchedule, metadata: {name: s}, spec: {timezone: Asia/Tehran,
targets: [{kind: CronJob, namespaces: ["a-[!b]*"]}], windows: [{dates: [0001-01-01, 9999-12-31], desiredReplicas: 0},
{from: 0001-01-01T00:00+14:00, until: 9999-12-31T23:59, atLeast: 2}, {start: 0 0 29 2 *, end: 0 0 L * *, atLeast: 3}]}}
"""
_GPA = b"""{apiVersion: autoscaling.ocgi.dev/v1alpha1, kind: GeneralPodAutoscaler, metadata: {name: w, annotations:
{kubetide.dev/clusters: "a,b"}}, spec: {scaleTargetRef: {kind: Deployment, name: w}, maxReplicas: 9,
time: {ranges: [{schedule: "* 8 * * *", desiredReplicas: 2}]}}}
"""
_SELECTOR = b'{"matchLabels": {"a.io/b": "c"}, "matchExpressions": [{"key": "d", "operator": "In", "values": ["e"]}]}'

TARGETS = {
    "cron": Target(cron, [b"*/5 22-6/2 1,15 jan-mar mon-fri", b"0 0 L * ?", b"0 8 * * fri#3", b"@daily"]),
    "quantity": Target(quantity, [b"500m", b"1.5Gi", b"-1.5e-3", b"2 GB"]),
    "duration": Target(duration, [b"1h30m", b"-1.5ms", b"2562047h47m16.854775807s"]),
    "taint": Target(taint, [b"a.io/b=c:NoSchedule", b"b:NoExecute-", b"b-"]),
    "selector": Target(selector, [_SELECTOR]),
    "times": Target(times, [b"2027-03-01", b"2027-03-01T24:00:00.5+01:00", b"9000-12-31 8:00 UTC", b"Europe/Berlin"]),
    "reader": Target(reader, [*_SYNTAX, *_FILES]),
    "manifests": Target(manifests, [_WINDOWS, _GPA, *_FILES]),
    "fields": Target(fields, _as_written()),
}
