"""A Python environment for one engine, whose requirements cannot be met beside Footfall's."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from footfall_env_core.errors import RunError
from footfall_env_core.system.files import atomic_folder
from footfall_env_core.system.ledger import data_folder


@dataclass(frozen=True)
class OwnEnvironment:
    requirements: tuple[str, ...]  # The first is the engine itself, as `name==version`.
    notice: str  # what a user must agree to first: its licence and its size

    @property
    def folder(self) -> Path:
        """The environment's folder, named so that no other version of the engine uses it."""
        return data_folder() / self.requirements[0].replace("==", "-")

    @property
    def python(self) -> Path:
        return self.folder / "bin/python"

    def versions(self) -> dict[str, str]:
        """The installed distributions' versions, or none if the environment's Python has gone."""
        libraries = self.folder.glob("lib/python*/site-packages") if self.python.exists() else ()
        return {each.name: each.version for each in distributions(path=[*map(str, libraries)])}

    def create(self) -> None:
        """Make the environment, or make it anew. A failure changes nothing."""
        try:
            with atomic_folder(self.folder) as new:
                self._install(new)
        except OSError as error:
            raise RunError(
                f"cannot make {self.folder}: {error.strerror}. FOOTFALL_DATA_DIR sets the place."
            ) from None

    def _install(self, new: Path) -> None:
        away = new.parent  # from the user's project, whose pins uv would apply
        # Debian's Python has no pip to give a new environment, and a pip user has no uv.
        if uv := shutil.which("uv"):
            _run(uv, "venv", "--quiet", "--python", sys.executable, new, cwd=away)
            _run(uv, "pip", "install", "--python", new, *self.requirements, cwd=away)
        else:
            _run(sys.executable, "-m", "venv", new, cwd=away)
            _run(new / "bin/python", "-m", "pip", "install", *self.requirements, cwd=away)


def _run(*command: str | Path, cwd: Path) -> None:
    if status := subprocess.run(command, cwd=cwd, stdout=2).returncode:
        raise RunError(f"the installer exited with status {status}, for the reason above.")
