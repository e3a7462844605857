"""`footfall export`."""

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall_console.cli import Command, Parser
from footfall_console.text import printable
from footfall_env_core import registry
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.outputs import require_replaceable, require_replaceable_folder
from footfall_rl.commands import run_options
from footfall_rl.runs.included import INCLUDED
from footfall_rl.runs.verdicts import describe_verdict

if TYPE_CHECKING:
    from footfall_rl.deploy.export.controllers import Check
    from footfall_rl.runs.folder import RunFolder
    from footfall_rl.runs.policy import TrainedPolicy

_SUMMARY = "write a run's policy as ONNX, or as the files that a robot's controller loads"
_DEFAULT_OUTPUTS = {"onnx": "policy.onnx", "unitree": "unitree", "beyondmimic": "beyondmimic.onnx"}
_OWN_SUFFIXES = {"model": ".onnx", "metadata": ".json", "scene": ".xml"}

# For --json, and in words.
_Report = tuple[dict[str, Any], list[str]]


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = Parser("footfall export", _SUMMARY)
    run_options.add_run(parser, with_terrain=False)
    add = parser.add_argument
    add(
        "--format",
        choices=_DEFAULT_OUTPUTS,
        default="onnx",
        help="onnx (default) for a controller of your own, a policy folder for Unitree's, or one "
        "model with its clip for BeyondMimic's and RoboJuDo",
    )
    add(
        "--output",
        type=Path,
        metavar="PATH",
        help="default: policy.onnx, the folder unitree or beyondmimic.onnx, in the run's folder",
    )
    add("--clip", metavar="NAME", help="export only this one of the run's clips")
    add(
        "--allow-falls", action="store_true", help="keep the files if the robot falls in the checks"
    )
    add(
        "--full-stick",
        type=float,
        nargs=3,
        metavar=("FORWARD", "SIDEWAYS", "TURN"),
        help="for unitree: the command at full stick, in m/s and rad/s (default: what training "
        "reached, up to 1)",
    )
    add(
        "--external-clock",
        action="store_true",
        help="for onnx: leave a biped's gait clock, and its braking, to your controller",
    )
    add("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args(argv)
    if arguments.format == "onnx" and (arguments.clip is not None or arguments.allow_falls):
        raise InputError("--clip and --allow-falls need --format unitree or beyondmimic.")
    if arguments.full_stick and arguments.format != "unitree":
        raise InputError("--full-stick needs --format unitree.")
    if arguments.external_clock and arguments.format != "onnx":
        raise InputError("--external-clock needs --format onnx.")
    return arguments


def _run(argv: Sequence[str]) -> int:
    arguments = _parse(argv)
    folder, config = run_options.read_run(arguments)
    home = Path() if folder.path.parent == INCLUDED else arguments.run
    path = arguments.output or home / _DEFAULT_OUTPUTS[arguments.format]
    if arguments.checkpoint is None:
        _refuse_failed(folder)
    files = {}
    if arguments.format == "unitree":
        _check_folder(path)
    elif path.suffix != ".onnx" or path.is_dir():
        raise InputError(f"{path} must be the name of a file that ends in .onnx.")
    elif arguments.format == "onnx":
        suffixes = _OWN_SUFFIXES | ({} if config.env.motion is None else {"clips": ".clips.npz"})
        files = {part: path.with_suffix(suffix) for part, suffix in suffixes.items()}
        require_replaceable(*files.values())
    else:
        require_replaceable(path)
    from footfall_rl.deploy.export.confirmation import require_confirmed  # It loads MuJoCo.

    original = Path(str(folder.launch_settings().get("env.robot")))
    require_confirmed(config.env.robot, original, is_bare_model=arguments.format == "onnx")
    yaml = [] if arguments.format == "onnx" else ["pyyaml"]
    registry.require_extra("export", "exporting", "onnx", "onnxruntime", "onnxscript", *yaml)

    with run_options.opened(folder, config, "mujoco", arguments.checkpoint) as policy:
        if not policy.env_steps and arguments.checkpoint != 0:
            raise InputError(
                f"{folder.path} stopped before any training. Resume it, or pass --checkpoint 0."
            )
        try:
            if files:
                report, lines = _export_own(policy, files, arguments.external_clock)
            else:
                report, lines = _export_controller(policy, path, arguments)
        except OSError as refusal:
            raise RunError(f"cannot write {path}: {refusal.strerror}.") from None
    print(json.dumps(report) if arguments.json else "\n".join(map(printable, lines)))
    return 0


def _refuse_failed(folder: "RunFolder") -> None:
    if folder.read_summary().get("status") == "failed":
        from footfall_rl.runs.checkpoints import list_checkpoints, step_of

        steps = ", ".join(str(step_of(path)) for path in list_checkpoints(folder.checkpoints))
        raise InputError(
            f"the run {folder.path} failed, so its newest policy may be untrained or spoilt. To "
            f"export one all the same, name it with --checkpoint. It has: {steps or 'none'}."
        )


def _check_folder(path: Path) -> None:
    if path.suffix == ".onnx" or (path.exists() and not path.is_dir()):
        raise InputError(f"--format unitree writes a folder, and {path} is the name of a file.")
    if path.resolve() == Path.cwd():
        raise InputError("the export replaces its whole folder, so that cannot be the current one.")
    require_replaceable_folder(path)


def _export_own(policy: "TrainedPolicy", files: dict[str, Path], external_clock: bool) -> _Report:
    from footfall_rl.deploy.export.own_format import export_policy

    error, notes = export_policy(policy, files, external_clock)
    verdict = f"Under onnxruntime, its actions are within {error:.1e} of the policy's."
    report = {part: str(file) for part, file in files.items()} | {"error": error, "notes": notes}
    return report, [_wrote(files.values()), *notes, verdict]


def _export_controller(
    policy: "TrainedPolicy", path: Path, arguments: argparse.Namespace
) -> _Report:
    from footfall_rl.deploy.export.controllers import export_for_controller

    files, checks, notes, robust = export_for_controller(
        policy, arguments.format, path, arguments.clip, arguments.allow_falls, arguments.full_stick
    )
    report = {"files": list(map(str, files)), "notes": notes, "checks": list(map(_as_json, checks))}
    lines = [_wrote(files), *notes]
    for controller, its_checks in groupby(checks, lambda check: check.controller):
        lines.append(f"Under the rules of {controller}, on a plane in plain MuJoCo:")
        lines += [line for check in its_checks for line in _describe(check)]
    verdict = describe_verdict("the policy", robust)
    return report | {"robust": robust}, [*lines, f"By the robust table's required rows, {verdict}"]


def _as_json(check: "Check") -> dict[str, Any]:
    trial = {name: value for name, value in check.trial._asdict().items() if name != "targets"}
    releases = check.releases and check.releases._asdict()
    return trial | {"controller": check.controller, "releases": releases}


def _wrote(files: Iterable[Path]) -> str:
    return f"Wrote {', '.join(map(str, files))}."


def _describe(check: "Check") -> Iterator[str]:
    _, trial, releases = check
    ending = "no fall" if trial.fell_at_s is None else f"A FALL after {trial.fell_at_s:.2f} s"
    metrics = "".join(f", {name} {value:.3f}" for name, value in trial.metrics.items())
    yield (
        f"  {trial.clip or 'one episode'}, {trial.seconds:.1f} s: targets within "
        f"{trial.error:.1e} rad of the policy's, {ending}{metrics}"
    )
    if releases:
        falls = f", and FELL in {releases.fell}" if releases.fell else ""
        count = f"{releases.stopped} of {releases.tried}"
        yield f"  it stopped after {count} releases of the stick{falls}"


command = Command(_SUMMARY, _run)
