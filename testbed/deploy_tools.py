"""The ways in which people deploy manifests, with the real programs."""

import json
import secrets
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import CompletedProcess

from testbed.control_plane import ControlPlane
from testbed.workloads import Manifest

_CHART = Path(__file__).parent / "chart"
HELM_4, HELM_3 = "helm 4", "helm 3"
SERVER_SIDE, CLIENT_SIDE, REPLACE = "apply --server-side", "apply", "replace"
_QUICK = "--disable-openapi-validation"  # reading the server's schemas takes half of Helm's time


@dataclass(frozen=True)
class Release:
    """Some objects of one namespace that are deployed together."""

    plane: ControlPlane
    namespace: str
    name: str

    def deploy(self, tool: str, *objects: Manifest, force: bool = False, check: bool = True) -> CompletedProcess[str]:
        """`tool` is one of the names above."""
        if tool in (HELM_4, HELM_3):
            values = self.plane.work / f"values-{secrets.token_hex(4)}.json"
            values.write_text(json.dumps({"objects": objects}))
            return self._helm(
                tool, force, check, "upgrade", "--install", self.name, _CHART, f"--values={values}", _QUICK
            )
        flags = ["--force-conflicts"] if force else []
        manifests = "\n".join(map(json.dumps, objects))
        run = partial(self.plane.kubectl, *tool.split(), *flags, "--validate=false", "-f", "-", stdin=manifests)
        # A replace reads the version first, and so fails if a controller writes the status in between.
        if tool == REPLACE and not (ran := run(check=False)).returncode:
            return ran
        return run(check=check)

    def roll_back(self, tool: str, revision: int, *, force: bool = False, check: bool = True) -> CompletedProcess[str]:
        return self._helm(tool, force, check, "rollback", self.name, revision)

    def _helm(self, tool: str, force: bool, check: bool, *arguments: object) -> CompletedProcess[str]:
        flags = [f"--namespace={self.namespace}", *(["--force-conflicts"] if force else [])]
        return self.plane.helm(4 if tool == HELM_4 else 3, *arguments, *flags, check=check)
