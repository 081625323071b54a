"""Keeps CPython busy in its interpreter, its containers and several C modules, for argv[1] seconds of CPU time."""
import ast
import csv
import fractions
import heapq
import io
import json
import pickle
import re
import sys
import textwrap
import time
import zlib
from pathlib import Path

SOURCE = Path(textwrap.__file__).read_text()
ORDERS = [{"number": number, "customer": f"customer {number * 7919 % 503}", "prices": [number / 7, number / 11]}
          for number in range(2000)]


def paths(width: int, height: int) -> int:
    return paths(width - 1, height) + paths(width, height - 1) if width and height else 1


def one_round() -> None:
    compile(ast.parse(SOURCE), "textwrap", "exec")
    textwrap.fill(" ".join(sorted(re.findall(r"\w+", SOURCE))), 60)
    orders = json.loads(zlib.decompress(zlib.compress(json.dumps(ORDERS).encode(), 1)))
    heapq.nlargest(100, pickle.loads(pickle.dumps(orders)), key=lambda order: str(order["customer"]))
    csv.writer(io.StringIO()).writerows(order.values() for order in orders)
    sum(fractions.Fraction(1, number) for number in range(1, 300))
    paths(8, 8)


while time.process_time() < float(sys.argv[1]):
    one_round()
