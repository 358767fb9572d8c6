"""Simulates moves between clusters, and prints what happened. The same seed takes the same course."""

import argparse
import secrets
import sys

from testbed.moves.simulation import BrokenPromiseError, simulate

parser = argparse.ArgumentParser(prog="python -m testbed.moves", description=__doc__)
parser.add_argument("--steps", type=int, default=100_000)
parser.add_argument("--seed", type=int, default=secrets.randbelow(1_000_000))
options = parser.parse_args()
try:
    counts = simulate(options.seed, options.steps)
except BrokenPromiseError as failure:
    sys.exit(f"{failure}\nTo try it again: make soak-moves SEED={options.seed}")
for name, count in counts.most_common():
    print(f"{count:>9,}  {name}")
print(f"the moves passed with seed {options.seed}")
