"""The Debian package, unpacked outside the checkout and used by someone who is not root."""
import gzip
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from recorder_support import unprivileged
from support import HOTFIELD, ROOT, need, run

BUILD = HOTFIELD.parent


@pytest.fixture(scope="module")
def package():
    need("cpack", "dpkg-deb", "dpkg-shlibdeps", "file")
    if not (BUILD / "reference" / "hotfield.1").exists():
        pytest.skip("needs a build of every target")
    if re.search(r"^HOTFIELD_SANITIZE:STRING=.", (BUILD / "CMakeCache.txt").read_text(), re.M):
        pytest.skip("a sanitizer build is not packaged")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        run("cpack", "-B", folder, cwd=BUILD)
        (made,) = folder.glob("hotfield_*.deb")
        run("dpkg-deb", "--extract", made, folder / "root")
        yield made


def test_dependencies_cover_every_library_linked_or_opened(package):
    """The allocators that `tune` tries are only suggested."""
    needed, suggested = ({entry.split()[0] for entry in run("dpkg-deb", "--field", package, field).stdout.split(",")}
                         for field in ("Depends", "Suggests"))
    names = set(re.findall(rb"lib[\w-]+\.so(?:\.\d+)+(?=\0)", (package.parent / "root/usr/bin/hotfield").read_bytes()))
    assert {b"libunicorn.so.2", b"libdw.so.1"} <= names
    for name in names:
        found = run("dpkg-query", "--search", f"*/{name.decode()}", status=None).stdout
        owners = set(re.findall(r"^([^:]+):", found, re.M))
        assert (not owners or suggested & owners) if b"malloc" in name else needed & owners, name


def test_manual_completion_and_converter_names(package):
    usr = package.parent / "root/usr"
    assert b"record" in gzip.decompress((usr / "share/man/man1/hotfield.1.gz").read_bytes())
    assert (usr / "share/bash-completion/completions/hotfield").exists()
    assert (usr / "share/zsh/vendor-completions/_hotfield").exists()
    assert list(usr.glob("lib/**/hotfield/libhotfield-heap.so"))
    assert (usr / "share/doc/hotfield/examples/hotfield@.service").exists()
    assert sorted(os.listdir(usr / "bin")) == ["hotfield", "hotfield-spark"]
    assert "--buildid-dir" in run(usr / "bin/hotfield-spark", "--help").stdout
    for name in ("create_llvm_prof", "create_gcov", "generate_propeller_profiles"):
        assert "--binary" in run(usr / "libexec/hotfield" / name, "--help").stdout


def test_main_job_as_an_unprivileged_user(package):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("needs kernel.perf_event_paranoid=2")
    folder = package.parent
    options = {"cwd": folder, "env": {"HOME": str(folder), "PATH": f"{folder}/root/usr/bin:/usr/bin"}, **unprivileged()}
    shutil.copy(ROOT / "examples" / "orders.c", folder)
    run("gcc", "-O2", "-g", "orders.c", "-o", "orders", **options)
    assert "struct order +0x" in run("hotfield", "run", "--", "./orders", **options).stdout
