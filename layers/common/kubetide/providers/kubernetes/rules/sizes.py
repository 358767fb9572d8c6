"""What the scheduler reserves for one pod of each kind. Each function takes an object's spec."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from kubetide.model.quantity import UNIT, parse_quantity
from kubetide.policy.usage import Size
from kubetide.providers.kubernetes.rules.fields import value_at

_GIB = 2**30
_LARGEST = 2**63 * UNIT  # as in Kubernetes


def of_template(spec: Any) -> Size:
    """Most kinds with a scale subresource have their pod where a Deployment has it."""
    return of_pod(value_at(spec, "template", "spec"))


def of_pod_template(spec: Any) -> Size:
    return of_pod(value_at(spec, "podTemplate", "spec"))


def of_resources(spec: Any) -> Size:
    """An operator's kind names only those of the main container."""
    return _requested(value_at(spec, "resources"))


def of_domain(spec: Any) -> Size:
    return of_resources(value_at(spec, "template", "spec", "domain"))


def of_pod(pod: Any) -> Size:
    """Init containers run one at a time, each beside the sidecars before it. Sidecars then go on beside the others."""
    sidecars, starting = Size(), Size()
    for container in _listed(value_at(pod, "initContainers")):
        together = _sum([sidecars, of_resources(container)])
        starting = _larger(starting, together)
        sidecars = together if value_at(container, "restartPolicy") == "Always" else sidecars
    size = _larger(starting, _sum([sidecars, *map(of_resources, _listed(value_at(pod, "containers")))]))
    if whole := value_at(pod, "resources"):  # the pod's own requests come first, and its own limits last
        requests, limits = size_of(value_at(whole, "requests")), size_of(value_at(whole, "limits"))
        size = Size(requests.cpus or size.cpus or limits.cpus, requests.gib or size.gib or limits.gib, size.gpus)
    return _sum([size, size_of(overhead)]) if (overhead := value_at(pod, "overhead")) else size


def size_of(amounts: Any) -> Size:
    """Of a mapping such as a container's requests or a Node's capacity."""
    if not (amounts and isinstance(amounts, dict)):
        return Size()
    gpus = sum(_amount(str(value)) for name, value in amounts.items() if name.endswith("/gpu"))
    return Size(_amount(str(amounts.get("cpu"))), _amount(str(amounts.get("memory"))) / _GIB, gpus)


def _requested(resources: Any) -> Size:
    """A limit without a request is the request too. The API server fills that in for a pod, but not for a template."""
    return size_of({**_mapping(value_at(resources, "limits")), **_mapping(value_at(resources, "requests"))})


@lru_cache(maxsize=1024)
def _amount(text: str) -> float:
    """0 for what is no quantity, which a custom kind may let through."""
    with suppress(ValueError):
        return min(max(parse_quantity(text), 0), _LARGEST) / UNIT
    return 0


def _sum(sizes: Iterable[Size]) -> Size:
    return Size(*map(sum, zip(*sizes, strict=True)))


def _larger(one: Size, other: Size) -> Size:
    return Size(*map(max, one, other))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}
