"""The entry point of conversion: gives each object to the converters that know it, and checks what they make."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from kubetide.admission.fields import peek
from kubetide.manifests.convert.combining import combined_specs
from kubetide.manifests.convert.cron_hpa import is_cron_hpa, read_cron_hpa
from kubetide.manifests.convert.downscaler import Downscaler
from kubetide.manifests.convert.keda import has_cron_trigger, read_scaled_object
from kubetide.manifests.convert.kube_green import read_sleep_info
from kubetide.manifests.convert.overlaps import Group, group_workloads
from kubetide.manifests.convert.rules import ForeignRule
from kubetide.manifests.convert.source import Draft, Options
from kubetide.manifests.convert.workloads import WorkloadName, index_objects, key_of
from kubetide.manifests.general_pod_autoscaler import GPA_KIND
from kubetide.manifests.metadata import API_VERSION, OVERLAPS_ANNOTATION
from kubetide.manifests.read_schedule import read_schedule
from kubetide.model.base import JsonObject
from kubetide.model.errors import InvalidError
from kubetide.model.findings import Finding, error, errors_in, warning
from kubetide.model.text import first_of, quote
from kubetide.policy.targets import PROTECTED_NAMESPACES, matches_any

UNKNOWN_TOOL = "unknown_tool"

_LONGEST_STEM = 240  # leaves space for a number within a name's 253 characters
_FIELD_ORDER = ("clusters", "priority", "timezone", "targets", "windows", "exceptDates", "otherwise", "suspend")
_BY_TIME, _SCALES = re.compile("cron|schedul|time", re.IGNORECASE), re.compile("scal|hpa", re.IGNORECASE)
_SLEEPS = re.compile("sleep|downscal|hibernat|turndown", re.IGNORECASE)
_TIMED_FIELD = re.compile(r"'(cron\w*|schedules?|periods|recurrence)':", re.IGNORECASE)


class Conversion(NamedTuple):
    """What became of the object at `position`. With an error among the findings there are no schedules."""

    position: int
    schedules: list[JsonObject]
    findings: list[Finding]


def convert_objects(objects: Sequence[object], options: Options, clusters: Sequence[str] = ()) -> list[Conversion]:
    """Objects that schedule nothing are skipped. A schedule for several objects is listed under the first."""
    mappings = {position: data for position, data in enumerate(objects) if isinstance(data, dict)}
    index = index_objects(mappings.values(), options.namespace)
    drafts, rules = defaultdict[int, Draft](Draft), defaultdict[int, list[ForeignRule]](list)
    for position, read in _readers(mappings, options, index):
        with _reported_to([drafts[position]]):
            rules[position] += read(drafts[position])
        if (key := key_of(mappings[position], options.namespace)) and index[key] != mappings[position]:
            message = "is given again later, with other contents; convert one environment at a time"
            drafts[position].differs(message, "metadata.name")
    by_namespace = defaultdict[str, list[ForeignRule]](list)
    for position in sorted(rules):
        for rule in () if errors_in(drafts[position].findings) else rules[position]:
            by_namespace[rule.namespace].append(rule)
            _name_if_protected(rule)
    writer = _Writer(clusters)
    for of_namespace in by_namespace.values():
        with _reported_to(rule.draft for rule in of_namespace):
            writer.write(group_workloads(of_namespace, index))
    return [
        Conversion(position, [] if errors_in(draft.findings) else draft.schedules, draft.findings)
        for position, draft in sorted(drafts.items())
    ]


def _readers(
    mappings: Mapping[int, JsonObject], options: Options, index: Mapping[WorkloadName, JsonObject]
) -> Iterator[tuple[int, Callable[[Draft], list[ForeignRule]]]]:
    downscaler = Downscaler(mappings.values(), options, index)
    for position, data in sorted(mappings.items(), key=lambda entry: downscaler.order(entry[1])):
        if has_cron_trigger(data):
            yield position, partial(read_scaled_object, data, options)
        elif data.get("kind") == "SleepInfo":
            yield position, partial(read_sleep_info, data, options)
        elif is_cron_hpa(data):
            yield position, partial(read_cron_hpa, data, options, index)
        elif _seems_to_schedule(data):
            yield position, partial(_name_unknown_tool, data)
        if downscaler.reads(data):
            yield position, partial(downscaler.read, data)


def _seems_to_schedule(data: JsonObject) -> bool:
    """There are dozens of such tools, so this goes by the words in the kind, its group and the names of its fields."""
    kind, version = str(data.get("kind")), str(data.get("apiVersion"))
    if kind == GPA_KIND or version == API_VERSION:
        return False
    is_timed = any(_BY_TIME.search(word) for word in (kind, *peek(data, "spec")) if "timeout" not in word.lower())
    scales_by_time = _SCALES.search(kind + version) and (is_timed or _TIMED_FIELD.search(str(data.get("spec"))))
    return bool(_SLEEPS.search(kind) or version.startswith("kube-green.com/") or scales_by_time)


def _name_unknown_tool(data: JsonObject, draft: Draft) -> list[ForeignRule]:
    what = f"{quote(str(data.get('kind') or ''))} of {quote(str(data.get('apiVersion', '')))}"
    message = f"a {what} seems to scale by time, and is not converted; write its schedule by hand"
    draft.say(warning(UNKNOWN_TOOL, message, "kind"))
    return []


def _name_if_protected(rule: ForeignRule) -> None:
    if matches_any(rule.namespace, PROTECTED_NAMESPACES):
        message = f"kubetide protects the system namespace {quote(rule.namespace)}, but not from this schedule"
        cure = "drop the schedule unless the cluster can do without those workloads"
        rule.draft.to_do(f"{message}, which names it; {cure}", "metadata")


def _name_if_never_up(specs: list[JsonObject], rules: Sequence[ForeignRule]) -> None:
    counts = [spec["otherwise"] for spec in specs]
    counts += [window.get("desiredReplicas") for spec in specs for window in spec["windows"]]
    if all(count == 0 for count in counts):
        names = first_of(list(dict.fromkeys(quote(rule.name) for rule in rules)), most=5)
        message = f"the schedule for {names} is at 0 at all times, and never starts the workload"
        rules[0].draft.to_do(f"{message}; unless you mean that, correct the times or add a window", "metadata.name")


@contextmanager
def _reported_to(drafts: Iterable[Draft]) -> Iterator[None]:
    try:
        yield
    except InvalidError as failure:
        for draft in drafts:
            for finding in failure.findings:
                draft.say(finding)


class _Writer:
    def __init__(self, clusters: Sequence[str]) -> None:
        self._clusters = list(clusters)
        self._taken: set[str] = set()
        self._tries = Counter[str]()

    def write(self, groups: list[Group]) -> None:
        free_priority: dict[Group, int] = {}
        for group in groups:
            first = group.rules[0]
            lowest = max((free_priority.get(other, 0) for other in group.outranks), default=0)
            targets = [selection.target(first.namespace) for selection in group.selections]
            with _reported_to([first.draft]):
                specs = combined_specs(group.rules)
                _name_if_never_up(specs, group.rules)
                for spec in specs:
                    priority = lowest + spec.get("priority", 0)
                    free_priority[group] = max(free_priority.get(group, 0), priority + 1)
                    ranked = {**spec, "targets": targets, "priority": priority or []}
                    first.draft.schedules.append(self._manifest(first.name, ranked, has_siblings=len(specs) > 1))

    def _manifest(self, wanted: str, spec: JsonObject, *, has_siblings: bool) -> JsonObject:
        name = stem = wanted[:_LONGEST_STEM].rstrip(".-")
        while name in self._taken:
            self._tries[stem] += 1
            name = f"{stem}-{self._tries[stem] + 1}"
        self._taken.add(name)
        spec = {**spec, "clusters": self._clusters}
        ordered = {field: spec[field] for field in _FIELD_ORDER if spec.get(field, []) != []}
        metadata = {"name": name, **({"annotations": {OVERLAPS_ANNOTATION: "true"}} if has_siblings else {})}
        manifest = {"apiVersion": API_VERSION, "kind": "ScalingSchedule", "metadata": metadata, "spec": ordered}
        if errors := read_schedule(manifest).errors:
            raise InvalidError.of([error(each.code, f"the schedule would not be valid: {each}") for each in errors])
        return manifest
