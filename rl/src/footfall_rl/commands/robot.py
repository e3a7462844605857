"""`footfall robot`."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from footfall_console.cli import Command, Parser
from footfall_console.formatting import table
from footfall_console.text import printable
from footfall_env_core import mirror
from footfall_env_core.errors import InputError, listed
from footfall_env_core.robots import load_robot, menagerie
from footfall_env_core.system.outputs import require_replaceable, write_output
from footfall_rl.commands import robot_fit
from footfall_rl.commands.output import command_line

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

_SUMMARY = "draft a robot's description from its model, check it, or fit it to a log"


def _run(argv: Sequence[str]) -> int:
    if list(argv[:1]) == ["fit"]:
        return robot_fit.run(argv[1:])
    parser = Parser("footfall robot", _SUMMARY, "`footfall robot fit --help` has the fit's flags.")
    parser.add_argument("action", choices=["init", "check", "fit"])
    parser.add_argument(
        "file",
        help="for init: an MJCF, a URDF or menagerie:NAME. For check: a description or a built-in",
    )
    parser.add_argument("--output", type=Path, help="for init: a new file (default robot.toml)")
    arguments = parser.parse_intermixed_args(argv)
    if arguments.action == "fit":
        parser.error("fit must come before its flags")
    if arguments.action == "check" and arguments.output is not None:
        parser.error("--output is for init")
    if arguments.action == "init":
        _init(arguments.file, arguments.output or Path("robot.toml"))
    else:
        _check(arguments.file)
    return 0


def _init(model: str, output: Path) -> None:
    if output.suffix.lower() != ".toml":
        raise InputError(f"--output must end in .toml, and is {output}.")
    require_replaceable(output)

    from footfall_env_core.drafting import draft_robot
    from footfall_env_core.drafting.text import GUESSED, to_toml
    from footfall_env_core.physics import Physics
    from footfall_env_core.robot_checks import check_robot
    from footfall_env_core.scene.building import build_quietly

    path = menagerie.model_path(model, Path())
    draft = draft_robot(path)
    if not (model.startswith(menagerie.PREFIX) or path.is_absolute()):
        source = path.parent.resolve() / path.name
        model = Path(os.path.relpath(source, output.parent.resolve())).as_posix()
    write_output(output, to_toml(draft, model).encode())
    print(printable(f'Wrote {output}. Review what it marks "{GUESSED}".'))
    try:
        scene = build_quietly(load_robot(str(output)), Physics())  # Drafting gave its warnings.
        check_robot(scene)
    except InputError as error:
        raise InputError(f"{output} needs an edit, since {error}") from None
    print(_overview(scene))
    print(f"Details: {command_line('robot', 'check', output)}")
    flags = [] if scene.robot.mirror else ["--learner.symmetry", "false"]
    print(f"Train:   {command_line('train', 'walk', '--robot', output, *flags)}")


def _check(name: str) -> None:
    robot = load_robot(name)

    from footfall_env_core.physics import Physics
    from footfall_env_core.robot_checks import check_robot
    from footfall_env_core.scene import build_scene
    from footfall_env_core.scene.anatomy import Anatomy

    try:
        scene = build_scene(robot, Physics())
        report = [_overview(scene), _joints(scene), _bodies(scene)]
    except InputError:
        _print_names(Path(robot.model))
        raise
    print("\n\n".join(report), end="\n\n", flush=True)
    if robot.tracking and (lacking := set(robot.tracking.bodies) - set(scene.body_names)):
        names = listed(sorted(lacking))
        warnings.warn(f"`tracking` names bodies that the model lacks: {names}.", stacklevel=1)
    if untracked := Anatomy(scene).untracked_feet:
        warnings.warn(f"mimic needs the feet in `tracking`: {listed(untracked)}.", stacklevel=1)
    check_robot(scene)
    if robot.mirror:
        print("Its default pose stands, and `mirror` is a left-right reflection.")
    else:
        print("Its default pose stands. It has no `mirror`, so give --learner.symmetry false.")


def _print_names(model: Path) -> None:
    """What a description that does not fit its model could have named."""
    from footfall_env_core.scene.model_files import load_robot_model

    rows = [
        (
            body.name,
            " ".join(joint.name for joint in body.joints),
            " ".join(geom.name for geom in body.geoms if geom.contype or geom.conaffinity),
        )
        for body in load_robot_model(model).bodies[1:]
    ]
    print(table(("body", "joints", "collision shapes"), rows), flush=True)


def _overview(scene: "Scene") -> str:
    passive = [name for name in scene.joint_names if name not in scene.motor_names]
    lines = [
        f"{scene.model.body_mass.sum():.1f} kg, {len(scene.joint_names)} joints and "
        f"{len(scene.robot.feet)} feet. Standing, its base is {scene.standing_qpos[2]:.2f} m up."
    ]
    if passive:
        lines.append(f"{len(passive)} joints are passive, and have no action: {listed(passive)}.")
    for name, own in zip(scene.joint_names, scene.robot.passives(scene.joint_names), strict=True):
        joint = scene.model.joint(name)
        if own is not None and joint.stiffness[0]:
            rest = scene.model.qpos_spring[joint.qposadr[0]]
            lines.append(f"  {name}: a spring of {joint.stiffness[0]:g} N m/rad, slack at {rest:g}")
        if own and "follows" in own:
            rule = f"{own.get('ratio', 1):g} * {own['follows']} + {own.get('offset', 0):g}"
            lines.append(f"  {name} = {rule}")
    if scene.robot.latency_s is not None:
        lines.append(f"Its targets arrive {1000 * scene.robot.latency_s:.1f} ms late.")
    if scene.robot.unconfirmed:
        figures = listed(scene.robot.unconfirmed)
        lines.append(f"To confirm before an export for a controller: {figures}.")
    return "\n".join(map(printable, lines))


def _joints(scene: "Scene") -> str:
    names, model = scene.motor_names, scene.model
    partners = dict.fromkeys(names, "?" if scene.robot.mirror else "")
    if scene.robot.mirror:
        with suppress(InputError):  # The checks give the cause, after the tables.
            pairs = zip(names, *mirror.motors(scene), strict=True)
            partners = {name: f"{'-' * (sign < 0)}{names[source]}" for name, source, sign in pairs}
    servos, offsets = scene.robot.servos(scene.joint_names), scene.stated("encoder_offset", 0)
    rows = []
    for index, name in enumerate(scene.joint_names):
        joint = model.joint(name)
        span = "{:.2f} to {:.2f}".format(*joint.range) if joint.limited[0] else "unlimited"
        losses = (f"{value:.4g}" for value in (joint.frictionloss[0], joint.damping[0]))
        motor = [f"{value:.4g}" for value in servos.get(name, ())]
        motor = motor or ["passive", f"{joint.armature[0]:.4g}", "", ""]
        default, offset = f"{scene.default_pose[index]:.4g}", f"{offsets[index]:.4g}"
        rows.append((name, span, default, *motor, *losses, offset, partners.get(name, "")))
    figures = ("default", "torque", "armature", "kp", "kd", "friction", "damping", "offset")
    return table(("joint", "range", *figures, "mirror"), rows)


def _bodies(scene: "Scene") -> str:
    model, tracking = scene.model, scene.robot.tracking
    feet = {geom for foot in scene.foot_geoms for geom in foot}
    roles = {}
    if tracking:
        roles = dict.fromkeys(tracking.bodies, "yes") | dict.fromkeys(tracking.hands, "hand")
        roles[tracking.anchor] = "anchor"
    rows = []
    for body, name in enumerate(scene.body_names, start=1):
        shapes = [
            model.geom(geom).name + "*" * (geom in feet)
            for geom in range(model.ngeom)
            if model.geom_bodyid[geom] == body and model.geom_contype[geom]
        ]
        rows.append((name, f"{model.body_mass[body]:.3f}", roles.get(name, ""), " ".join(shapes)))
    return table(("body", "kg", "tracked", "collision shapes (* is a foot)"), rows)


command = Command(_SUMMARY, _run)
