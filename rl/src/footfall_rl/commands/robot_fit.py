"""`footfall robot fit`."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from footfall_console.cli import Parser
from footfall_console.formatting import table
from footfall_console.plain_log import open_plain_log
from footfall_console.text import printable
from footfall_env_core.errors import InputError, listed
from footfall_env_core.physics import Physics
from footfall_env_core.robots import Robot, description_path, load_robot
from footfall_env_core.system.outputs import require_replaceable, write_output, write_outputs
from footfall_env_core.system.progress import reporting_to
from footfall_rl.commands.output import command_line

if TYPE_CHECKING:
    from footfall_rl.identification.identify import Finding

_SUMMARY = "fit a robot's joints to a log that was recorded with its base fixed"
_PLOTS = (".png", ".svg", ".pdf")
_UNITS = {
    "armature": "kg m²",
    "friction": "N m",
    "damping": "N m s/rad",
    "encoder_offset": "rad",
}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = Parser("footfall robot fit", _SUMMARY)
    add = parser.add_argument
    add("log", nargs="?", type=Path, help="a CSV with named columns, or PACE's .pt")
    add("--robot", required=True, help="a description, or a built-in robot")
    for gain, unit in (("kp", "N m/rad"), ("kd", "N m s/rad")):
        add(
            f"--{gain}",
            type=float,
            nargs="+",
            help=f"the servos' while recording, in {unit}: one value, or one for each joint "
            "(default: the description's)",
        )
    add("--output", type=Path, help="the fitted description (default fitted.toml)")
    add("--plot", type=Path, help="a .png, .svg or .pdf (default: a .png beside the output)")
    add(
        "--joints",
        nargs="+",
        default=(),
        metavar="NAME",
        help="for a .pt: its joints in order, or isaac or mujoco (default: the model's order)",
    )
    add("--angles", choices=("radians", "degrees"), help="the log's unit (default radians)")
    add("--upside-down", action="store_true", help="the robot lay on its back")
    add("--dt", type=float, help="the physics step in s (default 0.005, or a faster log's own)")
    add("--write-sweep", type=Path, metavar="CSV", help="write targets to record, and fit nothing")
    add("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_intermixed_args(argv)
    if (arguments.log is None) == (arguments.write_sweep is None):
        parser.error("give either a log, or --write-sweep")
    for name in ("output", "plot", "joints", "angles", "dt") if arguments.write_sweep else ():
        if getattr(arguments, name):
            parser.error(f"--{name} is for a log, and not for --write-sweep")
    if arguments.dt is not None and not 0.0005 <= arguments.dt <= 0.01:
        parser.error("--dt must be from 0.0005 to 0.01")
    return arguments


def run(argv: Sequence[str]) -> int:
    arguments = _parse(argv)
    work = _write_sweep if arguments.write_sweep else _fit
    report, lines = work(arguments, load_robot(arguments.robot))
    print(json.dumps(report) if arguments.json else "\n".join(map(printable, lines)))
    return 0


def _write_sweep(arguments: argparse.Namespace, robot: Robot) -> tuple[dict[str, Any], list[str]]:
    if (path := arguments.write_sweep).suffix.lower() != ".csv":
        raise InputError(f"--write-sweep must end in .csv, and is {path}.")
    require_replaceable(path)

    from footfall_env_core.scene import build_scene
    from footfall_rl.identification import identify, sweep

    joints = build_scene(robot, Physics()).motor_names
    gains = identify.gains_by_joint(joints, kp=arguments.kp, kd=arguments.kd)
    scene = identify.stand_scene(robot, 1 / sweep.RATE_HZ, gains, collides=True)
    planned = sweep.plan_sweep(scene, is_upside_down=arguments.upside_down)
    write_output(path, sweep.to_csv(planned))
    seconds, share = float(planned.log.time[-1]), planned.peak_torque_share
    reach = float(abs(planned.log.targets - planned.log.targets[0]).max())
    report = {"sweep": str(path), "seconds": seconds, "reach": reach, "peak_torque_share": share}
    return report, [
        f"Wrote {path}: {seconds:g} s of targets at {sweep.RATE_HZ} Hz, in rad, within "
        f"{reach:.2f} of the default pose.",
        f"In MuJoCo with these gains, nothing touches, and no motor passes {share:.0%} of its "
        "torque. The stand and the cables are not in the model.",
        "Fix the base level, bring the joints slowly to the first row, and record each one's "
        f"angle beside its target, as in `{joints[0]}_angle`.",
    ]


def _fit(arguments: argparse.Namespace, robot: Robot) -> tuple[dict[str, Any], list[str]]:
    output = arguments.output or Path("fitted.toml")
    if output.suffix.lower() != ".toml":
        raise InputError(f"--output must end in .toml, and is {output}.")
    if (picture := arguments.plot or output.with_suffix(".png")).suffix.lower() not in _PLOTS:
        raise InputError(f"--plot must end in {listed(_PLOTS)}, and is {picture}.")
    if output.resolve() == description_path(arguments.robot).resolve():
        raise InputError(
            f"{output} is the description that is being fitted. Give another --output."
        )
    require_replaceable(output, picture)

    from footfall_env_core.scene import build_scene
    from footfall_rl.identification import description, doubts, identify, plot, reading

    own, unit = build_scene(robot, Physics()), arguments.angles or "radians"
    log = reading.read_log(arguments.log, own, arguments.joints, unit)
    doubts.check_units(log, own, unit)
    gains = identify.gains_by_joint(log.joints, kp=arguments.kp, kd=arguments.kd)
    scene = identify.stand_scene(robot, dt := arguments.dt or identify.step_for(log), gains)
    with open_plain_log(None, sys.stderr) as shown, reporting_to(shown.phase, shown.note):
        found = identify.identify(log, scene, is_upside_down=arguments.upside_down)
    text = description.fitted_description(arguments.robot, own, found.findings, output)
    write_outputs({output: text.encode(), picture: plot.draw(log, found, picture.suffix.lower())})

    before, after = (identify.held_out_rms(log, each) for each in (found.before, found.after))
    joints: dict[str, dict[str, Finding]] = {name: {} for name in log.joints}
    *others, latency = found.findings
    for finding in others:
        joints[own.joint_names[finding.unknown.joint or 0]][finding.unknown.figure] = finding
    report = {
        "output": str(output),
        "plot": str(picture),
        "held_out_rms_before": before,
        "held_out_rms_after": after,
        "dt": dt,
        "latency_s": _as_json(latency),
        "joints": {name: {k: _as_json(f) for k, f in its.items()} for name, its in joints.items()},
    }
    rows = [(name, *map(_as_text, its.values())) for name, its in joints.items()]
    lines = table(("joint", *(f"{key}, {unit}" for key, unit in _UNITS.items())), rows).splitlines()
    lines += [f"latency, s: {_as_text(latency)}", "", *_caveats(found.findings)]
    if not log.is_named:
        lines.append("The log names no joints, so they were read in this order. --joints sets it.")
    if arguments.kp or arguments.kd:
        lines.append("The description keeps its own gains for training.")
    return report, [
        *lines,
        f"On the last {log.time[-1] - log.time[log.split]:.1f} s, which were not fitted, MuJoCo's "
        f"error goes from {1000 * before:.1f} to {1000 * after:.1f} mrad.",
        f"Wrote {output} and {picture}.",
        f"Train: {command_line('train', 'walk-robust', '--robot', output)}",
    ]


def _as_json(finding: "Finding") -> dict[str, Any]:
    settled, kept = finding.doubt is None, finding.is_kept
    return {"value": finding.value, "margin": finding.margin, "settled": settled, "kept": kept}


def _as_text(finding: "Finding") -> str:
    value = f"{finding.tidy_value:.3g}"
    if finding.is_kept:
        return f"{value} (kept)"
    return f"{value} ± {finding.margin:.1g}{' ?' if finding.doubt else ''}"


def _caveats(findings: Sequence["Finding"]) -> list[str]:
    lines = []
    if kept := [each.unknown.figure for each in findings if each.is_kept]:
        lines.append(
            f"(kept) The log cannot settle these values of {listed(kept)}, so they stay as "
            "described."
        )
    if loose := [each.unknown.figure for each in findings if each.doubt and not each.is_kept]:
        lines.append(
            f"?      It cannot settle these values of {listed(loose)} one by one. They are the "
            "best fit together."
        )
    return [*lines, "A faster or wider sweep settles more: see --write-sweep."] if lines else []
