from pathlib import Path

import pytest

ENTRY_POINTS = """
[footfall.backends]
absent = no_such_engine:Backend
ballistic = third_party:Ballistic
forgetful = third_party:Forgetful

[footfall.capabilities]
absent = third_party:ABSENT
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Installs the backends of third_party.py, as a user's package would."""
    metadata = tmp_path / "third_party-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: third-party\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    (tmp_path / "third_party.py").symlink_to(Path(__file__).with_name("third_party.py"))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
