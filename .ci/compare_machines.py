"""`python compare_machines.py ARM NATIVE` fails unless two files of compiled_parts.py agree."""

import sys

import numpy as np

# Of each result's largest value. The machines' maths libraries may round differently.
TOLERANCE = 1e-4


def main(arm_file: str, native_file: str) -> None:
    arm, native = dict(np.load(arm_file)), dict(np.load(native_file))
    triple, _ = arm.pop("triple"), native.pop("triple")
    assert str(triple).startswith("aarch64-"), f"{arm_file} was compiled for {triple}"
    assert arm.keys() == native.keys(), arm.keys() ^ native.keys()
    for name, expected in native.items():
        scale, error = np.abs(expected).max(), np.abs(arm[name] - expected).max()
        print(f"{name:<24} reaches {scale:<10.3g} and differs by {error:.3g}")
        assert scale > 0 or name.startswith("termination/"), f"{name} is all zeros, or has a NaN"
        assert error <= TOLERANCE * scale, f"{name} differs"


if __name__ == "__main__":
    main(*sys.argv[1:])
