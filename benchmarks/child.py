"""Runs a function's handler in a process of its own, so that its memory and CPU time are its alone."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple

from testbed.lambdas import ROOT, LambdaContext, load_handler


class Invocation(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    aws_calls: dict[str, int]
    reply: Any


def invoke(folder: str, events: Sequence[object], settings: Mapping[str, str], pause: float = 0) -> list[Invocation]:
    """One process takes the events in turn, so the first is a cold start, less its imports."""
    ran = subprocess.run(
        [sys.executable, "-m", "benchmarks.child", folder, str(pause)],
        input=json.dumps(events),
        env=os.environ | settings | {"POWERTOOLS_LOG_LEVEL": "INFO"},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return [Invocation(*each) for each in json.loads(ran.stdout)]


def wait_for_moto() -> None:
    """With 10,000 items, moto can take longer over a page than kubetide would wait, and over a report than a route."""
    from botocore.config import Config

    from kubetide.adapters.aws import clients as aws_clients
    from kubetide.api import routing

    routing._GATEWAY_SECONDS = 900
    aws_clients._CONFIG = aws_clients._CONFIG.merge(Config(read_timeout=300))


def _peak_megabytes() -> float:
    """Not getrusage, whose figure starts at the size of the parent process."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def _main(folder: str, pause: float) -> None:
    from botocore.client import BaseClient

    calls, make_call, invocations = Counter[str](), BaseClient._make_api_call, []

    def counting(client: BaseClient, operation: str, params: Any) -> Any:
        calls[operation] += 1
        return make_call(client, operation, params)

    BaseClient._make_api_call = counting
    wait_for_moto()
    with redirect_stdout(StringIO()):
        handler = load_handler(folder)
        for event in json.load(sys.stdin):
            time.sleep(pause)
            calls.clear()
            started, cpu = time.perf_counter(), time.process_time()
            reply = handler(event, LambdaContext(900))
            took = time.perf_counter() - started, time.process_time() - cpu
            invocations.append(Invocation(*took, _peak_megabytes(), dict(calls), reply))
    json.dump(invocations, sys.stdout)


if __name__ == "__main__":
    _main(sys.argv[1], float(sys.argv[2]))
