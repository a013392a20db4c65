import pytest


@pytest.fixture(autouse=True)
def _no_refusals_yet(tmp_path, monkeypatch):
    """Every camera here is on one host, and would inherit the others' count of refused logins."""
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
