"""What the tests of the heap share."""
import json

from support import build, hotfield

# Functions with the same code must stay apart, as each stands for a site.
FLAGS = ("-O2", "-g", "-pthread", "-D_GNU_SOURCE", "-fno-ipa-icf")


def program(name, *flags):
    return build(f"heap/{name}", compiler="g++" if name.endswith(".cc") else "gcc", flags=(*FLAGS, *flags))


def record_heap(*arguments, **options):
    return hotfield("record", "--heap", "--all-user", "-N", "-q", *arguments, **options)


def heap(*options):
    return json.loads(hotfield("heap", "--format=json", *options).stdout)


def sites(*options):
    """Each function's site with the most allocations, with the members of its type too."""
    rows = [{**kind, **site} for kind in heap(*options)["types"] for site in kind["sites"]]
    return {row["function"]: row for row in sorted(rows, key=lambda row: row["allocations"])}


def pick(row, *keys):
    return tuple(row[key] for key in keys)
