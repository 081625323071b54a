"""The accuracy benchmark's judge, on a made-up heap: a verdict that is too kind would flatter every figure."""
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench" / "accuracy"))
from judge import DATA, Judge  # noqa: E402
from layouts import Declarations, Layout  # noqa: E402
from scoring import field_answer  # noqa: E402
from traces import Access, Trace  # noqa: E402

POINTER, INT = Layout(8, is_pointer=True), Layout(4)
LINK = Layout(8, "link", [("next", 0, POINTER)])
ROW = Layout(24, "row", [("link", 0, LINK), ("name", 8, POINTER), ("count", 16, INT), ("spare", 20, INT)])
TABLE = Layout(24, "table", [("by_id", 0, POINTER), ("by_time", 8, POINTER), ("log", 16, POINTER)])
AROUND = Layout(32, "around", [("id", 0, POINTER), ("row", 8, ROW)])
TABLE_SPAN, ROW_SPAN, NAME_SPAN = (0x1000, "table"), (0x2000, "row"), (0x3000, DATA)

ROW_NEXT = Access(0, "plain", 0x2000, ROW_SPAN, 0, "table.by_id", False)
ROW_COUNT = ROW_NEXT._replace(offset=16)
NAME = Access(0, "plain", 0x3000, NAME_SPAN, 0, "row.name", False)


@pytest.fixture(scope="module")
def judge():
    declarations = Declarations({record.name: [record] for record in (LINK, ROW, TABLE, AROUND)},
                                {"int": 4, "double": 8}, {"p": True, "counts": False, "total": False})
    holders = {TABLE_SPAN: set(), ROW_SPAN: {(TABLE_SPAN, 0), (ROW_SPAN, 0)}, NAME_SPAN: {(ROW_SPAN, 8)}}
    return Judge(declarations, Trace([], [ROW_NEXT, NAME], holders), 0)


@pytest.mark.parametrize("access, answer, verdict", [
    (ROW_COUNT, "struct row +0x10 (count)", "right"),
    (ROW_NEXT, "struct link +0 (next)", "right"),
    (ROW_COUNT, "struct row +0x14 (spare)", "wrong"),
    (ROW_COUNT, "struct around +0x18 (row.count)", "wrong"),
    (ROW_COUNT, "struct not_declared +0x10 (count)", "wrong"),
    (ROW_COUNT, "struct row +? (no field)", "vague"),
    (ROW_COUNT, "int +0 (no field)", "vague"),
    (ROW_COUNT, "double +0 (no field)", "wrong"),
    (ROW_COUNT, "p[] +0 (no field)", "vague"),
    (ROW_COUNT, "counts[] +0 (no field)", "wrong"),
    (ROW_COUNT, "total +0 (no field)", "wrong"),
    (ROW_COUNT, "(spill slot) +0 (no field)", "wrong"),
    (ROW_COUNT, "(unknown) +0 (no field)", "unknown"),
    (ROW_COUNT, "table.by_id[] +0 (no field)", "vague"),
    (NAME, "row.name[] +0 (no field)", "right"),
    (NAME, "table.log[] +0 (no field)", "wrong"),
    (NAME, "row.name|table.log[] +0 (no field)", "vague"),
    (NAME, "struct row +0x8 (name)", "wrong"),
])
def test_verdict_on_a_field(judge, access, answer, verdict):
    assert judge.field_verdict(access, field_answer(answer)) == verdict


@pytest.mark.parametrize("access, answer, verdict", [
    (ROW_NEXT, "table.by_id", "right"),
    (ROW_NEXT, "table.by_time", "wrong"),
    (ROW_NEXT, "table.by_id|table.by_time", "vague"),
    (ROW_NEXT, "link.next", "vague"),
    (ROW_NEXT, "scan::p", "vague"),
    (NAME, "table.by_id", "vague"),
    (NAME, "table.log", "wrong"),
    (NAME, None, "unknown"),
])
def test_verdict_on_an_owner(judge, access, answer, verdict):
    assert judge.owner_verdict(access, answer) == verdict
