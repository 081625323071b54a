"""Writes each fuzz target's first inputs to seeds/TARGET, and the files that they name to root/, in this folder."""
import json
import shutil
import struct
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from binary_support import LEDGER, build_id, instructions, section_place  # noqa: E402
from perf_file import COMPRESSED, COMPRESSED2, KERNEL, KERNEL_MODE, USER, USER_DEFERRED, Event, Recording  # noqa: E402
from perf_file import PID, padded, record  # noqa: E402
from support import HOTFIELD, PROGRAMS, build, run  # noqa: E402

EVENT_UPDATE = 78
SMALL = ("-O2", "-g", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id", "-Wl,-z,noseparate-code", "-Wl,-z,norelro")


def write(path, data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data.encode() if isinstance(data, str) else data)


def seed(target, inputs):
    for number, data in enumerate(inputs):
        write(f"seeds/{target}/{number}", data)


def ledger(*flags, compiler="gcc"):
    return build(*LEDGER, compiler=compiler, flags=(*SMALL, *flags))


def section(binary, name):
    offset, size = section_place(binary, name)
    return binary.read_bytes()[offset:offset + size]


def part(data):
    return struct.pack("<H", len(data)) + data


def recordings():
    binary = ledger()
    write("root/ledger", binary.read_bytes())
    plain, rich = Recording(), Recording(Event(), Event("cycles", precise=2), attr_size=136)
    for recording in plain, rich:
        bias = recording.load(binary, comm="demo", recorded_as="/ledger", build_id=build_id(binary)).bias
    code = [bias + address for address in instructions(binary, "balance", "main")]
    for address in code[:8]:
        plain.sample(address, registers={"di": 0x1000, "sp": 0x7000, "bp": 0x7010, "ip": address, "flags": 0x40},
                     stack=struct.pack("<4Q", *code[-4:]), callchain=[])
    rich.kernel_mmap("[kernel.kallsyms]_text", 2**64 - 2**31, 2**24, 2**64 - 2**31)
    rich.list_build_id("/ledger", build_id(binary))
    rich.mmap("//anon", bias, 0x1000)
    rich.fork(1001)
    rich.comm("child", 1001, exec=True)
    rich.sample(2**64 - 2**31, mode=KERNEL_MODE, callchain=[KERNEL, 2**64 - 2**31, USER_DEFERRED, 7], cpu=1)
    rich.deferred_chain(7, [USER, *code[:3]])
    rich.sample(code[1], event=1, exact=True, branches=[(code[2], code[0])], address=0x1008, data_source=0x142,
                weight=9)
    rich.exit(1001)
    for recording in plain, rich:
        for options in ({}, {"form": "pipe"}, {"compress": COMPRESSED}, {"compress": COMPRESSED2, "piece_size": 90}):
            yield recording.write(Path("recording"), **options).read_bytes()


def carried_files():
    """A recording with each kind of file that the recorder keeps in one, and samples that need them."""
    def carry(kind, contents, continues=0):
        head = b"hotfile1" + struct.pack("<QIIQII", 1, kind, PID, 0, continues, len(contents))
        recording.add_bytes(record(EVENT_UPDATE, padded(head + contents)))
    recording, dump = Recording(), next(carriers())
    recording.mmap(f"/jit-{PID}.dump", 0x1000, 0x1000)
    recording.mmap("//anon", 0, 0x1000)
    recording.mmap("/ledger", 0x2000, 0x1000, inode=7)
    for address in 64, 128, 512, 0x2400:
        recording.sample(address)
    carry(1, b"200 10 named\n0x200 8 again\r\n")
    carry(2, dump[:50])
    carry(2, dump[50:], continues=1)
    carry(3, struct.pack("<Q", 7) + bytes(range(1, 17)) + b"/ledger\0")
    carry(4, b"service=web\n")
    carry(5, struct.pack("<Q", 10**18))
    return recording.write(Path("recording")).read_bytes()


def binaries():
    yield ledger()
    yield ledger("-O0", "-gdwarf-2")
    yield ledger("-gz")
    yield ledger("-x", "c++", "-fdebug-types-section")
    yield ledger(compiler="clang-19")
    indexed = [f"indexed/{unit}.c" for unit in ("user", "owner", "bystander")]
    yield build(*indexed, compiler="clang-19", flags=(*SMALL, "-gpubnames", "-fuse-ld=lld", "-Wl,--debug-names"))
    yield build(*indexed, flags=(*SMALL, "-ggnu-pubnames", "-fuse-ld=lld", "-Wl,--gdb-index"))
    yield build("kernel_image/module.c", flags=("-O2", "-g", "-r", "-mcmodel=kernel", "-fno-pie"))
    yield build("kernel_image/kernel.c", flags=("-O2", "-gbtf", "-static", "-nostdlib", "-mcmodel=kernel", "-fno-pie",
                                                "-Wl,-n", "-T", PROGRAMS / "kernel_image/kernel.lds"))
    yield build("go/table.S", flags=(*SMALL, "-s"))
    if shutil.which("aarch64-linux-gnu-gcc"):
        yield ledger("-Wl,-z,max-page-size=4096", compiler="aarch64-linux-gnu-gcc")


def added_sections():
    mapped = ledger("-fbasic-block-address-map", compiler="clang-19")
    probed = ledger("-fpseudo-probe-for-profiling", compiler="clang-19")
    yield b"\0" + section(ledger(), ".note.gnu.build-id")
    for choice in b"\1", b"\2":
        run("objcopy", "--dump-section", ".llvm_bb_addr_map=section", mapped, "/dev/null")
        yield choice + Path("section").read_bytes()
    yield b"\3" + part(section(probed, ".pseudo_probe_desc")) + section(probed, ".pseudo_probe")


def expressions():
    program = build(*LEDGER)  # Its code is at 0x1000, and its addresses are its offsets.
    places = struct.pack("<II", *(section_place(program, name)[0] for name in (".eh_frame_hdr", ".eh_frame")))
    yield b"\0" + section(program, ".debug_loclists")[12:]
    yield b"\4" + section(ledger("-gdwarf-4", compiler="clang-19"), ".debug_loc")
    yield b"\1" + bytes.fromhex("770880003f1a3b2a332422")  # The rule of a PLT stub.
    for header in section(program, ".eh_frame_hdr"), b"":
        yield b"\2" + places + part(header) + section(program, ".eh_frame")
    debug_frame = section(build(*LEDGER, flags=("-O2", "-g", "-fno-asynchronous-unwind-tables")), ".debug_frame")
    yield b"\6" + places + part(b"") + debug_frame


def saved_report():
    counts = {"samples": 3, "period": 750000}
    row = {**counts, "dso": "ledger", "symbol": "balance.isra.0", "type": "struct entry", "field": "items[2].next"}
    return json.dumps({"schema": "hotfield/report", "schema_version": 1, "sort": ["dso", "sym", "typeoff"],
                       "events": [{"name": "cpu-clock", "period_unit": "ns", **counts, "rows": [row, row]}]})


def saved_profiles():
    for number in 0, 4:
        run(HOTFIELD, "save", "--symfs=root", "-i", f"seeds/profile/{number}", "-o", "saved")
        yield Path("saved").read_bytes()
        yield run("zstd", "-dc", "saved", text=False).stdout


def lists():
    for name, text in {"type": "4", "format/event": "config:0-7,32-35", "format/ldlat": "config1:0-15",
                       "events/mem-loads": "event=0xcd,ldlat=3"}.items():
        write(f"root/sys/bus/event_source/devices/cpu/{name}", text + "\n")
    write("root/sys/devices/system/cpu/online", "0-3\n")
    return ["\ufeff# recordings\r\n\r\n 'a b.data'\r\nc.data", "a.data;b.data", "0-3,8,10-11\n",
            "{cycles:u,r1a8:pp}:k,cpu/mem-loads,ldlat=30,name=x/P,L1-dcache-load-misses",
            "ffffffff81000000 T _text\nffffffff81000040 t f\nffffffffc0001000 t g\t[ext4]\n",
            "12.5,13 14,", "10%/2,30%-40%", "_ZN2ns4TreeIiE6insertEi", "_Z1fITkSt8integralN1a1bIiEEQrqXplfp_Li1EEEvS2_",
            "_RNvNtCs1234_7mycrate3foo3bar"]


def carriers():
    """A jitdump with a load and a move, and a zip file whose member starts on the second page."""
    yield (struct.pack("<6I2Q", 0x4a695444, 1, 40, 62, 0, 1, 0, 0) + struct.pack("<II6Q", 0, 59, 1, 0, 64, 64, 1, 0)
           + b"f\0\xc3" + struct.pack("<II7Q", 1, 64, 2, 0, 128, 64, 128, 1, 0))
    yield (b"PK\3\4" + struct.pack("<14xIIHH", 4, 4, 8, 4096 - 38) + b"lib/a.so").ljust(4096, b"\0") + b"\x7fELF"


for target in "perf_data", "profile":
    seed(target, [*recordings(), carried_files()])
seed("binary", (binary.read_bytes() for binary in binaries()))
seed("lifters", (section(binary, ".text")[:256] for binary in binaries()))
seed("carriers", carriers())
seed("notes", added_sections())
seed("expressions", expressions())
seed("saved_json", [saved_report()])
seed("saved_profile", saved_profiles())
seed("lists", lists())
seed("source", ["#define AT(b, ...) ((struct t##b *)((char *)(__VA_ARGS__) - sizeof(T)) + 1)\n#define S(x) #x\n"
                "AT(8, p)->items[i - 1]->next = f(a < b, S(p))->next;\nif (static_cast<n::T<U> *>(*p)[2].next)\n"
                "return ({ &p->items[offsetof(T, next) * 2]; });"])
