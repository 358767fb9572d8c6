import pytest

from testbed.lambdas import ROOT, call, load_handler

CLUSTERS = ("-f", ROOT / "examples/spread/clusters.yaml")
POLICY = ("-f", ROOT / "examples/spread/two-regions.yaml")


def test_it_shows_each_share_or_reason(cli):
    ran = cli("spread", *CLUSTERS, *POLICY, "--replicas", 9)
    rows = [line.split(maxsplit=2) for line in ran.out.splitlines()]
    assert (ran.code, ran.err) == (0, "")
    assert rows[1:4] == [
        ["dublin-1", "6", "selected"],
        ["frankfurt", "3", "selected"],
        ["dublin-2", "-", "left out: would exceed 2 clusters (maxGroups)"],
    ]


def test_current_counts_and_json(cli):
    ran = cli("spread", *CLUSTERS, *POLICY, "--replicas", 9, "--current", "paris=8,dublin-2=1", "-o", "json")
    assert ran.json["assigned"] == {"dublin-2": 1, "paris": 8}


def test_an_unmet_placement_fails_unless_best_effort(cli):
    arguments = "spread", *CLUSTERS, "-f", ROOT / "examples/spread/three-regions.yaml", "--replicas", 2
    failed, lowered = cli(*arguments), cli(*arguments, "--best-effort")
    assert (failed.code, failed.out, lowered.code) == (1, "", 0)
    assert "2 of 3 regions" in failed.err
    assert "2 of 3 regions" in lowered.err


def test_plain_clusters_a_wrapped_placement_and_other_kinds(cli):
    text = "name: a\n---\nplacement: {replicaScheduling: {}}\n---\n{apiVersion: v1, kind: Service}\n---\nname: b"
    text += "\n---\n{apiVersion: kubetide.dev/v1, kind: Calendar}"
    ran = cli("spread", "-f", "-", "--replicas", 3, "-o", "json", stdin=text)
    assert (ran.json["assigned"], ran.err) == ({"a": 2, "b": 1}, "skipped 2 documents of other kinds\n")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("kind: PropagationPolicy\nspec:\n  placement:\n    workloadAffinity: {}", ":4: spec.placement.workloadAff"),
        ("kind: PropagationPolicy\nspec: {}", "spec: has neither a placement nor resourceSelectors"),
        ("{}\n---\napiVersion: kubetide.dev/v1\nkind: Clutser\nmetadata: {name: x}", ":4: kind: must be Cluster"),
        ("{}\n---\n{}", "2 placements"),
        ("{}\n---\nname: paris", 'two clusters are named "paris"'),
        ("name: x", "no placement"),
        ("just text", "<stdin>:1: must be a mapping"),
    ],
)
def test_bad_files_are_named(cli, text, words):
    ran = cli("spread", *CLUSTERS, "-f", "-", "--replicas", 1, stdin=text)
    assert (ran.code, ran.out) == (1, "")
    assert words in ran.err


@pytest.mark.parametrize("flags", [("--replicas", -1), ("--current", "a"), ("--current", "a=1,a=2")])
def test_a_wrong_call_exits_2(cli, flags):
    assert cli("spread", *CLUSTERS, *POLICY, "--replicas", 1, *flags).code == 2


def test_without_clusters_the_command_and_the_function_use_the_registered_ones(cli, monkeypatch, tmp_path):
    handler, body = load_handler("select_spread"), {"placement": {}, "replicas": 1}
    assert call(handler, "POST", "/v1/spread/select", body)[1]["error"]["code"] == "no_store"
    assert cli("spread", *POLICY, "--replicas", 9).code == 2

    monkeypatch.setenv("KUBETIDE_DB", str(tmp_path / "fleet.db"))
    ours = CLUSTERS[1].read_text().rpartition("---")[0]
    assert cli("apply", "-f", "-", stdin=ours).code == 0
    assert cli("spread", *POLICY, "--replicas", 9, "-o", "json").json["assigned"] == {"dublin-1": 6, "frankfurt": 3}
    assert cli("taint", "cluster", "dublin-1", "drain:NoExecute").code == 0
    assert call(handler, "POST", "/v1/spread/select", body)[1]["selected"] == ["dublin-2", "frankfurt"]


@pytest.mark.parametrize("content", ["", "# none yet\n---\n", "[]", "kind: List\nitems: []"])
@pytest.mark.parametrize("given_as", ["file", "folder", "standard input"])
def test_an_empty_clusters_file_is_named_with_or_without_a_store(cli, monkeypatch, tmp_path, content, given_as):
    (file := tmp_path / "clusters.yaml").write_text(content)
    source, name = {"file": (file, file), "folder": (tmp_path, file), "standard input": ("-", "<stdin>")}[given_as]
    for store in ("", str(tmp_path / "fleet.db")):
        monkeypatch.setenv("KUBETIDE_DB", store)
        ran = cli("spread", "-f", source, *POLICY, "--replicas", 9, stdin=content)
        assert (ran.code, ran.out) == (1, "")
        assert ran.err.startswith(f"error: there are no clusters: {name} is empty; ")
    assert cli("spread", "-f", source, *CLUSTERS, *POLICY, "--replicas", 9, stdin=content).code == 0


def test_an_empty_folder_is_named(cli, tmp_path):
    assert f"{tmp_path} is empty" in cli("spread", "-f", tmp_path, *POLICY, "--replicas", 9).err


@pytest.mark.parametrize(("clusters", "code"), [([], "too_few_groups"), (None, "no_store")])
def test_the_route_says_that_there_are_no_clusters(clusters, code):
    body = {"clusters": clusters, "placement": {}, "replicas": 1}
    status, reply = call(load_handler("select_spread"), "POST", "/v1/spread/select", body)
    assert (status, reply["error"]["code"]) == (422, code)
    assert "there are no clusters" in reply["error"]["message"]
