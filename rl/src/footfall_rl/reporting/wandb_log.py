"""Sends scalars to Weights & Biases as well. Its failures never stop training."""

import os
import secrets
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from footfall_env_core import registry, settings
from footfall_env_core.errors import InputError
from footfall_rl.spec import RunSpec


def log_in() -> None:
    """Log in to W&B. Call this before the panel takes the terminal, since it may ask for a key."""
    registry.require_extra("wandb", "logging to Weights & Biases", "wandb")
    import wandb

    if os.environ.get("WANDB_MODE", "online") == "online":
        try:
            wandb.login()
        except wandb.Error as error:
            raise InputError(
                f"cannot log in to Weights & Biases: {error} Or set WANDB_MODE=offline."
            ) from None


class WandbLog:
    def __init__(self, folder: Path, config: RunSpec) -> None:
        self._run: Any = None
        with self._tolerated():
            import wandb

            # A resumed run goes on under the same id.
            if not (id_file := folder / "wandb_id").exists():
                id_file.write_text(secrets.token_hex(6))
            self._run = wandb.init(
                project=config.runner.wandb_project,
                name=folder.resolve().name,
                id=id_file.read_text().strip(),
                resume="allow",
                dir=folder,
                config=settings.flatten(config),
                settings=wandb.Settings(console="off", silent=True),
            )
            # Its own step cannot go back, as a resumed run's does.
            self._run.define_metric("*", step_metric="env_steps")

    def write(self, step: int, scalars: Mapping[str, float]) -> None:
        if self._run is not None:
            with self._tolerated():
                self._run.log({"env_steps": step, **scalars})

    def close(self) -> None:
        if self._run is not None:
            with self._tolerated():
                self._run.finish()

    @contextmanager
    def _tolerated(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._run = None
            warnings.warn(f"logging to Weights & Biases has stopped: {error}", stacklevel=2)
