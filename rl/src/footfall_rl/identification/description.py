"""Writes fitted figures into a copy of a description, which keeps its comments."""

import os
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array

from footfall_env_core.robots import (
    BUILT_IN_PREFIX,
    description_path,
    load_robot,
    menagerie,
    pattern_of,
    robot_names,
)
from footfall_env_core.scene import Scene
from footfall_env_core.system.text_files import read_text
from footfall_rl.identification.identify import Finding

_HEADING = "Fitted by `footfall robot fit`."


def fitted_description(name: str, scene: Scene, findings: list[Finding], output: Path) -> str:
    """`scene` is the description's own. Its gains stay, whichever the log was recorded with."""
    source = description_path(name)
    document: Any = tomlkit.parse(read_text(source))
    if name in robot_names():
        document["model"] = BUILT_IN_PREFIX + name
    for key in document.keys() & {"model", "visuals"}:
        is_named = document[key].startswith((menagerie.PREFIX, BUILT_IN_PREFIX))
        if not (is_named or Path(document[key]).is_absolute()):
            model = source.parent.resolve() / document[key]
            document[key] = Path(os.path.relpath(model, output.parent.resolve())).as_posix()
    if isinstance(document["motors"], Array):  # Inline tables can hold no comments.
        document["motors"] = document.pop("motors").unwrap()
    entries: dict[str, Any] = {}
    for finding in (finding for finding in findings if not finding.is_kept):
        if finding.unknown.joint is None:
            document[finding.unknown.figure] = _item(finding)
        else:
            joint = scene.joint_names[finding.unknown.joint]
            entry = entries.setdefault(joint, tomlkit.table().comment(_HEADING))
            entry.setdefault("joints", pattern_of([joint]))
            entry[finding.unknown.figure] = _item(finding)
    robot = load_robot(name)
    servos, stated = robot.servos(scene.joint_names), robot.stated(scene.joint_names)
    for joint, entry in entries.items():
        for gain in ("kp", "kd"):  # One that is not stated would follow the new armature.
            if "armature" in entry and gain not in stated[scene.joint_names.index(joint)]:
                entry[gain] = getattr(servos[joint], gain)
        entry.trivia.indent = "\n"
        document["motors"].append(entry)
    unconfirmed = document.get("unconfirmed", {})
    if "armature" in unconfirmed:
        left = [
            joint for joint in unconfirmed["armature"] if "armature" not in entries.get(joint, ())
        ]
        unconfirmed["armature"] = left
        if not left:
            del unconfirmed["armature"]
    return tomlkit.dumps(document)


def _item(finding: Finding) -> Any:
    remark = f"± {finding.margin:.2g}" + (", and not settled by the log" if finding.doubt else "")
    return tomlkit.item(float(f"{finding.tidy_value:.4g}")).comment(remark)
