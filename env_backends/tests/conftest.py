from pathlib import Path

import pytest

ENTRY_POINTS = """
[footfall.backends]
absent = no_such_engine:Backend
ballistic = third_party:Ballistic
forgetful = third_party:Forgetful
motorless = faulty:Motorless
ideal_motors = faulty:IdealMotors
crowded = faulty:Crowded
one_friction = faulty:OneFriction
one_reset = faulty:OneReset
stale_graph = faulty:StaleGraph
sound_graph = faulty:Graphed
elsewhere = faulty:Elsewhere
no_pool = faulty:Graphed

[footfall.capabilities]
stale_graph = faulty:GRAPHED
sound_graph = faulty:GRAPHED
no_pool = faulty:NO_POOL
elsewhere = faulty:ON_CUDA
absent = third_party:ABSENT
motorless = faulty:MOTORLESS
ideal_motors = footfall_env_backends.catalogue:MUJOCO
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Installs the backends of third_party.py and faulty.py, as a user's package would."""
    metadata = tmp_path / "third_party-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: third-party\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    for module in ("third_party.py", "faulty.py"):
        (tmp_path / module).symlink_to(Path(__file__).with_name(module))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
