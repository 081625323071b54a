"""Debian's CPython 3.11 on ordinary Python. It tracks what is alive when the trace starts, and keeps that alive.

Its argument is the tracer as a shared library.
"""
import ctypes
import dis
import gc
import sys
import types
from typing import Any, cast

STRUCTS: dict[type, bytes] = {
    int: b"PyLongObject", bool: b"PyLongObject", float: b"PyFloatObject", list: b"PyListObject",
    tuple: b"PyTupleObject", dict: b"PyDictObject", set: b"PySetObject", bytes: b"PyBytesObject",
    types.FunctionType: b"PyFunctionObject", types.CodeType: b"PyCodeObject", types.ModuleType: b"PyModuleObject",
    types.BuiltinFunctionType: b"PyCFunctionObject", types.MethodDescriptorType: b"PyMethodDescrObject",
    types.CellType: b"PyCellObject",
}
HEAP_TYPE = 1 << 9
BYTECODE = b"PyCodeObject+%x" % types.CodeType.__basicsize__


class Account:
    def __init__(self, number: int) -> None:
        self.name = f"account {number}"
        self.balance = number * 37 % 101
        self.rate = 1 + number / 64
        self.tags = (number % 3, number % 5)

    def worth(self) -> float:
        return self.balance * self.rate


ACCOUNTS = [Account(number) for number in range(12)]
BY_NAME = {account.name: account for account in ACCOUNTS}
WORDS = "the quick brown fox jumps over the lazy dog".split()
COUNTS = dict.fromkeys(WORDS, 0)
SEEN = {account.tags for account in ACCOUNTS}


def work() -> float:
    for word in WORDS:
        COUNTS[word] = (COUNTS.get(word, 0) + len(word)) % 200
    ranked = sorted(ACCOUNTS, key=lambda account: account.balance)
    total = sum(account.worth() for account in ranked if account.tags in SEEN)
    for name, account in BY_NAME.items():
        if isinstance(account, Account) and name.endswith("1"):
            account.balance = (account.balance * 3 + 1) % 101
    return total + len(" ".join(WORDS).upper())


def describe(thing: Any) -> tuple[bytes, int]:
    """The object's struct, and how many bytes of the object that describes."""
    kind = type(thing)
    if isinstance(thing, type):
        if thing.__flags__ & HEAP_TYPE:
            return b"PyHeapTypeObject", cast(int, type.__basicsize__)
        return b"PyTypeObject", type.__sizeof__(thing)
    if kind is str:
        return b"PyUnicodeObject", "".__sizeof__() - 1
    if kind in (int, tuple):
        return STRUCTS[kind], thing.__sizeof__()
    return (STRUCTS[kind], kind.__basicsize__) if kind in STRUCTS else (b"PyObject...", object.__basicsize__)


def instruction_addresses(code: types.CodeType) -> list[int]:
    """Bytecode lies at the end of its code object. The caches between its instructions are structs of other types."""
    return [id(code) + types.CodeType.__basicsize__ + instruction.offset for instruction in dis.get_instructions(code)]


def live_objects() -> list[Any]:
    found: dict[int, Any] = {}
    waiting = [*gc.get_objects(), *range(257)]
    while waiting:
        thing = waiting.pop()
        if id(thing) not in found:
            found[id(thing)] = thing
            waiting += [type(thing), *gc.get_referents(thing), *(thing if type(thing) is dict else ())]
            if isinstance(thing, types.FunctionType):
                waiting += [*thing.__code__.co_consts, thing.__code__.co_consts, thing.__code__.co_names]
    return sorted(found.values(), key=id)


def main() -> None:
    tracer = ctypes.PyDLL(sys.argv[1])
    tracer.trace_track.argtypes = [ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t]
    tracer.trace_round.restype = ctypes.c_bool
    for _ in range(20):
        work()
    gc.disable()
    alive = live_objects()
    for thing in alive:
        struct, size = describe(thing)
        tracer.trace_track(struct, id(thing), size, 1)
        if isinstance(thing, types.CodeType) and thing.co_filename == __file__:
            for address in instruction_addresses(thing):
                tracer.trace_track(BYTECODE, address, 2, 1)
    for table in COUNTS, BY_NAME, globals():
        keys = ctypes.c_void_p.from_address(id(table) + 32).value  # ma_keys
        tracer.trace_track(b"PyDictKeysObject", keys, 32, 1)
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    tracer.trace_track(b"PyThreadState", ctypes.pythonapi.PyThreadState_Get(), 360, 1)
    while tracer.trace_round():
        work()


main()
