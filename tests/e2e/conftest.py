import os
from pathlib import Path

import pytest
from permissions import SAMPLINGS


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keeps the tests away from the user's ~/.debug and ~/.cache, debuginfod servers and pager."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")))
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        for variable in ("DEBUGINFOD_URLS", "PAGER", "NO_COLOR", "PERF_BUILDID_DIR", "XDG_CACHE_HOME"):
            patch.delenv(variable, raising=False)
        # A test that compares two runs, as with different -j, must have both do the work.
        patch.setenv("HOTFIELD_CACHE_MB", "0")
        yield


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def note_real_samples(request):
    """Tells scripts/run_tests.py which tests rest on where a timer happened to fire."""
    before = len(SAMPLINGS)
    yield
    if len(SAMPLINGS) > before:
        request.node.user_properties.append(("sampled", f"{request.node.path}::{request.node.name}"))
