"""The worker process: builds one backend and serves calls on it.

It may be run by an interpreter that cannot install Footfall. So it needs only NumPy, keeps to the
syntax of Python 3.8, and sends messages of built-in types alone.
"""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import importlib.util
import math
import mmap
import pickle
import traceback
import warnings
from collections import namedtuple
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any

import numpy as np


def map_arrays(memory: mmap.mmap, layout: dict[str, Any]) -> dict[str, Any]:
    return {
        name: np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        for name, (dtype, shape, offset) in layout.items()
    }


def encode_arrays(arrays: Any) -> dict[str, Any]:
    """One major version of NumPy cannot unpickle another's arrays."""
    return {name: (a.dtype.str, a.shape, a.tobytes()) for name, a in arrays.items()}


def decode_arrays(encoded: dict[str, Any]) -> dict[str, Any]:
    return {
        name: np.frombuffer(data, dtype).reshape(shape).copy()
        for name, (dtype, shape, data) in encoded.items()
    }


class Server:
    """Each public method answers the parent's call of that name. Arrays are in shared memory."""

    def build(self, setup: dict[str, Any]) -> list[str]:
        """Returns the optional methods that the backend has."""
        self._arrays = map_arrays(mmap.mmap(setup["memory"], 0), setup["layout"])
        self._fields = setup["fields"]
        if importlib.util.find_spec("footfall_env_core"):
            scene, options = pickle.loads(setup["pickled"])
        else:
            scene, options = (SimpleNamespace(**plain) for plain in setup["plain"])
        module, _, name = setup["factory"].partition(":")
        factory = getattr(importlib.import_module(module), name)
        self._backend = factory(scene, setup["num_envs"], setup["threads"], options)
        self._kinds = {kind: namedtuple(kind, names) for kind, names in self._fields.items()}
        optional = ("read_contacts", "set_motors", "step_late")
        return [method for method in optional if hasattr(self._backend, method)]

    def step(self) -> None:
        self._backend.step(self._arrays["targets"])

    def step_late(self) -> None:
        self._backend.step_late(*self._rows(None, "targets", "earlier", "delay_s"))

    def read(self) -> None:
        self._backend.read(self._record("PhysicsState", None))

    def read_contacts(self) -> None:
        self._backend.read_contacts(self._record("ContactForces", None))

    def reset(self, count: int) -> None:
        self._backend.reset(*self._rows(count, "ids", "qpos", "qvel"))

    def set_parameters(self, count: int) -> None:
        self._backend.set_parameters(*self._rows(count, "ids"), self._record("Parameters", count))

    def set_motors(self, count: int) -> None:
        self._backend.set_motors(*self._rows(count, "ids"), self._record("MotorParameters", count))

    def push(self, count: int) -> None:
        self._backend.push(*self._rows(count, "ids", "velocity_w"))

    def state_dict(self) -> dict[str, Any]:
        return encode_arrays(self._backend.state_dict())

    def load_state_dict(self, encoded: dict[str, Any]) -> None:
        self._backend.load_state_dict(decode_arrays(encoded))

    def execution(self) -> dict[str, Any]:
        execution = self._backend.execution()
        return dataclasses.asdict(execution) if hasattr(execution, "mode") else dict(execution)

    def close(self) -> None:
        self._backend.close()

    def _rows(self, count: int | None, *names: str) -> list[Any]:
        return [self._arrays[name][:count] for name in names]

    def _record(self, kind: str, count: int | None) -> Any:
        return self._kinds[kind](*self._rows(count, *self._fields[kind]))


def _server(path: str | None) -> Any:
    if path is None:
        return Server()
    spec: Any = importlib.util.spec_from_file_location("footfall_server", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.Server()


def main(channel: Connection) -> None:
    server, method = None, ""
    warned: list[str] = []
    warnings.showwarning = lambda message, *_, **__: warned.append(str(message))
    with contextlib.suppress(EOFError, ConnectionError):
        path = channel.recv()
        while method != "close":
            method, arguments = channel.recv()
            result = failure = None
            try:
                server = server or _server(path)  # here, so that a failed import is reported
                result = getattr(server, method)(*arguments)
            except Exception as error:
                failure = (type(error).__name__, str(error), traceback.format_exc())
            channel.send((result, failure, warned))
            warned.clear()
