"""Counts what training would ask of a GPU at each vector step, on a machine without one.

    uv run scripts/count_launches.py [TASK] [PRESET]

The real loop runs with the learner on torch's meta device, whose tensors have shapes and no
values. A launch is an operation that is no view, or a whole update that a graph would replay.
"""

import sys
import tempfile
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import footfall_rl
from footfall_rl.algorithms import algorithm_names, load_preset
from footfall_rl.machine.placement import Placement
from footfall_rl.nn.graphs import UpdateGraphs
from footfall_rl.training.trainer import Trainer

META = torch.device("meta")
aten = torch.ops.aten


class MetaDevice(TorchDispatchMode):
    """Stands in for a GPU's values, and records what is asked of it."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self.live_bytes = self.peak_bytes = 0
        # For each graph, the operations of each update that it would replay.
        self.updates: defaultdict[Hashable, list[list[Any]]] = defaultdict(list)
        self._update: list[Any] | None = None
        self._serials: dict[int, int] = {}  # of the live storages, by address
        self._made = self._made_before_update = 0

    @contextmanager
    def update(self, key: Hashable) -> Iterator[None]:
        self._update, self._made_before_update = [], self._made
        self.counts["launches"] += 1
        yield
        self.updates[key].append(self._update)
        self._update = None

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        inputs = tree_leaves((args, kwargs))
        if self._update is not None:
            self._update.append((func, list(map(self._identify, inputs))))
        if func is aten._local_scalar_dense.default and args[0].is_meta:
            self.counts["waits"] += 1
            return torch.ones((), dtype=args[0].dtype).item()
        if func is aten.equal.default and args[0].is_meta:
            self.counts["waits"] += 1
            return True
        if func is aten._to_copy.default:
            source, destination = args[0], kwargs.get("device", args[0].device)
        else:
            source, destination = (
                (args[1], args[0].device) if func is aten.copy_.default else (0, 0)
            )
        if isinstance(source, Tensor) and source.device != destination:
            self.counts["copies down" if source.is_meta else "copies up"] += 1
            self.counts["waits"] += not (kwargs.get("non_blocking") or args[2:] == (True,))
            if source.is_meta:
                zeros = torch.zeros(source.shape, dtype=kwargs.get("dtype", source.dtype))
                return zeros if func is aten._to_copy.default else args[0].copy_(zeros)
        result = func(*args, **kwargs)
        outputs = [each for each in tree_leaves(result) if _is_meta(each)]
        for output in outputs:
            self._track(output.untyped_storage())
        is_free = func.is_view or "empty" in func.name() or func is aten._unsafe_view.default
        if not is_free and (outputs or any(map(_is_meta, inputs))):
            self.counts["kernels"] += 1
            self.counts["launches"] += self._update is None
        return result

    def _identify(self, value: Any) -> Any:
        """What a graph would keep of an argument: a number itself, and a tensor's address."""
        if not _is_meta(value):
            return value.tolist() if isinstance(value, Tensor) else value
        serial = self._serials[value.untyped_storage()._cdata]
        is_own = serial >= self._made_before_update
        where = ("own", serial - self._made_before_update) if is_own else ("lasting", serial)
        return where, value.storage_offset(), value.shape

    def _track(self, storage: torch.UntypedStorage) -> None:
        if storage._cdata not in self._serials:
            self._serials[storage._cdata], self._made = self._made, self._made + 1
            self.live_bytes += storage.nbytes()
            self.peak_bytes = max(self.peak_bytes, self.live_bytes)
            weakref.finalize(storage, self._release, storage._cdata, storage.nbytes())

    def _release(self, address: int, size: int) -> None:
        del self._serials[address]
        self.live_bytes -= size


def _is_meta(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_meta


@contextmanager
def simulated_card(free_bytes: float) -> Iterator[MetaDevice]:
    """Within this, training takes the meta device for a GPU with so much memory."""
    device, run = MetaDevice(), UpdateGraphs.run

    def run_as_graph(
        graphs: UpdateGraphs, update: Callable[[], None], key: Hashable = None
    ) -> None:
        def recorded() -> None:
            with device.update(key):
                update()

        run(graphs, recorded, key)

    replaced = {
        "machine.placement.place_learner": lambda _, cpu_only=False: Placement(
            torch.device("cpu") if cpu_only else META
        ),
        "machine.memory.free_bytes": lambda _: free_bytes - device.live_bytes,
        "nn.graphs.UpdateGraphs.run": run_as_graph,
        "training.trainer.Trainer._save": lambda *_: True,  # There are no values to save.
    }
    with ExitStack() as stack:
        for name, replacement in replaced.items():
            stack.enter_context(mock.patch(f"footfall_rl.{name}", replacement))
        # The meta device has no mixed precision. Full precision takes more memory, if anything.
        stack.enter_context(mock.patch("torch.autocast", return_value=ExitStack()))
        yield stack.enter_context(device)


def counts_per_step(task: str, algo: str, preset: str, mode: str = "sync") -> dict[str, float]:
    """Means over a rollout, after one to warm up."""
    steps, advance, seen = 24, Trainer._advance, []

    def counted(trainer: Trainer, should_stop: Callable[[], bool]) -> Any:
        seen.append(device.counts.copy())
        return advance(trainer, should_stop)

    quiet = {"runner.evaluate": False, "runner.display": "off", "runner.log_interval_s": 1e6}
    quiet |= {"runner.log_interval_steps": 10**6}
    quiet |= {} if algo == "ppo" else {"learner.warmup_steps": 20}
    with (
        simulated_card(80e9) as device,
        mock.patch.object(Trainer, "_advance", counted),
        tempfile.TemporaryDirectory() as folder,
    ):
        size: dict[str, Any] = {"mode": mode, "num_envs": 16, "steps": 16 * 2 * steps}
        footfall_rl.train(task, algo=algo, preset=preset, run_dir=folder, overrides=quiet, **size)
    names = ("kernels", "launches", "copies up", "copies down", "waits")
    return {name: (seen[2 * steps][name] - seen[steps][name]) / steps for name in names}


def main(task: str = "go2-walk", preset: str = "gpu") -> None:
    for algo in algorithm_names():
        if load_preset(algo, preset).learner.needs_teacher:
            continue
        counts = counts_per_step(task, algo, preset)
        print(f"{algo}:", ", ".join(f"{count:.1f} {name}" for name, count in counts.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
