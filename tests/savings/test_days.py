"""The ledger against a count of the pods and nodes that really ran. `make soak-savings` runs a month of this."""

from datetime import timedelta

import pytest

from testbed.month.simulation import MARCH, metered_days

BEFORE_THE_CLOCK_CHANGE = MARCH + timedelta(days=29)


def test_a_disturbed_weekend_with_a_clock_change(live):
    with metered_days(live, BEFORE_THE_CLOCK_CHANGE, resync=30) as days:
        days.disturb(seed=1, days=2)
        days.run(2)
        ledger = days.savings(2)
    missed = ledger["unobservedHours"]
    assert 2 <= missed <= 3
    assert ledger["keptAwake.replicaHours"] == pytest.approx(days.happened["overrides"] * 2 * 5, rel=0.05)
    # A reconcile that is killed as it wakes them also loses the time since the one before.
    missed += days.happened["reconciles killed with SIGKILL"] / 2
    for figure, asleep in (("freed.replicaHours", 6), ("freed.cpuHours", 6.5), ("removed.nodeHours", 3)):
        counted = days.site.hours[figure]
        assert 0.99 * counted - missed * asleep <= ledger[figure] <= counted, figure


def test_an_undisturbed_day_is_as_estimated(live):
    with metered_days(live, MARCH, resync=60) as day:
        estimated = day.estimate(1)
        day.run(1)
        ledger = day.savings(1)
    assert (estimated["freed.replicaHours"], estimated["added.replicaHours"]) == (5 * 12 + 15, 2 * 3)
    assert (estimated["removed.nodeHours"], estimated["removed.databaseHours"]) == (3 * 11.5, 11.75)
    assert ledger == pytest.approx(estimated | {"unobservedHours": 0}, rel=0.02)
    assert {name: ledger[name] for name in day.site.hours} == pytest.approx(day.site.hours, rel=0.02)
