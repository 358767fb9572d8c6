"""Random requests against the brute force."""

from hypothesis import given, settings
from hypothesis import strategies as st

from kubetide.model.errors import InvalidError
from kubetide.spread.bitsets import Tally, mask_of, positions_in
from kubetide.spread.webster import divide
from tests.support.spread import AGGREGATED, Definition, plan, random_request, randoms, webster


def attempt(body, **options):
    try:
        return plan(body, **options)
    except InvalidError as failure:
        return failure.code


def assert_sound(body, result):
    definition = Definition(body)
    assert definition.is_valid(result.selected)
    assert sorted([*result.selected, *result.excluded]) == sorted(definition.clusters)
    assert set(result.assigned) <= set(result.selected)
    assert definition.within_bounds(result.assigned)
    assert min(result.assigned.values()) > 0
    if definition.divided:
        assert sum(result.assigned.values()) == body["replicas"]
    else:
        assert result.assigned == dict.fromkeys(result.selected, body["replicas"])
    if definition.capacity_bound:
        assert all(share <= definition.room(name) for name, share in result.assigned.items())


@settings(max_examples=1000)
@given(randoms)
def test_the_selection_is_the_best_valid_set(random):
    body = random_request(random, random.randint(1, 9))
    best, result = Definition(body).best(), attempt(body)
    if best is None:
        assert result in ("too_few_groups", "not_enough_capacity", "infeasible")
    else:
        assert (result.selected, result.optimal) == (best, True)
        assert_sound(body, result)


@settings(max_examples=300)
@given(randoms)
def test_a_small_budget_never_gives_a_wrong_answer(random):
    body = random_request(random, random.randint(5, 30), groups=6)
    full, hurried = attempt(body), attempt(body, work_budget=random.randrange(6000))
    if isinstance(hurried, str):
        assert hurried == "undecided" or isinstance(full, str)
    else:
        assert_sound(body, hurried)
        assert not hurried.optimal or hurried == full


@settings(max_examples=300)
@given(randoms)
def test_shares_are_websters_unless_a_minimum_needs_a_move(random):
    body = random_request(random, random.randint(1, 8))
    definition, result = Definition(body), attempt(body)
    if isinstance(result, str) or not definition.divided:
        return
    names = result.selected
    if body["placement"]["replicaScheduling"] == AGGREGATED:
        names = sorted(names, key=lambda name: -definition.room(name))
        while sum(map(definition.room, names[:-1])) >= body["replicas"]:
            names.pop()
    weight = definition.room if definition.capacity_bound else lambda name: definition.weights.get(name, 1)
    plain = webster(body["replicas"], {name: weight(name) for name in names})
    if definition.within_bounds(plain):
        assert result.assigned == plain
    else:
        assert all(share <= plain.get(name, 1) for name, share in result.assigned.items())


@settings(max_examples=1000)
@given(randoms)
def test_replicas_move_only_as_far_as_the_total_does(random):
    body = random_request(random, random.randint(2, 8), groups=3)
    for _ in range(10):
        holders = random.sample(body["clusters"], random.randint(1, len(body["clusters"])))
        current = body["current"] = {each["name"]: random.choice([1, 1, 2, 7]) for each in holders}
        if Definition(body).within_bounds(current):
            break
    total = sum(current.values())
    replicas = body["replicas"] = random.choice([total, total + random.randint(1, 9), random.randint(1, total), 2, 3])
    definition, result = Definition(body), attempt(body)
    best = definition.best()
    if best is None:
        assert isinstance(result, str)
        return
    assert_sound(body, result)
    still_valid = definition.divided and definition.within_bounds(current)
    if still_valid and replicas < total and definition.best(among=current):
        assert all(share <= current.get(name, 0) for name, share in result.assigned.items())
        assert result.selected in (best, definition.best(among=current))
        return
    assert result.selected == best
    if still_valid and replicas == total:
        assert result.assigned == current
    if still_valid and replicas > total and set(current) <= set(best):
        assert all(result.assigned[name] >= held for name, held in current.items())


weights = st.integers(1, 12) | st.integers(2**63 - 4, 2**63 - 1)


@given(st.lists(st.tuples(weights, st.integers(0, 6)), min_size=1, max_size=6), st.integers(0, 60))
def test_division_matches_handing_out_replicas_one_by_one(claims, extra):
    start = {index: held for index, (_, held) in enumerate(claims)}
    replicas = sum(start.values()) + extra
    shares = divide(replicas, [(weight, held, replicas) for weight, held in claims])
    expected = webster(replicas, {index: weight for index, (weight, _) in enumerate(claims)}, start)
    assert shares == [expected.get(index, 0) for index in start]


@given(st.lists(st.tuples(st.integers(0, 20), st.booleans()), max_size=80), st.integers(0, 25))
def test_a_tally_agrees_with_a_list(entries, number):
    numbers = [value for value, _ in entries]
    inside = [index for index, (_, is_inside) in enumerate(entries) if is_inside]
    tally, mask = Tally.of(numbers), mask_of(inside)
    top = sorted(inside, key=lambda index: -numbers[index])[:number]
    assert list(positions_in(mask)) == inside
    assert tally.top(number, mask) == mask_of(top)
    assert tally.top_total(number, mask) == sum(numbers[index] for index in top)
    assert tally.at_least(number, mask) == mask_of(index for index in inside if numbers[index] >= number)
