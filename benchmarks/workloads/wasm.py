"""The recurrent workload as WebAssembly in wasmtime, against C there and against native code."""

import subprocess
import tempfile
from functools import partial

import harness
import numpy as np

import nmc

from . import recurrent

TITLE = "Recurrent LIF as WebAssembly"
FLAGS = "--target=wasm32", "-O3", "-msimd128", "-mbulk-memory", "-nostdlib"
LINKING = "-Wl,--no-entry,--export=recurrent,--export=__heap_base,--initial-memory=16777216"


class BaselineInWasm:
    """C for recurrent.c's function, in wasmtime. A call copies no array in or out."""

    def __init__(self, source):
        wasmtime = harness.package("wasmtime")
        command = ["clang", *FLAGS, LINKING, "-I", harness.PEERS / "wasm", "-xc", "-", "-o-"]
        try:
            module = subprocess.check_output(command, input=source.encode())
        except (OSError, subprocess.CalledProcessError):
            raise harness.Missing("needs clang and lld") from None
        self._store = store = wasmtime.Store()
        exports = wasmtime.Instance(store, wasmtime.Module(store.engine, module), []).exports(store)
        self._function, self._free = exports["recurrent"], exports["__heap_base"].value(store)
        start, size = exports["memory"].data_ptr(store), exports["memory"].data_len(store)
        self._memory = np.ctypeslib.as_array(start, [size])
        feed, feedback, readout = recurrent.weights()
        self._weights = [self._place(w)[0] for w in (np.concatenate([feed, feedback]), readout)]

    def _place(self, array):
        address = self._free + -self._free % 64
        self._free = address + array.nbytes
        copy = np.ndarray(array.shape, array.dtype, self._memory, address)
        copy[...] = array
        return address, copy

    def on(self, x):
        """The call, and the array that it fills."""
        (given, _), room = self._place(x), np.zeros((*x.shape[:2], recurrent.OUTPUTS), np.uint8)
        result, y = self._place(room)
        return partial(self._function, self._store, *self._weights, given, result, *x.shape[:2]), y


def _sources():
    """The baseline, and the same with half the tile, which then fits 128-bit registers."""
    if not (path := harness.BASELINES / "recurrent.c").exists():
        raise harness.Missing("needs recurrent.c: set NMC_BASELINES to its folder")
    whole = path.read_text()
    return whole, whole.replace("base += 64", "base += 32").replace("j < 8;", "j < 4;")


def measure(rounds):
    harness.package("wasmtime")
    model = recurrent.model()
    with tempfile.TemporaryDirectory() as folder:
        nmc.compile(model, "wasm").save(folder)
        programs = nmc.compile(model, "cpu"), nmc.load(folder)
    for batch in (1, 64):
        x = recurrent.inputs(batch)
        native, ours = (partial(program.run, x, threads=1) for program in programs)
        check = harness.compare(ours(), native(), tolerance=0)
        times = harness.best_of(rounds, harness.timed(native), harness.timed(ours))
        yield harness.row(f"{TITLE}, batch {batch}", "nmc's `cpu`", *times, batch, check)

    baselines = [BaselineInWasm(source) for source in _sources()]
    for batch in (1, 64):
        x = recurrent.inputs(batch)
        ours = partial(programs[1].run, x, threads=1)
        peers, results = zip(*(baseline.on(x) for baseline in baselines), strict=True)
        *theirs, seconds = harness.best_of(rounds, *map(harness.timed, (*peers, ours)))
        check = harness.compare(ours(), results[np.argmin(theirs)], tolerance=0.02)
        title = f"{TITLE}, batch {batch}"
        yield harness.row(title, "C in wasmtime", min(theirs), seconds, batch, check)
