"""Names that hold markup, quotes, commas, formulas, escapes and broken UTF-8 stay text in every output."""
import csv
import io
import json
import re

import pytest
from chromium import data_of
from known_profile import HOSTILE, hostile_recording
from support import hotfield

EVERY_KEY = "comm,pid,dso,sym,symoff,srcline,srcfile,type,typeoff,typecln"
SPELLED_OUT = '=1+1,"\'</script><img src=x>\\x1b[2J\\x0a\\xc2\\x9b\\xff'
VIEWS = [["report", "-s", EVERY_KEY], ["annotate", "--data-type"], ["annotate", "--code-with-type"],
         ["diff", "perf.data", "perf.data"], ["advise"]]


@pytest.fixture(autouse=True)
def recording(in_scratch_folder):
    hostile_recording()


def output(*arguments):
    """Fails on anything that is not UTF-8, or that a terminal would act on."""
    done = hotfield(*arguments, text=False)
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", done.stdout.decode() + done.stderr.decode())
    return done.stdout.decode()


@pytest.mark.parametrize("arguments", VIEWS + [["report", "-H"], ["report", "--explain", "--header"], ["script"],
                                               ["export", "--format=folded"]])
def test_text(arguments):
    assert SPELLED_OUT in output(*arguments)


@pytest.mark.parametrize("arguments", VIEWS)
def test_csv(arguments):
    header, *rows = csv.reader(io.StringIO(output(*arguments, "--format=csv")))
    assert rows and all(len(row) == len(header) for row in rows)
    assert any(SPELLED_OUT.removesuffix("\\xff") in cell for row in rows for cell in row)
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row)


@pytest.mark.parametrize("arguments", VIEWS)
def test_json(arguments):
    document = json.loads(output(*arguments, "--format=json"))
    assert json.dumps(HOSTILE.decode(errors="replace"))[1:-1] in json.dumps(document)


def test_the_page_has_no_markup_from_names():
    page = output("report", "--html", "-")
    assert "<img src=x>" in data_of(page)
    assert not re.search(r"<(img|b|u)\b|<i>,", page) and page.count("</script>") == page.count("<script")
