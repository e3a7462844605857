"""What runs under PhysX's interpreter, which has NumPy and the engine but not Footfall.

It steps a stage, and moves float32 columns in and out of tables with a row for each env's objects.
"""

import ctypes
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import ovphysx
import ovstage
from ovphysx import _bindings as native
from ovphysx.types import ContactSelection, SimObjectType

_SCHEMAS = ("PhysxSchema", "OmniUsdPhysicsDeformableSchema")
_HOST_MEMORY = 1  # DLPack's kDLCPU
_FLOAT_BYTES, _TENSOR_WORDS = 4, ctypes.sizeof(native.DLTensor) // 8


class InputError(Exception):
    """The parent process raises Footfall's error of the same name."""


class Selection:
    """Some objects of one type, given as an array of their paths' handles.

    Sessions go through the C API. The Python one builds a Warp array for every joint, which takes
    longer than the physics.
    """

    def __init__(self, physx: Any, kind: str, handles: Any, against: int | None) -> None:
        self._physx, self._handles = physx, handles.ravel().tolist()
        self._order: Any = None
        if kind == "CONTACT_SENSOR":
            filters = [] if against is None else [[against]]
            which = {"contacts": [ContactSelection(self._handles, filters)]}
        else:
            which = {"prim_paths": self._handles}
        self.query = physx.query(SimObjectType[kind], metadata=False, **which).wait()
        self._token = self.query.dictionary.intern_token

    def read(self, attributes: list[str]) -> list[bytes]:
        """Read these attributes in one session, since each session gathers from the whole stage."""
        found = {}
        with self._session("read", attributes) as session:
            for _ in attributes:
                group = ctypes.POINTER(native.ovstage_read_group_t)()
                self._call("fetch_read_next", session, ctypes.byref(group))
                memory, places = self._locate(attributes, group)
                found[group.contents.attribute] = memory[places].tobytes()
        return [found[self._token(attribute)] for attribute in attributes]

    def write(self, attribute: str, data: bytes) -> None:
        """Write one attribute. A single number for an object fills its whole row."""
        values = np.frombuffer(data, np.float32).reshape(len(self._handles), -1)
        with self._session("write", [attribute]) as session:
            fetched = native.ovphysx_fetched_write_group_t()
            self._call("fetch_write_next", session, ctypes.byref(fetched))
            memory, places = self._locate([attribute], fetched.group)
            memory[places] = values
            self._call("commit_group", session, fetched.group, native.ovstage_cuda_sync_t())

    @contextmanager
    def _session(self, kind: str, attributes: list[str]) -> Iterator[int]:
        session = ctypes.c_uint64()
        tokens = [(self._token(attribute),) for attribute in attributes]
        names = (native.ovx_string_or_token_t * len(tokens))(*tokens)
        self._call(kind, self.query.handle, names, len(names), ctypes.byref(session), None)
        try:
            yield session.value
        finally:
            self._call(f"release_{kind}", session)

    def _locate(self, attributes: list[str], group: Any) -> tuple[Any, Any]:
        """A view of a group's memory, and each object's places in it, in our order."""
        if not group or group.contents.prims.count != len(self._handles):
            raise RuntimeError(f"PhysX has no {attributes} for some of the objects asked for")
        prims, data = group.contents.prims, group.contents.data
        if data.tensors[0].device.device_type.value != _HOST_MEMORY:
            raise RuntimeError(f"PhysX keeps {attributes} on the GPU")
        if self._order is None:  # The engine has an order of its own.
            listed = self.query.dictionary.get_paths(prims.list)[prims.offset :][: prims.count]
            rows = {handle: row for row, handle in enumerate(listed)}
            self._order = np.array([rows[handle] for handle in self._handles])
        # There is one tensor for all objects, or one for each. They are all of one size.
        size = data.tensors[0].shape[0] * data.tensors[0].dtype.lanes
        words = ctypes.cast(data.tensors, ctypes.POINTER(ctypes.c_int64))
        tensors = np.ctypeslib.as_array(words, (data.tensor_count, _TENSOR_WORDS))
        addresses = tensors[:, 0] + tensors[:, -1]  # `data` and `byte_offset`
        start = int(addresses.min())
        places = (addresses[:, None] - start) // _FLOAT_BYTES + np.arange(size)
        memory = (ctypes.c_float * (int(places.max()) + 1)).from_address(start)
        return np.ctypeslib.as_array(memory), places.reshape(prims.count, -1)[self._order]

    def _call(self, function: str, *arguments: Any) -> None:
        receipt = getattr(native._lib, f"ovphysx_{function}")(self._physx.handle, *arguments)
        if receipt.status:
            raise RuntimeError(f"PhysX refused {function}: {self._physx._get_last_error()}")
        self._physx.wait_task(ovphysx.Task._from_native(receipt))


