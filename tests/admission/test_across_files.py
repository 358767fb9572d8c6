"""What `kubetide validate` finds among the files given."""

import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.admission import json_values
from tests.support.repository import (
    TARGET,
    as_yaml,
    cluster,
    cron,
    deployment,
    hpa,
    patch,
    scaled_object,
    schedule,
    vpa,
    written,
)

TWO, BOTH = "two_autoscalers", "vpa_and_hpa"
through_the_command = settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])


def on(resource, container=None):
    source = {"name": resource, "target": {"type": "Utilization", "averageUtilization": 70}}
    if container:
        return [{"type": "ContainerResource", "containerResource": source | {"container": container}}]
    return [{"type": "Resource", "resource": source}]


def container(name, *resources, **fields):
    return {"containerName": name, **({"controlledResources": list(resources)} if resources else {}), **fields}


def codes(cli, *documents):
    ran = cli("validate", "-", "-o", "json", stdin=json.dumps({"kind": "List", "items": documents}))
    return [each["code"] for each in ran.json["findings"]]


@pytest.fixture
def repository(cli, tmp_path, monkeypatch):
    """Writes files, and gives the file, severity and code of each finding."""
    monkeypatch.chdir(tmp_path)

    def validate(files, *given_paths):
        for name, documents in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(as_yaml(*documents))
        findings = cli("validate", *given_paths or ["."], "-o", "json").json["findings"]
        return [f"{each['file']} {each['severity']} {each['code']}" for each in findings]

    return validate


KEDAS_OWN = {"ownerReferences": [{"kind": "ScaledObject", "name": "cart"}]}
TAKING_OVER = scaled_object(
    metadata={"annotations": {"scaledobject.keda.sh/transfer-hpa-ownership": "true"}},
    advanced={"horizontalPodAutoscalerConfig": {"name": "cart"}},
)
KATALYST = vpa(container("app", "cpu")) | {
    "apiVersion": "autoscaling.katalyst.kubewharf.io/v1alpha1",
    "kind": "KatalystVerticalPodAutoscaler",
}


@pytest.mark.parametrize(
    ("documents", "expected"),
    [
        ([hpa(), scaled_object(), hpa(name="old")], [TWO, TWO]),
        ([hpa(namespace=None), scaled_object(namespace=None)], [TWO]),
        ([vpa(), vpa(name="other")], [TWO]),
        ([hpa(), hpa()], ["duplicate_name"]),
        ([hpa(), scaled_object(namespace="staging")], []),
        ([hpa(), scaled_object(namespace=None)], []),
        ([hpa(), hpa(name="db", scaleTargetRef=TARGET | {"kind": "StatefulSet"})], []),
        ([hpa(metadata=KEDAS_OWN), scaled_object()], []),
        ([hpa(), TAKING_OVER], []),
        ([hpa(), patch(hpa(), maxReplicas=20)], []),
        ([hpa(), scaled_object(), patch(hpa()) | {"$patch": "delete"}], []),
        ([hpa(), vpa()], [BOTH]),
        ([hpa(), KATALYST], [BOTH]),
        ([hpa(), vpa(), patch(hpa(), minReplicas=2)], [BOTH]),
        ([scaled_object(triggers=[{"type": "memory"}]), vpa(container("app", "memory"))], [BOTH]),
        ([hpa(), vpa(container("proxy", mode="Off"))], [BOTH]),
        ([hpa(), vpa(container("app", "memory")), deployment("app", "proxy")], [BOTH]),
        ([hpa(), vpa(container("app", "memory"))], []),
        ([hpa(), vpa(container("cart", mode="Off"))], []),
        ([hpa(), vpa(updatePolicy={"updateMode": "Off"}), vpa(container("*", "memory"), name="other")], []),
        ([hpa(), vpa(), patch(hpa(), metrics=on("memory"))], []),
        ([hpa(metrics=[{"type": "External"}]), vpa()], []),
        ([scaled_object(), vpa()], []),
        ([schedule(), schedule()], ["duplicate_name"]),
        ([schedule("dev"), cluster("dev")], []),
        ([schedule(clusterSelector={"matchLabels": {"env": "dev"}})], []),
        ([schedule(exceptCalendars=["absent"])], ["unknown_calendar"]),
        ([schedule(exceptCalendars=["off"]), written("kubetide.dev/v1", "Calendar", "off", None, dates=["12-24"])], []),
        ([schedule(dependsOn=["absent"])], ["unknown_schedule"]),
    ],
)
def test_in_one_stream(cli, documents, expected):
    assert codes(cli, *documents) == expected


