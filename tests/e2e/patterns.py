"""Test programs say above each function which fields it touches. This reads that, and checks a report against it."""
import re
from collections import defaultdict

from reports import report

CASE = re.compile(r"/\* expect: ([^\n]*?)(?:\n \* allow: ([^\n]*?))? \*/\n(?:#\[.*\n)*[^\n(]*?(\w+)\(")


def cases_in(source):
    text = source.read_text()
    cases = {name: (expected.split(), allowed.split()) for expected, allowed, name in CASE.findall(text)}
    assert len(cases) == text.count("/* expect:")
    return cases


def answers(recording, *options):
    fields, scalars = defaultdict(set), defaultdict(set)
    for row in report(recording, "sym,typeoff", *options)["events"][0]["rows"]:
        function = (row["symbol"] or "padding").split(".")[0]
        if row["kind"] == "record":
            fields[function].add(re.sub(r"^(struct|class|union) ", "", row["type"]) + "." + (row["field"] or "?"))
        else:
            scalars[function].add(row["type"])
    return fields, scalars


def matches(pattern, answer):
    any_index = re.sub(r"\[\d+\]", "[]", answer)
    return re.fullmatch(".*".join(map(re.escape, pattern.split("..."))), any_index)


def faults_in(cases, recording, *options):
    fields, scalars = answers(recording, *options)
    faults = []
    for name, (expected, allowed) in cases.items():
        named = fields[name] | scalars[name]
        faults += [f"{name}: {want} is not in {sorted(named)}"
                   for want in expected if not any(matches(want, got) for got in named)]
        faults += [f"{name}: {got} is wrong"
                   for got in fields[name] if not any(matches(want, got) for want in expected + allowed)]
    return "\n".join(faults)
