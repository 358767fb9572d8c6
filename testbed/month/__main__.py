"""An undisturbed week against its estimate, and a disturbed month against a count. Each must agree to 1%.

The ledger counts only one hour of an outage, so the verdict is on a count that does the same. Both counts are shown.
"""

import argparse
import secrets
import sys
from collections.abc import Mapping

from testbed.isolation import isolate

isolate()

from testbed.live_cluster import live_cluster  # noqa: E402
from testbed.month.simulation import MARCH, metered_days  # noqa: E402


def worst_error(title: str, expected: Mapping[str, float], ledger: Mapping[str, float]) -> float:
    print(f"\n{'':28}{title:>12}{'ledger':>12}")
    errors = {name: ledger.get(name, 0) / value - 1 for name, value in expected.items() if value}
    for name, error in errors.items():
        print(f"{name:28}{expected[name]:12,.2f}{ledger.get(name, 0):12,.2f}{error:+9.2%}", flush=True)
    return max(map(abs, errors.values()))


parser = argparse.ArgumentParser(prog="python -m testbed.month", description=__doc__)
parser.add_argument("--days", type=int, default=31)
parser.add_argument("--seed", type=int, default=secrets.randbelow(1_000_000))
options = parser.parse_args()
with live_cluster() as live:
    with metered_days(live, MARCH) as week:
        estimated = week.estimate(7)
        week.run(7)
        worst = worst_error(
            "estimate", {name: each for name, each in estimated.items() if name[0] != "("}, week.savings(7)
        )
    with metered_days(live, MARCH) as month:
        month.disturb(options.seed, options.days)
        month.run(options.days)
        recorded = month.savings(options.days)
        worst_error("whole count", month.site.hours, recorded)
        worst = max(worst, worst_error("less outage", month.site.hours - month.site.hours_unseen, recorded))
print(f"\n{recorded['unobservedHours']:>9,.1f}  hours not observed")
print(f"{recorded['keptAwake.replicaHours']:>9,.1f}  replica hours kept awake")
for name, count in month.happened.most_common():
    print(f"{count:>9,}  {name}")
print(f"less the long outage, the largest difference is {worst:.2%}, with seed {options.seed}")
sys.exit(worst > 0.01)
