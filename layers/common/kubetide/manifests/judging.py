"""Applies to a document whichever rules its kind has."""

from kubetide.admission.annotations import has_annotation_rules, validate_annotations
from kubetide.admission.horizontal import check_horizontal, is_horizontal
from kubetide.admission.settings import AdmissionSettings
from kubetide.admission.vpa import is_vpa, validate_vpa
from kubetide.manifests.annotation_checks import check_own_annotations, has_own_annotations
from kubetide.manifests.kinds import check_manifest, is_ours
from kubetide.manifests.unscalable_kinds import check_target_kinds
from kubetide.model.base import JsonObject
from kubetide.model.findings import Finding, error, errors_in
from kubetide.model.parsing import describe


def judge(
    data: object, settings: AdmissionSettings, *, apply_defaults: bool, is_patch: bool = False
) -> tuple[bool, list[Finding]]:
    """Whether any rules apply, and the findings."""
    if not isinstance(data, dict):
        return False, [error("invalid", f"a manifest must be a mapping, not {describe(data)}")]
    if is_ours(data):
        return True, with_further_findings(data, check_manifest(data))
    _, findings = validate_annotations(data, settings, apply_defaults=apply_defaults)
    findings += validate_vpa(data, settings) + check_horizontal(data, is_patch=is_patch)
    if has_own_annotations(data):
        return True, findings + check_own_annotations(data)
    return has_annotation_rules(data, settings) or is_vpa(data) or is_horizontal(data), findings


def with_further_findings(manifest: JsonObject, findings: list[Finding]) -> list[Finding]:
    """Adds what `apply` lets pass in one of kubetide's own manifests."""
    refused = {field for each in errors_in(findings) for field in each.fields}
    return findings + check_target_kinds(manifest, refused) + check_own_annotations(manifest)
