"""A short run of the fault simulation, and proof that its checks notice a broken kubetide."""

import math

import pytest

from kubetide.adapters.store.sqlite import SqliteStore
from kubetide.providers.kubernetes.provider import KubernetesProvider
from testbed.control_plane import control_plane
from testbed.soak.faults import REQUEST_FAULTS
from testbed.soak.scenario import CLOCK_CHANGES
from testbed.soak.simulation import SoakError, simulation
from testbed.soak.world import prepare

SEED = 1


@pytest.fixture(scope="module")
def own_plane():
    with control_plane() as plane:
        prepare(plane)
        yield plane


def test_one_reconcile_fixes_what_the_faults_left_and_deleting_restores_everything(own_plane):
    with simulation(own_plane, SEED) as played:
        kinds = {*REQUEST_FAULTS, "killed before a cluster write", "killed before a store write"}
        for _ in range(10):
            played.play()
            if set(+played.faults.counts) == kinds:
                break
    assert set(+played.faults.counts) == kinds
    assert played.now > CLOCK_CHANGES[0]
    assert played.checks["one pass after the faults"] >= 5
    assert played.checks["all as it began after deleting"] >= 1


def sabotage_patches(monkeypatch, sabotage):
    plan = KubernetesProvider.plan

    def sabotaged(provider, target, decision):
        made = plan(provider, target, decision)
        for write in made.writes:
            sabotage(target.count if write.key == target.key else None, write.body.merge["metadata"])
        return made

    monkeypatch.setattr(KubernetesProvider, "plan", sabotaged)


def saves_the_current_count_as_baseline(monkeypatch):
    def forget(count, metadata):
        if metadata["labels"].get("kubetide.dev/baseline") and count is not None:
            metadata["labels"]["kubetide.dev/baseline"] = str(count)

    sabotage_patches(monkeypatch, forget)


def writes_without_a_guard(monkeypatch):
    """Only a racing edit or a doubled write shows this one."""
    sabotage_patches(monkeypatch, lambda _, metadata: metadata.pop("resourceVersion"))


def leaves_its_note_behind(monkeypatch):
    sabotage_patches(monkeypatch, lambda _, metadata: metadata["annotations"].update({"kubetide.dev/note": "x"}))


def lets_the_lowest_count_win(monkeypatch):
    def lowest(proposals, baseline):
        return min(proposals, key=lambda each: each.desired.resolve(baseline) if each.desired else math.inf)

    monkeypatch.setattr("kubetide.policy.decision._winner", lowest)


def never_removes_a_record(monkeypatch):
    commit = SqliteStore.commit

    def without_deletions(store, changes):
        commit(store, [each for each in changes if each.record or each.partition != "schedule"])

    monkeypatch.setattr(SqliteStore, "commit", without_deletions)


@pytest.mark.parametrize(
    ("sabotage", "says"),
    [
        (saves_the_current_count_as_baseline, "its baseline is|with the baseline"),
        (writes_without_a_guard, "it is at|bounds and pause are"),
        (lets_the_lowest_count_win, "it is at|bounds and pause are"),
        (leaves_its_note_behind, "is left with"),
        (never_removes_a_record, "no schedule record is left"),
    ],
)
def test_a_broken_kubetide_is_caught(own_plane, monkeypatch, sabotage, says):
    sabotage(monkeypatch)
    with simulation(own_plane, SEED) as played, pytest.raises(SoakError, match=says):  # noqa: PT012
        for _ in range(20):
            played.play(rounds=1)
