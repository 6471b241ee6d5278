"""Small models with active layers, for testing what runs them."""

import itertools

import nir
import numpy as np

import nmc

DT = 1e-4
WIDTH = 12


def spikes(steps=24, seed=0):
    return (np.random.default_rng(seed).random((3, steps, WIDTH)) < 0.3).astype(np.uint8)


def layered(*kinds, unused=False):
    """Dense layers `n0`, `n1`, ... of the given kinds. `unused` adds one that no result needs."""
    rng, full = np.random.default_rng(1), lambda value: np.full(WIDTH, float(value))

    def weights():
        return nir.Affine(rng.normal(1.6, 4, (WIDTH, WIDTH)) / WIDTH, rng.normal(0.03, 0.02, WIDTH))

    def neurons(kind):
        leak = {"r": full(5), "v_leak": full(0)}
        if kind == "li":
            return nir.LI(tau=full(5 * DT), **leak)
        if kind == "lif":
            return nir.LIF(tau=full(5 * DT), v_threshold=full(1), **leak)
        return nir.CubaLIF(tau_syn=full(2 * DT), tau_mem=full(5 * DT), v_threshold=full(1), **leak)

    nodes = {"input": nir.Input(np.array([WIDTH]))}
    for index, kind in enumerate(kinds):
        nodes |= {f"w{index}": weights(), f"n{index}": neurons(kind)}
    nodes["output"] = nir.Output(np.array([WIDTH]))
    edges = list(itertools.pairwise(nodes))
    if unused:
        nodes |= {"w9": weights(), "n9": neurons("lif")}
        edges += [("input", "w9"), ("w9", "n9")]
    return nmc.load(nir.NIRGraph(nodes, edges, type_check=False), dt=DT, reset="zero")


def echo(folder, shape, name="echo.mlir"):
    """The path of a model that gives its input back."""
    text = "x".join(map(str, shape))
    (folder / name).write_text(f"""neuron.network @echo dt 1.0 {{
      neuron.input @frames : counts<{text}, 0 to 1000>
      neuron.output "y" = @frames : <{text}>
    }}""")
    return folder / name


def invoke(*words):
    """Run `nmc` in this process, which is quicker than starting it."""
    from typer.testing import CliRunner

    from nmc.cli.main import app

    return CliRunner().invoke(app, list(map(str, words)))
