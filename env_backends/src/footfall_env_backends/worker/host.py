"""The worker process: builds one backend and serves calls on it.

The worker's interpreter may be unable to install Footfall. So this file needs only NumPy, keeps to
the syntax of Python 3.8, and sends messages of built-in types alone.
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
    """Turn arrays into built-in types, since NumPy 1 cannot unpickle those of NumPy 2."""
    return {name: (a.dtype.str, a.shape, a.tobytes()) for name, a in arrays.items()}


def decode_arrays(encoded: dict[str, Any]) -> dict[str, Any]:
    return {
        name: np.frombuffer(data, dtype).reshape(shape).copy()
        for name, (dtype, shape, data) in encoded.items()
    }


class Server:
    """Each public method answers the parent's call of that name. Arrays are in shared memory."""

    def build(self, setup: dict[str, Any]) -> list[str]:
        """Build the backend, and return the names of the optional methods that it has."""
        self._arrays = map_arrays(mmap.mmap(setup["memory"], 0), setup["layout"])
        fields = setup["records"]
        self._records: dict[str, Any] = {kind: namedtuple(kind, fields[kind]) for kind in fields}
        if importlib.util.find_spec("footfall_env_core"):
            scene, options = pickle.loads(setup["pickled"])
        else:
            scene, options = (SimpleNamespace(**plain) for plain in setup["plain"])
        module, _, name = setup["factory"].partition(":")
        factory = getattr(importlib.import_module(module), name)
        self._backend = factory(scene, setup["num_envs"], setup["threads"], options)
        optional = ("read_contacts", "set_motors", "step_late")
        return [method for method in optional if hasattr(self._backend, method)]

    def forward(self, method: str, count: int | None, names: list[str]) -> None:
        """Call the backend's method on the first `count` rows of these arrays or records."""
        getattr(self._backend, method)(*(self._rows(name, count) for name in names))

    def state_dict(self) -> dict[str, Any]:
        return encode_arrays(self._backend.state_dict())

    def load_state_dict(self, encoded: dict[str, Any]) -> None:
        self._backend.load_state_dict(decode_arrays(encoded))

    def execution(self) -> dict[str, Any]:
        execution = self._backend.execution()
        return dataclasses.asdict(execution) if hasattr(execution, "mode") else dict(execution)

    def close(self) -> None:
        self._backend.close()

    def _rows(self, name: str, count: int | None) -> Any:
        if record := self._records.get(name):
            return record(*(self._arrays[field][:count] for field in record._fields))
        return self._arrays[name][:count]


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
