"""`footfall export`."""

import json
from collections.abc import Sequence
from pathlib import Path

from footfall_console.cli import Command, Parser
from footfall_console.text import printable
from footfall_env_core import registry
from footfall_env_core.errors import InputError
from footfall_rl.commands import run_options

_SUMMARY = "write a run's policy as ONNX, with its metadata and scene"


def _run(argv: Sequence[str]) -> int:
    parser = Parser("footfall export", _SUMMARY)
    run_options.add_run(parser, with_terrain=False)
    parser.add_argument(
        "--output", type=Path, metavar="FILE.onnx", help="default: policy.onnx, in the run's folder"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args(argv)
    folder, config = run_options.read_run(arguments)
    path = arguments.output or (arguments.run or Path()) / "policy.onnx"
    run_options.check_output(path, ".onnx")
    files = {
        "model": path,
        "metadata": path.with_suffix(".json"),
        "scene": path.with_suffix(".xml"),
    }
    # An earlier export is replaced. A file that only shares its name, such as a robot's, is not.
    if (taken := [file for file in files.values() if file.exists()]) and len(taken) < len(files):
        raise InputError(f"the export would replace {taken[0]}. Choose another --output.")
    registry.require_extra("export", "exporting", "onnx", "onnxruntime", "onnxscript")

    with run_options.opened(folder, config, "mujoco", arguments.checkpoint) as policy:
        from footfall_rl.deploy.export import export_policy

        try:
            error = export_policy(policy, path)
        except OSError as refusal:
            raise InputError(f"cannot write {path}: {refusal.strerror}.") from None
    if arguments.json:
        print(json.dumps({name: str(file) for name, file in files.items()} | {"error": error}))
    else:
        print(printable(f"Wrote {', '.join(map(str, files.values()))}."))
        print(f"Under onnxruntime, its actions are within {error:.1e} of the policy's.")
    return 0


command = Command(_SUMMARY, _run)
