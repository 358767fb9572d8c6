"""Settings of the other tools, with times that the models can follow."""

from hypothesis import strategies as st

from tests.manifests.convert.models import DAYS
from tests.support.convert import cron

# One zone, two that change their clocks together, and two that do not.
zone_sets = st.sampled_from(
    [["UTC"], ["Europe/Berlin"], ["Europe/Berlin"], ["UTC", "Asia/Kolkata"], ["Europe/Berlin", "Asia/Kolkata"]]
)
weekdays = st.sampled_from(["1,2,3,4,5", "*", "0,6", "5", "1,3"])
crons = st.builds("{} {} * * {}".format, st.sampled_from([0, 30]), st.sampled_from([0, 8, 12, 20, 23]), weekdays)
instants = st.sampled_from(
    [
        "2027-03-23T00:00:00+00:00",
        "2027-03-25T18:00:00+01:00",
        "2027-03-26T10:30:00+05:30",
        "2027-03-30T06:00:00+00:00",
        "2027-04-02T00:00:00+02:00",
    ]
)
_HOURS = ["00:00-24:00", "00:00-07:30", "07:30-20:00", "12:00-13:00", "20:00-24:00"]


def spans(zones, is_go=False):
    days, hours = st.sampled_from(DAYS), st.sampled_from(_HOURS + ["20:00-07:30", "12:00-00:00"] * is_go)
    weekly = st.builds("{}-{} {} {}".format, days, days, hours, st.sampled_from(zones))
    once = st.lists(instants, min_size=2, max_size=2, unique=True).map(lambda pair: "-".join(sorted(pair)))
    if is_go:
        once |= st.builds("{} {}".format, st.sampled_from(["from", "until"]), instants)
    several = st.builds(
        lambda some, more: ",".join(some + more), st.lists(weekly, min_size=1, max_size=2), st.lists(once, max_size=1)
    )
    return st.one_of(weekly, several, once, st.sampled_from(["always", "never"]))


def triggers(zones):
    one = st.builds(cron, crons, crons, st.integers(1, 9).map(str), st.sampled_from(zones))
    return st.lists(
        one.filter(lambda each: each["metadata"]["start"] != each["metadata"]["end"]), min_size=1, max_size=3
    )
