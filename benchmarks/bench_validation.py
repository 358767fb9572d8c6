"""The validation functions' cold start, and how `kubetide validate` grows with its input.

Cold start: a new interpreter imports a function's app.py, and then answers its first admission request. The yardstick
is a handler with one Powertools route and one pydantic model, which does the same. Each reports the CPU time since just
before the import, so the interpreter's own start is left out. Bytecode is cached for both, as it is in the layer.

Growth: the objects of examples/validation, about half of them wrong, are repeated under new names in one YAML file.
A second file has Deployments, each with a ScaledObject, an HPA and a VPA that conflict, for the checks across objects.
The command runs in this process, which leaves out the start-up that would flatter the ratio.

Runs take turns, and each figure is a median.
"""

import contextlib
import io
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import yaml

from benchmarks.report import Figure, medians
from kubetide.cli.main import main
from kubetide.cli.reading.files import read_documents
from testbed.lambdas import ROOT

_EMPTY_HANDLER = """
from aws_lambda_powertools.event_handler import APIGatewayHttpResolver
from pydantic import BaseModel

class Review(BaseModel):
    kind: str

handler = APIGatewayHttpResolver()

@handler.post("/v1/admission/vpa/validate")
def admit():
    return Review.model_validate(handler.current_event.json_body).model_dump()
"""
_COLD_START = """
import json, sys, time
event = json.load(open(sys.argv[1]))
start = time.process_time()
import app
imported = time.process_time()
assert app.handler(event, None)["statusCode"] == 200
print(imported - start, time.process_time() - start)
"""
_IN_CONFLICT = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME, namespace: shop, annotations: {kubetide.dev/exclude: "false"}}
spec: {selector: {}, template: {spec: {containers: [{name: app}]}}}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: NAME, namespace: shop}
spec:
  scaleTargetRef: {name: NAME}
  triggers: [{type: cron, metadata: {timezone: UTC, start: 0 8 * * *, end: 0 20 * * *, desiredReplicas: "2"}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: NAME, namespace: shop}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}, maxReplicas: 5}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: NAME, namespace: shop}
spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}}
"""
_ROUNDS = 21


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from _cold_starts(Path(scratch))
        yield from _growth(Path(scratch), "validate", _examples)
        yield from _growth(Path(scratch), "validate across objects", _in_conflict)


def _cold_starts(scratch: Path) -> Iterator[Figure]:
    (scratch / "app.py").write_text(_EMPTY_HANDLER)
    names = ("validate_annotations", "validate_vpa")
    starts = [(scratch, "validate_vpa"), *((ROOT / "functions" / name, name) for name in names)]
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(scratch / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}

    def start(folder: Path, name: str) -> list[float]:
        command = [sys.executable, "-c", _COLD_START, str(ROOT / "events" / f"{name}_webhook_allowed.json")]
        return [float(word) for word in subprocess.check_output(command, cwd=folder, env=environment).split()]

    _warm_up, *rounds = [[start(*each) for each in starts] for _ in range(_ROUNDS + 1)]
    for index, name in enumerate(names, 1):
        for phase, (what, target) in enumerate((("cold import", 1.3), ("cold import and first request", None))):
            empty, ours = (statistics.median(each[column][phase] for each in rounds) for column in (0, index))
            detail = f"{ours * 1000:.0f} ms against {empty * 1000:.0f} ms"
            yield Figure(f"{name}, {what}", ours / empty, "times an empty handler", detail, at_most=target)


def _examples(count: int) -> Iterator[str]:
    samples = [yaml.safe_dump(each.data) for each in read_documents([str(ROOT / "examples" / "validation")])]
    for number, text in enumerate(islice(cycle(samples), count)):
        yield text.replace("  name: ", f"  name: n{number}-")


def _in_conflict(count: int) -> Iterator[str]:
    return (_IN_CONFLICT.replace("NAME", f"n{number}") for number in range(count // 4))


def _growth(scratch: Path, name: str, texts: Callable[[int], Iterator[str]]) -> Iterator[Figure]:
    runs = []
    for count in (1_000, 10_000):
        file = scratch / f"{count}.yaml"
        file.write_text("---\n".join(texts(count)))
        runs.append(partial(_validate, file, count))
    small, large = medians(*runs)
    detail = f"{large:.2f} s against {small:.2f} s"
    yield Figure(f"{name}, 10,000 objects", large / small, "times 1,000", detail, at_most=12)
    yield Figure(name, round(10_000 / large), "objects a second")


def _validate(file: Path, count: int) -> None:
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        main(["validate", str(file)])
    assert f"\n{count:,} checked" in output.getvalue()
