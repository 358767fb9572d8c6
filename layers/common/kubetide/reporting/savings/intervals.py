"""Sets of seconds since the epoch, as sorted lists of (start, end) that do not touch."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

Interval: TypeAlias = tuple[int, int]


def merged(intervals: Iterable[Interval]) -> list[Interval]:
    found = list[Interval]()
    for start, end in sorted(each for each in intervals if each[0] < each[1]):
        if found and start <= found[-1][1]:
            found[-1] = (found[-1][0], max(end, found[-1][1]))
        else:
            found.append((start, end))
    return found


def without(intervals: Iterable[Interval], others: Sequence[Interval]) -> list[Interval]:
    left = list[Interval]()
    for start, end in intervals:
        for other_start, other_end in others:
            if other_start < end and start < other_end:
                left.append((start, other_start))
                start = other_end
        left.append((start, end))
    return merged(left)


def seconds_within(intervals: Iterable[Interval], bounds: Interval) -> int:
    return sum(max(min(end, bounds[1]) - max(start, bounds[0]), 0) for start, end in intervals)
