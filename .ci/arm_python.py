"""Makes FOLDER/python, which runs Debian's Python for 64-bit ARM under qemu-user.

`python arm_python.py FOLDER REQUIREMENT...` needs apt, uv and qemu-aarch64, and no root.
"""

import shlex
import subprocess
import sys
from pathlib import Path

PACKAGES = ("python3", "libstdc++6")
# Emulated pointer authentication is slow, and an M1 has neither SVE nor SME.
QEMU = ("qemu-aarch64", "-cpu", "max,pauth=off,sve=off,sme=off")
# LLVM chooses its instructions by /proc/cpuinfo, where qemu shows the host's. This is an Apple M1.
CPU_INFO = """\
processor\t: 0
Features\t: fp asimd aes pmull sha1 sha2 crc32 atomics
CPU implementer\t: 0x61
CPU part\t: 0x022
"""


def unpack_debian(root: Path, state: Path) -> None:
    """Unpack PACKAGES and what they depend on into `root`, with apt's own state left alone."""
    for folder in ("lists", "archives"):
        (state / folder / "partial").mkdir(parents=True)
    (state / "status").touch()
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::Cache": state,
        "Dir::State": state,
        "Dir::State::status": state / "status",
    }
    apt = ["apt-get", "-qq", *(f"--option={name}={value}" for name, value in options.items())]
    subprocess.check_call([*apt, "update"])
    subprocess.check_call([*apt, "install", "-d", "--no-install-recommends", *PACKAGES])
    for package in state.glob("archives/*.deb"):
        subprocess.check_call(["dpkg-deb", "--extract", package, root])
    if not (root / "lib").exists():  # From Debian 13, the loader is in /usr/lib.
        (root / "lib").symlink_to("usr/lib")


def main(folder: Path, requirements: list[str]) -> None:
    root, site = folder / "root", folder / "site"
    unpack_debian(root, folder / "apt")
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text(CPU_INFO)

    python = (root / "usr/bin/python3").resolve()
    version = python.name.removeprefix("python")
    platform = ("--python-platform", "aarch64-manylinux_2_28", "--python-version", version)
    install = ("uv", "pip", "install", "--quiet", "--no-editable", "--target", site)
    subprocess.check_call([*install, *platform, *requirements])

    # Importing GLFW starts another Python, which the kernel cannot run without binfmt_misc.
    environment = ("env", f"PYTHONPATH={site}", "MUJOCO_GL=disable")
    command = shlex.join([*environment, *QEMU, "-L", str(root), str(python)])
    (folder / "python").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "python").chmod(0o755)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