class _Log(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: dict[str, bool] = {}  # whether each is an error

    def emit(self, record: logging.LogRecord) -> None:
        self.messages[record.getMessage()] = record.levelno >= logging.ERROR
        if record.levelno >= logging.ERROR:  # It may explain a crash.
            print(record.getMessage(), file=sys.stderr)


class Server:
    """Each public method answers the parent's call of that name."""

    def start(self, requirement: str, threads: int, gpu: int | None) -> dict[str, str]:
        """Returns the engine's versions."""
        versions = {name: distribution(name).version for name in ("ovphysx", "ovstage")}
        found = versions["ovphysx"]
        if requirement != f"ovphysx=={found}":
            raise InputError(f"{sys.executable} has ovphysx {found}, not {requirement}.")
        keys, self._log = ovphysx.GlobalConfigKey, _Log()
        ovphysx.set_global_config(keys.DEFAULT_LOG_OUTPUT, False)
        ovphysx.set_global_config(keys.CPU_ONLY, gpu is None)
        ovphysx.set_global_config(keys.NUM_THREADS, threads if threads > 1 else 0)
        locate = distribution("physx-usd-schemas").locate_file
        folders = [str(locate(f"physx_usd_schemas/{name}/resources")) for name in _SCHEMAS]
        ovstage.population.register_usd_schemas([*folders, str(ovphysx.newton_schema_root())])
        self._physx = ovphysx.PhysX()
        logging.getLogger("ovphysx").addHandler(self._log)
        ovphysx.enable_python_logging()
        if gpu is not None:
            self._physx.set_config(ovphysx.ConfigKey.ACTIVE_CUDA_GPUS, str(gpu))
        return versions

    def load(self, usd: str) -> None:
        self._stage = stage = ovstage.Stage("footfall")
        physics = ovstage.PopulationDomain.PHYSICS
        ovstage.population.open_usd_from_string(stage, usd, ordinal=1, domains=physics)
        stage.advance_write_floor(ordinal=1).wait()
        self._physx.wait_task(self._physx.attach_ovstage(stage, read_ordinal=1))
        self._tables: dict[str, tuple[str, Any, Selection]] = {}

    def replicate(self, envs: list[str], origins: list[tuple[float, float, float]]) -> None:
        self._envs = envs
        if len(envs) > 1:
            poses = [(*origin, 0, 0, 0, 1) for origin in origins[1:]]
            self._physx.wait_task(self._physx.clone(envs[0], envs[1:], poses))

    def add_table(self, table: str, kind: str, names: list[str], against: str | None) -> None:
        """Contact sensors may also report the force of the one body that they are `against`."""
        handle = ovstage.PathDictionary(self._stage).intern_path
        rows = [[handle(f"{env}/{name}") for name in names] for env in self._envs]
        handles = np.array(rows, np.uint64)
        everything = Selection(self._physx, kind, handles, handle(against) if against else None)
        self._tables[table] = kind, handles, everything

    def read(self, table: str, attributes: list[str]) -> list[bytes]:
        return self._tables[table][2].read(attributes)

    def write(self, table: str, columns: dict[str, bytes], envs: list[int] | None) -> None:
        kind, handles, everything = self._tables[table]
        chosen = everything if envs is None else Selection(self._physx, kind, handles[envs], None)
        for attribute, data in columns.items():
            chosen.write(attribute, data)
        if chosen is not everything:
            chosen.query.close_sync()

    def step(self, dt: float, substeps: int) -> dict[str, bool]:
        """Returns what the engine has logged since the last step, and whether each is an error."""
        for _ in range(substeps):
            self._physx.step_sync(dt)
        ovphysx.flush_log()
        logged, self._log.messages = self._log.messages, {}
        return logged

    def close(self) -> None:
        """Remove the only files that the engine leaves behind when the process exits."""
        for leftover in Path("/dev/shm").glob(f"*carb-RStringInternals-{os.getpid()}"):
            leftover.unlink()
