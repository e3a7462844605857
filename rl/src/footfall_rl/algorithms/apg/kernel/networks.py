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
from footfall_env_core.lanes.records import Cell, Constants, Integer, Scalar, Span

ACTIVATIONS = ("relu", "elu", "silu")

_ROWS = 8  # summed at once, which keeps the CPU's multipliers busy


class Weight(Constants):
    value = Scalar()


class Layer(Constants):
    """It adds to its outputs, so that several last layers can share theirs."""

    inputs, outputs = Span(), Span()  # among the units
    first_weight, first_bias, is_hidden = Integer(), Integer(), Integer()


class Network(Call):
    """Its first units are the observation, and its last ones the result."""

    layers, weights, activation = Shared(Layer), Shared(Weight), Integer()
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
        (first, stop), inputs = layer.outputs, layer.inputs
        _add_product(network, layer, inputs, layer.outputs, (inputs[1] - inputs[0], Index(1)))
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
        inputs = layer.inputs
        _add_product(network, layer, layer.outputs, inputs, (Index(1), inputs[1] - inputs[0]))
    with loop(0, network.obs.length) as i:
        network.obs_adjoints[i].value += units[i].value


def clear_units(network: Network) -> None:
    with each(network.units) as unit:
        unit.value = 0.0


def _add_product(
    network: Network,
    layer: Layer,
    source: tuple[Index, Index],
    target: tuple[Index, Index],
    strides: tuple[Index, Index],
) -> None:
    """Add the weights times one span of units to another. `strides` are by target, then source."""
    units, weights, count = network.units, network.weights, target[1] - target[0]
    with loop(0, (count + (_ROWS - 1)) // _ROWS) as block:
        rows = [block * _ROWS + k for k in range(_ROWS)]
        starts = [
            layer.first_weight + where(row < count, row, Index(0)) * strides[0] for row in rows
        ]
        sums = Variable(vector(*[0.0] * _ROWS))
        with loop(0, source[1] - source[0]) as column:
            factors = vector(*(weights[start + column * strides[1]].value for start in starts))
            sums.value += factors * units[source[0] + column].value
        for row, total in zip(rows, sums.value, strict=True):
            with when(row < count):
                units[target[0] + row].value += total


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
