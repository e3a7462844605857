"""Upgrades the files of a run folder that an earlier release wrote, as plain data."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from footfall_env_core.errors import InputError
from footfall_env_core.migrations import first_release
from footfall_env_core.system.files import check_format_version

RUN_VERSION = 2


def missing_manifest(folder: Path, config: Mapping[str, Any]) -> dict[str, Any]:
    """What stands in for a run's snapshot.json. `config` is its config.toml, by dotted path."""
    if config.get("format_version", 1) > 1:
        raise InputError(f"{folder} has lost its snapshot.json. Copy the whole run folder.")
    return first_release.manifest(folder, str(config.get("task")), str(config.get("env.robot")))


def upgrade_config(path: Path, config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a config.toml, by dotted path, without its version and what it only records.

    Every reader of settings comes through here, so this is where to rename or convert one.
    """
    check_format_version(path, config.get("format_version", RUN_VERSION), RUN_VERSION)
    return {
        k: v for k, v in config.items() if k != "format_version" and not k.startswith("record.")
    }


def earlier_learner_settings(learner: Any) -> dict[str, Any]:
    """What a learner did before it had each of its settings, for a run that lacks some.

    That is its class's default, since presets change.
    """
    defaults = {f"learner.{each.name}": each.default for each in dataclasses.fields(learner)}
    return {k: v for k, v in defaults.items() if v is not dataclasses.MISSING}


def upgrade_summary(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Up to 0.2, a summary did not list the policies at which its run was completed."""
    if summary.get("status") != "completed" or "completed" in summary or "env_steps" not in summary:
        return dict(summary)
    scores = {"evaluation": summary["evaluation"]} if "evaluation" in summary else {}
    return {**summary, "completed": [{"checkpoint": summary["env_steps"], **scores}]}


def upgrade_checkpoint(state: Mapping[str, Any]) -> dict[str, Any]:
    """Up to 0.2, a checkpoint did not name its run. In 0.1 it held no spec of its env either."""
    return {"run_id": None, "spec": None, **state}
