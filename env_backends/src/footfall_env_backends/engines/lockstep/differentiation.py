"""The memory and the routines with which a window steps a `Simulation`, forwards and back."""

from functools import partial

from footfall_env_backends.catalogue import LOCKSTEP_GRADIENTS
from footfall_env_backends.engines.lockstep.backward.layout import TapedJob
from footfall_env_backends.engines.lockstep.simulation import Simulation
from footfall_env_core.gradients.engine import EngineRoutines, Ports
from footfall_env_core.lanes import build
from footfall_env_core.lanes.calls import Arguments, Routine

_STATES = {"roots": "saved_roots", "link_states": "saved_links", "body_states": "saved_bodies"}


def differentiate(simulation: Simulation, ports: Ports, steps: int, threads: int) -> EngineRoutines:
    library, lanes = build.load(LOCKSTEP_GRADIENTS, simulation.target), simulation.lanes
    model, groups = simulation.job.values, simulation.groups
    job = Arguments(TapedJob, **model)
    job.set(groups=groups, publishes=True, is_late="delays" in ports.arrays, **ports.arrays)
    job.set(senses_ground="ground_force_w" in ports.arrays)
    job.set(**{f"d_{name}": cells for name, cells in ports.adjoints.items()})
    if "joint_damping" in ports.arrays:  # Any env may gain a damper, in the middle of a window.
        model["links"]["is_passive"][1:] = True

    links, samples = len(model["links"]), model["substeps"] + 1
    working = simulation.working_memory
    job.allocate(lanes, threads, **working, root_adjoints=1, link_adjoints=links, motions=links)
    job.allocate(lanes, threads, subtree_adjoints=working["subtrees"])
    job.allocate(lanes, threads, contact_adjoints=working["contacts"])
    job.allocate(lanes, steps, groups, step_tape=1, root_tape=samples, link_tape=samples * links)
    job.allocate(lanes, steps, groups, **{_STATES[name]: model[name].shape[1] for name in _STATES})
    saved = {name: job.values[_STATES[name]].reshape(steps * groups, -1) for name in _STATES}
    backwards = Arguments(TapedJob, **job.values | saved)
    return EngineRoutines(
        step=Routine(library["step"], job),
        pull_back=Routine(library["pull_back"], backwards),
        reset=Routine(library["reset"], job),
        take_parameters=Routine(library["take_parameters"], job),
        take_motors=Routine(library["take_motors"], job),
        check=partial(simulation.check_overflows, job),
    )
