"""APG's part in a window: it acts, starts the gradient from the critic, and clips and keeps it."""

from footfall_env_core.lanes import (
    Variable,
    constant,
    each,
    loop,
    minimum,
    sqrt,
    vector,
    when,
    where,
)
from footfall_env_core.lanes.calls import PerEnv, PerGroup, Shared, routine
from footfall_env_core.lanes.records import Cell, Integer, Scalar, Weight
from footfall_rl.algorithms.apg.kernel.networks import (
    Network,
    clear_units,
    run_backwards,
    run_forwards,
)

_LARGEST_SIZE = 1e30


class Policy(Network):
    """A network, as the kernel takes it. Beside a critic's weights, only `gamma` is used."""

    actions, noise, means = PerEnv(), PerEnv(by_step=True), PerEnv(by_step=True)
    adjoints, action_adjoints = PerGroup(Cell), PerGroup(Cell)
    moves, size_limits, gamma = Shared(Weight), Shared(Weight), Scalar()
    # Each step's gradient by its actions, once clipped, and its size before that.
    gradients, sizes = PerEnv(by_step=True), PerEnv(by_step=True)
    kept_shares = PerGroup(Cell, by_step=True)  # what clipping left of each
    repeats_clipping = Integer()


@routine(Policy)
def act(policy: Policy) -> None:
    run_forwards(policy)
    actions, means, noise = policy.actions, policy.means, policy.noise
    with loop(0, actions.length) as j:
        mean = policy.units[policy.units.length - actions.length + j].value
        means.write(j, vector(mean))
        actions.write(j, vector(mean + noise.read(j)))


@routine(Policy)
def bootstrap(critic: Policy) -> None:
    run_forwards(critic)
    clear_units(critic)
    critic.units[critic.units.length - 1].value = critic.gamma
    run_backwards(critic)


@routine(Policy)
def pull_back(policy: Policy) -> None:
    by_action, square = policy.action_adjoints, Variable(constant(0.0))
    with loop(0, by_action.length) as j:
        by_action[j].value = part = by_action[j].value * policy.moves[j].value
        square.value += part * part
    size, kept = sqrt(square.value), policy.kept_shares[0]
    with when(policy.repeats_clipping.equals(0)):
        policy.sizes.write(0, vector(size))
        share = minimum(policy.size_limits[policy.step].value / size, 1.0)
        kept.value = where(size < _LARGEST_SIZE, share, 0.0)

    # Choosing, where multiplying would not do, clears a lane that is no longer finite.
    share, gradients = kept.value, policy.gradients
    clear_units(policy)
    with loop(0, by_action.length) as j:
        clipped = where(share > 0, share * by_action[j].value, 0.0)
        gradients.write(j, vector(clipped))
        policy.units[policy.units.length - by_action.length + j].value = policy.gamma * clipped
        by_action[j].value = 0.0
    with each(policy.adjoints) as cell:
        cell.value = where(share > 0, (share * policy.gamma) * cell.value, 0.0)
    run_backwards(policy)


FUNCTIONS = {"act": act, "bootstrap": bootstrap, "pull_back": pull_back}