def kustomization(*resources, **fields):
    return [{"resources": list(resources), **fields}]


LOOSE_HPA, LOOSE_KEDA = hpa(namespace=None), scaled_object(namespace=None)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"team/a.yaml": [hpa()], "platform/b.yaml": [vpa()]}, [f"platform/b.yaml warning {BOTH}"]),
        ({"a.yaml": [LOOSE_HPA], "b.yaml": [LOOSE_KEDA]}, [f"b.yaml warning {TWO}"]),
        ({"one/a.yaml": [LOOSE_HPA], "two/b.yaml": [LOOSE_KEDA]}, []),
        ({"dev/a.yaml": [deployment(), hpa()], "prod/a.yaml": [deployment(), scaled_object()]}, []),
        ({"dev.yaml": [deployment(), hpa()], "prod.yaml": [deployment(), scaled_object()]}, []),
        ({"dev/a.yaml": [hpa()], "prod/a.yaml": [hpa()], "prod/b.yaml": [vpa()]}, [f"prod/b.yaml warning {BOTH}"]),
        ({"a/x.yaml": [schedule()], "b/x.yaml": [schedule()]}, ["b/x.yaml warning duplicate_name"]),
        ({"x.yaml": [cluster("dev"), cluster("dev")]}, ["x.yaml error duplicate_name"]),
    ],
)
def test_only_what_seems_to_be_deployed_together_is_compared(repository, files, expected):
    assert repository(files) == expected


def test_each_kustomization_stands_alone_even_if_it_is_not_given(repository):
    patches = [{"path": "./any.yaml", "target": {"kind": "ScaledObject"}}]
    files = {
        "dev/kustomization.yaml": kustomization("../base", "all.yaml"),
        "dev/all.yaml": [hpa(), schedule()],
        "prod/kustomization.yml": kustomization("../base", "sub/all.yaml", patches=patches),
        "prod/sub/all.yaml": [scaled_object(), schedule()],
        "prod/any.yaml": [scaled_object(name="any", minReplicaCount=150)],
    }
    assert repository(files) == []
    assert repository({}, "dev/all.yaml", "prod/sub/all.yaml", "prod/any.yaml") == []
    assert repository({"dev/all.yaml": [hpa(), vpa()]}) == [f"dev/all.yaml warning {BOTH}"]


