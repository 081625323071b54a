"""Reads reports as data."""
import json
from collections import Counter

from support import hotfield


def report(recording, keys, *options, **run_options):
    return json.loads(hotfield("report", "-i", recording, "-s", keys, "--format=json", *options, **run_options).stdout)


def samples_by(recording, keys, *members, options=(), **run_options):
    """The first event's samples, by one member of its rows or by a tuple of several."""
    counts = Counter()
    for event in report(recording, keys, "--no-children", *options, **run_options)["events"][:1]:
        for row in event["rows"]:
            counts[row[members[0]] if len(members) == 1 else tuple(row[name] for name in members)] += row["samples"]
    return dict(counts)
