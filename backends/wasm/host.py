"""Calling a module of nmc's in wasmtime. It imports nothing from nmc, so artifacts carry a copy."""

import ctypes
import importlib
import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CHUNK_BYTES = 1 << 22


class Stopped(Exception):
    """The module refused, or a scalar program met a fault."""


def _described(module: bytes) -> Any:
    """The JSON in the first section, after its size and its name."""
    start = module.index(b"\x03nmc", 9, 20) + 4
    return json.JSONDecoder().raw_decode(module[start : start + (1 << 20)].decode("latin-1"))[0]


class Host:
    def __init__(self, module: bytes) -> None:
        self._wasmtime: Any = importlib.import_module("wasmtime")
        self._store = store = self._wasmtime.Store()
        try:
            self.about = _described(module)
            compiled = self._wasmtime.Module(store.engine, module)
            self._exports = dict(
                self._wasmtime.Instance(store, compiled, []).exports(store).items()
            )
        except (ValueError, self._wasmtime.WasmtimeError) as error:
            raise Stopped(f"this is not a module that nmc made: {error}") from None
        ports = [*self.about["inputs"], *self.about["outputs"]]
        self._ports = [(tuple(port["shape"]), np.dtype(port["dtype"])) for port in ports]
        self._room = max(1, _CHUNK_BYTES // sum(8 * math.prod(shape) for shape, _ in self._ports))
        self._call("init", self._room)
        memory = self._exports["memory"]
        size, start = memory.data_len(store), ctypes.addressof(memory.data_ptr(store).contents)
        self._memory = np.frombuffer((ctypes.c_uint8 * size).from_address(start), np.uint8)
        self._places = [self._exports["port"](store, k) for k in range(len(ports))]
        at, size = self.about["state"]
        self.state: NDArray[np.uint8] = self._memory[at : at + size]
        """All that the module remembers. It may be saved, and written back."""

    def _call(self, name: str, *arguments: int) -> None:
        try:
            status = self._exports[name](self._store, *arguments)
        except self._wasmtime.Trap as trap:
            raise Stopped(f"the module trapped: {trap.message.splitlines()[-1].strip()}") from None
        if status:
            raise Stopped(f"the program stopped at {self.about['faults'][str(status)]}")

    def reset(self) -> None:
        self._call("reset")

    def _array(self, port: int, count: int, dtype: Any) -> NDArray[Any]:
        shape = (count, *self._ports[port][0])
        return np.ndarray(shape, dtype, self._memory, self._places[port])

    def step(self, inputs: Sequence[NDArray[Any]], count: int) -> list[NDArray[Any]]:
        """Each array holds `count` steps or samples along its first axis."""
        in_bytes = "step_bytes" in self._exports and all(x.dtype == np.uint8 for x in inputs)
        results = [np.empty((count, *shape), dtype) for shape, dtype in self._ports[len(inputs) :]]
        for first in range(0, count, self._room):
            span, size = slice(first, first + self._room), min(self._room, count - first)
            for k, x in enumerate(inputs):
                room = self._array(k, size, np.uint8 if in_bytes else self._ports[k][1])
                room[...] = x[span].reshape(room.shape)
            self._call("step_bytes" if in_bytes else "step", size)
            for k, y in enumerate(results, len(inputs)):
                y[span] = self._array(k, size, y.dtype)
        return results