def test_every_format_has_the_file_and_line_in_the_order_of_the_input(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml").write_text(as_yaml(schedule(clusterSelector={"matchLabels": {"env": "prd"}}), cluster("a")))
    (tmp_path / "b.yaml").write_text(as_yaml(hpa(name="x\n::error::"), scaled_object()))
    (tmp_path / "c.yaml").write_text(
        as_yaml(written("v1", "Namespace", metadata={"labels": {"kubetide.dev/exclude": "true"}}))
    )
    expected = [("a.yaml", 14, "no_cluster"), ("b.yaml", 21, TWO), ("c.yaml", 7, "no_effect")]
    for output in ("json", "yaml"):
        report = yaml.safe_load(cli("validate", ".", "-o", output).out)
        assert [(each["file"], each["line"], each["code"]) for each in report["findings"]] == expected
    ran = cli("validate", ".")
    *text, summary = ran.out.splitlines()
    assert [each.split(": ")[0] for each in text] == [f"{file}:{line}" for file, line, _ in expected]
    assert 'HorizontalPodAutoscaler "x\\n::error::" (b.yaml:1) also scales Deployment "cart"' in text[1]
    assert (ran.code, summary) == (0, "5 checked, 0 skipped: 0 errors, 3 warnings")
    ran = cli("validate", ".", "-o", "github", "--strict")
    heads = [f"warning file={file},line={line},title=kubetide {code}" for file, line, code in expected]
    assert (ran.code, [each.split("::")[1] for each in ran.out.splitlines()[:-1]]) == (1, heads)


def test_files_without_a_kubetide_manifest_load_no_cron_rules():
    script = (
        "import atexit, sys; from kubetide.cli.main import main\n"
        "atexit.register(lambda: print([name for name in sys.modules if name.startswith('kubetide.cron')]))\n"
        "main(['validate', '-'])"
    )
    ran = subprocess.run([sys.executable, "-c", script], input=as_yaml(scaled_object()), capture_output=True, text=True)
    assert ran.stdout == "1 checked, 0 skipped: 0 errors, 0 warnings\n[]\n"


letters = st.sampled_from("ab")


@through_the_command
@given(st.lists(st.tuples(st.sampled_from([hpa, scaled_object]), letters, letters), min_size=1, max_size=6))
def test_each_autoscaler_after_a_workloads_first_is_named(cli, drawn):
    documents = [
        make(name=f"n{index}", namespace=namespace, scaleTargetRef=TARGET | {"name": name})
        for index, (make, namespace, name) in enumerate(drawn)
    ]
    assert codes(cli, *documents) == [TWO] * (len(drawn) - len({each[1:] for each in drawn}))


resources = st.sampled_from(["cpu", "memory"])


@through_the_command
@given(st.dictionaries(st.sampled_from("ab*"), st.lists(resources, unique=True)), resources, st.none() | letters)
def test_a_vpa_conflicts_just_where_it_resizes_what_is_measured(cli, controlled, resource, measured):
    policies = [{"containerName": name, "controlledResources": each} for name, each in controlled.items()]
    is_resized = any(resource in controlled.get(name, controlled.get("*", [resource])) for name in measured or "ab")
    found = codes(cli, deployment("a", "b"), hpa(metrics=on(resource, measured)), vpa(*policies))
    assert found == [BOTH] * is_resized


labels = st.dictionaries(letters, letters)


@through_the_command
@given(st.lists(labels, max_size=3), labels, st.lists(letters, min_size=1, max_size=3))
def test_a_selector_needs_one_cluster_and_a_name_one_manifest(cli, clusters, wanted, names):
    documents = [cluster(f"c{index}", **each) for index, each in enumerate(clusters)]
    found = codes(cli, *documents, *(schedule(name, clusterSelector={"matchLabels": wanted}) for name in names))
    matches_none = bool(clusters) and not any(wanted.items() <= each.items() for each in clusters)
    assert found.count("no_cluster") == len(names) * matches_none
    assert found.count("duplicate_name") == len(names) - len(set(names))


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places(inner) if isinstance(inner, dict | list) else ()


@settings(through_the_command, max_examples=60)
@given(st.randoms(use_true_random=True), st.lists(json_values, min_size=6, max_size=6))
def test_any_value_in_any_place_gives_a_report(cli, random, values):
    documents = [hpa(metrics=on("cpu", "a"), metadata=KEDAS_OWN), hpa(), TAKING_OVER, vpa(container("a", "cpu"))]
    documents += [scaled_object(name="b", triggers=[cron()]), deployment("a"), schedule()]
    documents = json.loads(json.dumps(documents))
    for (holder, key), value in zip(random.sample(list(places(documents)), len(values)), values, strict=True):
        holder[key] = value
    ran = cli("validate", "-", "-o", "json", stdin="\n".join(map(json.dumps, documents)))
    assert (ran.code, ran.err) == (int(ran.json["errors"] > 0), "")


def test_a_kustomization_gives_its_files_one_namespace_and_keeps_them_together(repository):
    listing = {"namespace": "other", "resources": ["a.yaml", "b.yaml", "c.yaml"]}
    files = {"kustomization.yaml": [listing], "a.yaml": [hpa()], "b.yaml": [hpa()], "c.yaml": [scaled_object()]}
    files["c.yaml"][0]["metadata"]["namespace"] = "other"
    assert repository(files) == ["b.yaml warning duplicate_name", f"c.yaml warning {TWO}"]
