"""Running an artifact under Lava, and holding both engines to what it gives."""

import json
import subprocess

import numpy as np

from nmc.backends.loihi import files
from nmc.interpreter.execution.runner import Runner

from . import oracle

ENGINES = ("reference", "native")


def run_script(folder, x, *flags):
    source = folder.parent / ("x.npz" if isinstance(x, dict) else "x.npy")
    np.savez(source, **x) if isinstance(x, dict) else np.save(source, x)
    command = [oracle("lava"), folder / "run.py", source, folder.parent / "y.npz", *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=500)


def agreed(folder, x, *flags):
    """Lava's results by name, once both engines have given the same from the same files."""
    done = run_script(folder, x, "--timing", *flags)
    assert done.returncode == 0, done.stderr
    timing = json.loads(done.stdout)
    assert timing.keys() == {"startup_s", "run_s"} and min(timing.values()) > 0
    lava = dict(np.load(folder.parent / "y.npz"))
    assert lava
    for engine in ENGINES:
        runner = Runner(files.read(folder), engine)
        ours = runner.run(x)
        ours = ours if isinstance(ours, dict) else {runner.outputs[0].name: ours}
        for name, values in lava.items():
            np.testing.assert_array_equal(values, ours[name], f"{name}, {engine}", strict=True)
    return lava


def written(tmp_path, make):
    module, x = make()
    (folder := tmp_path / "out").mkdir()
    return folder, x, files.write(module.body.block.first_op, folder)["netx"]
