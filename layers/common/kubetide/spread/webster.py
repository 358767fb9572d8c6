"""Webster's method, at a cost that does not depend on the number of replicas."""

from collections import Counter
from collections.abc import Sequence
from operator import mul

Party = tuple[int, int, int]  # its weight, least and most


def divide(replicas: int, claims: Sequence[Party]) -> list[int]:
    """As if each claim started at its `least`, and each further replica went to the highest weight / (2 * share + 1)
    that is below its `most`; ties go to the lower share, and then to the earlier claim.

    `replicas` must lie between the sums of `least` and of `most`.
    """
    alike = Counter(claims)  # most claims are the same as others
    if replicas == sum(most * count for (_, _, most), count in alike.items()):
        return [most for _, _, most in claims]
    heaviest = max(alike)[0]

    def shares_at(level: int) -> list[int]:
        """Every replica whose priority is at least heaviest / level. One level more adds at most one to a share."""
        shares = []
        for weight, least, most in alike:
            share = (weight * level // heaviest + 1) >> 1
            shares.append(least if share < least else most if share > most else share)
        return shares

    def total_at(level: int) -> int:
        return sum(map(mul, shares_at(level), alike.values()))

    # Rounding moves each share by at most a half, which brackets the level unless the bounds interfere.
    weight = sum(weight * count for (weight, _, _), count in alike.items())
    low = max(2 * replicas - len(claims), 0) * heaviest // weight
    high = (2 * replicas + len(claims)) * heaviest // weight + 2
    if total_at(low) > replicas:
        low = 0
    if total_at(high) <= replicas:
        high = (2 * replicas + 2) * heaviest
    while high - low > 1:
        middle = (low + high) // 2
        if total_at(middle) <= replicas:
            low = middle
        else:
            high = middle

    at_low, at_high = (dict(zip(alike, shares_at(level), strict=True)) for level in (low, high))
    shares = [at_low[claim] for claim in claims]
    # Two unequal fractions over these weights differ by at least 1 / scale, so the integers order them exactly.
    scale = heaviest**2
    turns = {
        each: ((2 * share + 1) * scale // each[0], share) for each, share in at_low.items() if at_high[each] > share
    }
    next_in_line = sorted((turns[claim], index) for index, claim in enumerate(claims) if claim in turns)
    for _, index in next_in_line[: replicas - sum(shares)]:
        shares[index] += 1
    return shares
