"""What chips with only their own neurons recognise, and what they say that they lack."""

import subprocess

import numpy as np
import pytest

import nmc
from support import oracle
from support.generated_neurons import LIBRARY, spikes, two_layers

WRITTEN = {
    "counting down": """v = select(c > 0, v, 0.9 * v + x)
        s = v > 1
        v = select(s, 0, v)
        c = select(s, 3, c - 1)""",
    "in seconds": """v = (0.9 * v + x) * (c <= 0)
        s = v >= 1
        v = v * (1 - s)
        c = maximum(select(s, 0.004, c - dt), 0)""",
    "behind a synapse": """i = 0.7 * i + x
        v = select(c < 0.5, 0.9 * v + 0.4 * i + 0.02, -0.2)
        s = v > 1
        v = select(s, -0.2, v)
        c = maximum(select(s, floor(tau * 100), c - 1), 0)""",
    "rising at once": """c = 0.95 * c + (v > 1)
        v = select(v > 1, 0, 0.9 * v) + x
        s = v > 1 + 0.2 * c""",
    "still listening": """v = 0.9 * v + x
        s = (v > 1) * (c <= 0)
        v = select(s, 0, v)
        c = select(s, 3, c - 1)""",
}


def written(way):
    states = "state v\n state c\n" + "state i\n" * ("i =" in WRITTEN[way])
    text = f"neuron own(x, tau) {{\n{states}{WRITTEN[way]}\n return s\n}}"
    return two_layers("own({}, tau=TAU)", 1, text)


@pytest.mark.parametrize(
    ("way", "target"),
    [
        (None, "spinnaker"),
        *(pytest.param(way, "spinnaker", marks=pytest.mark.slow) for way in list(WRITTEN)[:3]),
        pytest.param("behind a synapse", "spinnaker2", marks=pytest.mark.slow),
    ],
)
def test_spinnaker_has_a_refractory_period(tmp_path, way, target):
    model, x = written(way) if way else two_layers(*LIBRARY["refractory"]), spikes(0, 2, 200)
    program = nmc.compile(model, target)
    assert "refractory =" in str(program) and "device.launch" not in str(program)
    program.save(tmp_path / "out")
    wanted, found = model.run(x), nmc.load(tmp_path / "out").run(x, engine="reference")
    assert wanted.sum() > 100 and (found != wanted).sum() < 0.1 * wanted.sum()


@pytest.mark.slow
@pytest.mark.parametrize("way", ["counting down", "behind a synapse"])
def test_nest_keeps_the_refractory_period(tmp_path, way):
    program, x = nmc.compile(written(way), "spinnaker"), spikes(0, 1, 200, rate=0.4)
    program.save(tmp_path / "out")
    np.save(tmp_path / "x.npy", x)
    script = [oracle("nest"), tmp_path / "out" / "run.py", tmp_path / "x.npy", tmp_path / "y.npy"]
    subprocess.run(script, check=True, capture_output=True)
    wanted, found = program.run(x).sum(axis=1), np.load(tmp_path / "y.npy").sum(axis=1)
    assert wanted.sum() > 80 and abs(found - wanted).sum() < 0.05 * wanted.sum()


@pytest.mark.parametrize(
    ("name", "target", "lack"),
    [
        ("refractory", "loihi1", "has a refractory period"),
        ("adaptive", "spinnaker", "has the state 'excess'"),
        ("current", "truenorth", "has the state 'adaptation'"),
        ("resonator", "dynaps", "feeds its states 'voltage' and 'current' into each other"),
        ("sigma_delta", "spinnaker", "gives real numbers"),
        ("izhikevich", "loihi1", "has a square of 'voltage'"),
        ("adex", "neurogrid", "takes exp of 'voltage'"),
        ("rising at once", "loihi1", "has the state 'c'"),
        ("still listening", "spinnaker", "has the state 'c'"),
    ],
)
def test_a_chip_names_what_it_lacks(name, target, lack):
    model = two_layers(*LIBRARY[name]) if name in LIBRARY else written(name)
    with pytest.raises(nmc.NmcError, match=f"UNSUPPORTED_NEURON_MODEL.*'a' is of .*, which {lack}"):
        nmc.compile(model, target)
