"""Small multilayer perceptrons, forwards and back to their inputs."""

from footfall_env_core.lanes import (
    Index,
    Lanes,
    Variable,
    Vector,
    each,
    exp,
    loop,
    vector,
    when,
    where,
)
from footfall_env_core.lanes.calls import Call, PerEnv, PerGroup, PerThread, Shared, stage
from footfall_env_core.lanes.records import Array, Cell, Constants, Integer, Span, Weight

ACTIVATIONS = ("relu", "elu", "silu")

ROWS = 8  # summed at once, which keeps the CPU's multipliers busy


class Panel(Constants):
    """One column of a block of rows. A matrix is its blocks in order, so it is read in one run."""

    weights = Array(ROWS)


class Layer(Constants):
    """A linear layer that adds to its outputs, so that several last layers can share theirs."""

    inputs, outputs = Span(), Span()  # among the units
    # The first panels of its matrix and of that transposed, and its first bias in `weights`.
    forwards, backwards, first_bias = Integer(), Integer(), Integer()
    is_hidden = Integer()


class Network(Call):
    """A network whose first units are the observation, and whose last ones are the result."""

    layers, activation = Shared(Layer), Integer()
    weights, panels = Shared(Weight), Shared(Panel)
    units, slopes = PerThread(Cell), PerGroup(Cell, by_step=True)
    obs, obs_adjoints = PerEnv(by_step=True), PerGroup(Cell)


@stage
def run_forwards(network: Network) -> None:
    """Fill the units from this step's observations, and keep the activations' slopes."""
    units, obs = network.units, network.obs
    clear_units(network)
    with loop(0, obs.length) as i:
        units[i].value = obs.read(i)
    with each(network.layers) as layer:
        first, stop = layer.outputs
        _add_product(network, layer.forwards, layer.inputs, layer.outputs)
        with loop(first, stop) as i:
            units[i].value += network.weights[layer.first_bias + i - first].value
            with when(layer.is_hidden > 0):
                units[i].value, network.slopes[i].value = _activate(network, units[i].value)


@stage
def run_backwards(network: Network) -> None:
    """From the result's adjoints in the last units, add to those of the observation."""
    units = network.units
    with loop(0, network.layers.length, backwards=True) as index:
        layer = network.layers[index]
        with when(layer.is_hidden > 0), loop(*layer.outputs) as i:
            units[i].value *= network.slopes[i].value
        _add_product(network, layer.backwards, layer.outputs, layer.inputs)
    with loop(0, network.obs.length) as i:
        network.obs_adjoints[i].value += units[i].value


def clear_units(network: Network) -> None:
    with each(network.units) as unit:
        unit.value = 0.0


def _add_product(
    network: Network, first_panel: Index, source: tuple[Index, Index], target: tuple[Index, Index]
) -> None:
    """Add a matrix times one span of units to another."""
    units, columns = network.units, source[1] - source[0]
    with loop(0, (target[1] - target[0] + (ROWS - 1)) // ROWS) as block:
        sums, panels = Variable(vector(*[0.0] * ROWS)), first_panel + block * columns
        with loop(0, columns) as column:
            sums.value += network.panels[panels + column].weights * units[source[0] + column].value
        for k, total in enumerate(sums.value):
            row = target[0] + block * ROWS + k
            with when(row < target[1]):
                units[row].value += total


def _activate(network: Network, x: Lanes) -> Vector:
    """The activation, and its slope."""
    found = Variable(where(x > 0, vector(x, 1.0), 0.0))
    with when(network.activation.equals(ACTIVATIONS.index("elu"))):
        rise = exp(x)
        found.value = where(x > 0, found.value, vector(rise - 1, rise))
    with when(network.activation.equals(ACTIVATIONS.index("silu"))):
        gate = 1 / (1 + exp(-x))
        found.value = gate * vector(x, 1 + x * (1 - gate))
    return found.value
