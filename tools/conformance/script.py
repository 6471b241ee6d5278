"""An artifact's run.py, in outside software, gives what nmc does."""

import os
import subprocess
from typing import Any

import numpy as np

from ...driver.data_files import write_arrays
from ...support.numpy_files import read_arrays
from .results import require_same
from .trial import Trial, by_name, require, unpacked


def check_script(trial: Trial) -> None:
    require("run.py" in trial.files, "python is given, but the artifact has no run.py")
    expected, python = trial.run(trial.loaded, "reference"), os.fspath(trial.settings.python or "")
    x: Any = trial.sample.x
    named = hasattr(x, "keys")
    with unpacked(trial.files) as folder:
        source = folder / ("x.npz" if named else "x.npy")
        result = folder / ("y.npz" if len(expected) > 1 else "y.npy")
        write_arrays(
            source, {key: np.asarray(x[key]) for key in x} if named else {"x": np.asarray(x)}
        )
        done = subprocess.run(
            [python, folder / "run.py", source, result], capture_output=True, text=True
        )
        last_words = done.stderr.strip().rpartition("\n")[2]
        require(done.returncode == 0, f"run.py fails: {last_words}")
        require(result.exists(), "run.py writes no result")
        require_same(by_name(read_arrays(result)), expected, "run.py", "the artifact")
