"""`footfall train`."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall_console.cli import INTERRUPTED, Command, Parser, split_dotted_flags
from footfall_env_core import registry
from footfall_env_core.errors import InputError

if TYPE_CHECKING:
    from footfall_rl.config import RunConfig
    from footfall_rl.runs.folder import RunFolder

_SUMMARY = "train a policy, or resume a run"
_EPILOG = """\
Any other setting has a dotted flag, which --print-config lists:
  --env.rewards.gait.weight 2  --learner.actor-hidden 256,128  --runner.tick-timeout-s 60
Flags win over --config, which wins over the preset."""

_FLAGS = {
    "algo": "ppo (most tasks' default), fast_sac, flash_sac or fast_td3",
    "backend": "the physics engine (default auto: lockstep if it supports the scene, else mujoco)",
    "num-envs": "parallel envs, on each rank",
    "steps": "env steps over the whole run",
    "minutes": "wall time of this invocation",
    "schedule-steps": "where schedules end (default: the first launch's steps)",
    "seed": "default 0",
    "mode": "sync, or async with the collector in its own process",
    "device": "the learner's: auto (default), cpu, cuda or cuda:N",
    "preset": "cpu or gpu (default: from the device)",
    "threads": "the most busy threads (default: every usable CPU)",
}
# What a resumed run may change without becoming another run.
_CHANGEABLE = (
    *("steps", "minutes", "mode", "device", "threads", "runner.", "engine."),
    *("learner.compile", "learner.save_replay"),
)
# The algorithm and the engine follow from these. If a preset sets one, the device comes first.
_NEEDED_EARLY = ("algo", "backend", "env.robot", "env.physics.collisions")


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall train", _SUMMARY, _EPILOG)
    parser.add_argument(
        "task", nargs="?", help="a name from `footfall list`, file.py:name or module:name"
    )
    for flag, text in _FLAGS.items():
        parser.add_argument(f"--{flag}", help=text, metavar=flag.split("-")[-1].upper())
    parser.add_argument("--robot", metavar="FILE.toml", help="your own robot's description")
    parser.add_argument(
        "--motion", nargs="+", metavar="PATH", help="clips to track, or folders of them"
    )
    parser.add_argument("--fps", help="the frame rate of clips that store none")
    parser.add_argument(
        "--ground", action="store_const", const=True, help="put clips' feet on the ground"
    )
    parser.add_argument("--run-dir", type=Path, help="a new or empty folder (default: in runs/)")
    parser.add_argument("--config", type=Path, metavar="FILE.toml", help="settings from a file")
    parser.add_argument("--resume", type=Path, metavar="RUN", help="continue this run")
    parser.add_argument("--print-config", action="store_true", help="print every setting, and exit")
    parser.add_argument("--json", action="store_true", help="print only the summary, as JSON")
    plain, dotted = split_dotted_flags(argv)
    arguments = parser.parse_args(plain)

    from footfall_env_core.env.factory import AUTO, choose_backend
    from footfall_rl.runs.folder import RunFolder, read_config_file

    names = ("task", *(flag.replace("-", "_") for flag in _FLAGS))
    values = read_config_file(arguments.config) if arguments.config else {}
    values |= {name: value for name in names if (value := getattr(arguments, name)) is not None}
    motion = {"files": arguments.motion, "fps": arguments.fps, "ground": arguments.ground}
    values |= {f"env.motion.{name}": value for name, value in motion.items() if value is not None}
    values |= ({"env.robot": arguments.robot} if arguments.robot else {}) | dotted
    folder = None
    if arguments.resume:
        if arguments.run_dir:
            raise InputError("--resume continues in the run's own folder. Leave out --run-dir.")
        folder = RunFolder(arguments.resume)
        if values.get("backend") == AUTO:  # It was settled when the run began.
            del values["backend"]
        values = _with_stored_settings(values, folder)
    draft, remark = _draft(values), ""
    if draft.backend != AUTO:
        registry.require_backend(draft.backend, draft.engine)
    if arguments.print_config:
        return _print_config(values, draft)
    if draft.backend == AUTO:
        draft.backend, remark = choose_backend(draft.env)
        values["backend"] = draft.backend
    folder = folder or (
        RunFolder(arguments.run_dir) if arguments.run_dir else RunFolder.named_for(draft)
    )
    summary = _train(
        values, draft, folder, remark, resuming=bool(arguments.resume), quiet=arguments.json
    )
    return INTERRUPTED if summary["status"] == "interrupted" else 0


def _with_stored_settings(values: Mapping[str, Any], folder: "RunFolder") -> dict[str, Any]:
    stored = folder.stored_settings()
    for name, value in values.items():
        if name in stored and not name.startswith(_CHANGEABLE) and str(value) != str(stored[name]):
            raise InputError(
                f"a resumed run keeps its {name} ({stored[name]}). To change it, start a new run "
                f"with --config {folder.path / 'config.toml'}."
            )
    return stored | dict(values)


def _draft(values: Mapping[str, Any]) -> "RunConfig":
    """The config as far as it is known without torch, so that a mistake is answered at once."""
    from footfall_rl.config import build_config

    if values.get("preset") in ("cpu", "gpu"):
        return build_config(values, values["preset"])
    tasks = [registry.load_task(str(values["task"]))] if "task" in values else []
    presets = [table for task in tasks for key, table in task.training.items() if key != "all"]
    if any(name in table and name not in values for table in presets for name in _NEEDED_EARLY):
        return _resolve(
            values,
            build_config({"task": values["task"], "device": values.get("device", "auto")}, "cpu"),
        )
    return build_config(values, "cpu")


def _resolve(values: Mapping[str, Any], draft: "RunConfig") -> "RunConfig":
    """Settle what the settings leave to the hardware."""
    from footfall_rl.config import build_config
    from footfall_rl.training import hardware

    hardware.load_torch()
    config = draft
    if draft.preset == "auto":
        preset = "gpu" if hardware.learner_device(draft.device).type == "cuda" else "cpu"
        config = build_config({**values, "preset": preset}, preset)
    if config.mode == "auto":
        config.mode = hardware.default_mode(config)
    return config


def _print_config(values: Mapping[str, Any], draft: "RunConfig") -> int:
    import tomli_w

    from footfall_env_core.settings import flatten
    from footfall_rl.config import as_tables

    print(tomli_w.dumps(as_tables(flatten(_resolve(values, draft)))), end="")
    return 0


def _train(
    values: Mapping[str, Any],
    draft: "RunConfig",
    folder: "RunFolder",
    remark: str,
    *,
    resuming: bool,
    quiet: bool,
) -> dict[str, Any]:
    from footfall_console.display import open_display
    from footfall_console.stats import RunTitle
    from footfall_rl.commands.output import shown_on
    from footfall_rl.reporting import wandb_log
    from footfall_rl.training import hardware
    from footfall_rl.training.signals import StopRequest

    leads = hardware.is_leader()
    if leads and draft.runner.wandb_project:
        wandb_log.log_in()
    title = RunTitle(draft.task, draft.algo, draft.backend)
    stream, style = sys.stderr if quiet else sys.stdout, draft.runner.display if leads else "off"
    with (
        StopRequest() as stop,
        folder.claimed(resuming=resuming) if leads else nullcontext(),
        open_display(title, stream, style=style) as display,
        shown_on(display),
    ):
        if remark:
            display.note(remark)
        with display.phase("Loading PyTorch"):
            config = _resolve(values, draft)
            from footfall_rl.training.launch import launch
        display.note(
            f"{config.preset} preset, {config.mode}, {config.num_envs:,} envs, seed {config.seed}, "
            f"in {folder.path}"
        )
        summary = launch(config, folder, display, stop, resuming=resuming)
    if leads:
        print(
            json.dumps({"run": str(folder.path), **summary})
            if quiet
            else _farewell(summary, folder)
        )
    return summary


def _farewell(summary: Mapping[str, Any], folder: "RunFolder") -> str:
    from footfall_console.formatting import duration
    from footfall_console.text import printable
    from footfall_rl.commands.output import command_line, scores_table

    lines = [
        f"\n{summary['status'].capitalize()} after {summary['env_steps']:,} env steps in "
        f"{duration(summary['wall_time_s'])}. Saved in {printable(str(folder.path))}\n"
    ]
    if summary["status"] == "interrupted":
        return "\n".join(
            [*lines, f"Continue with: {command_line('train', '--resume', folder.path)}"]
        )
    if "evaluation" in summary:
        lines.append(scores_table([summary["evaluation"]]) + "\n")
    lines.append(f"Watch it: {command_line('play', folder.path, extra='play')}")
    everywhere = command_line("eval", folder.path, "--backend", "all")
    return "\n".join([*lines, f"Score it on every installed engine: {everywhere}"])


command = Command(_SUMMARY, _run)
