"""The flags that say how clips are read, for `train` and `motion`."""

from argparse import Namespace
from typing import Any

from footfall_console.cli import Parser

_FLAGS = {
    "fps": ("FPS", "the frame rate of clips that store none"),
    "start": ("S", "leave out what comes before this time, in seconds"),
    "end": ("S", "leave out what comes after this time"),
    "quaternions": ("xyzw|wxyz", "their order, where the file does not settle it"),
    "joint-order": ("mujoco|isaac", "of joints that have no names"),
    "up": ("z|y", "the file's vertical axis (default z, and found for a BVH)"),
    "units": ("m|cm|mm|ft|in", "of positions (default: the format's)"),
    "angles": ("radians|degrees", "of joints (default: the format's)"),
    "skeleton": ("MAP.toml", "names the joints of a BVH's limbs, where they are in doubt"),
}


def add_flags(parser: Parser) -> None:
    add = parser.add_argument_group("reading clips").add_argument
    for flag, (metavar, text) in _FLAGS.items():
        add(f"--{flag}", metavar=metavar, help=text)
    add("--ground", action="store_const", const=True, help="put the feet on the ground")


def given(arguments: Namespace) -> dict[str, Any]:
    """The values of the flags that were given, by their names in `ClipOptions`."""
    names = ("ground", *(flag.replace("-", "_") for flag in _FLAGS))
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}
