"""Imports every module of one package, which must need only what the package declares."""

import importlib
import pkgutil
import sys

# These are imported only once their extra has been found.
NEEDS_AN_EXTRA = {
    "env_core": ("gymnasium_env", "env.torch_env", "env.transfers", "gradients.autograd"),
    "env_backends": ("engines.genesis", "engines.motrix", "engines.physx.worker", "engines.warp."),
    "rl": (
        "deploy.export",
        "playback.clip_viewer",
        "playback.encoding",
        "playback.stage",
        "playback.video",
        "playback.viewer",
        "deploy.readers.",
        "rsl_rl_env",
    ),
    "bench": ("measurements.learner", "measurements.play", "measurements.rsl_rl_learner"),
}


def import_all(folder: str) -> None:
    package = importlib.import_module(f"footfall_{folder}")
    prefix = f"{package.__name__}."
    left_out = ("__main__", *NEEDS_AN_EXTRA.get(folder, ()))
    for module in pkgutil.walk_packages(package.__path__, prefix):
        if not module.name.removeprefix(prefix).startswith(left_out):
            importlib.import_module(module.name)


if __name__ == "__main__":
    import_all(sys.argv[1])
