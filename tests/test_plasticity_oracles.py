"""Learning against Brian2, and on Loihi against Lava."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import nmc
from nmc.backends.loihi import files
from nmc.dialects.loihi import SynapsesOp
from nmc.dialects.models import networks_in
from support import oracle
from support.learning import inputs_of, layer, spikes, two_layers
from support.spikes import assert_spikes_near

pytestmark = pytest.mark.slow
ENGINES = ("reference", "native")
SUPPORT = Path(__file__).parent / "support"


def outside(*command):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


def test_the_window_and_random_trains_match_brian2(tmp_path):
    """Target 0 fires once, against sources 0..100 that fire once each. The rest are random."""
    pre = np.hstack([np.eye(300, 101, -20, np.uint8), spikes(300, 5)])
    post = np.hstack([np.eye(300, 1, -73, np.uint8), spikes(300, 3, seed=1)])
    reward = spikes(300, rate=0.05, seed=2) * np.where(np.arange(300) < 200, 1, -0.5)
    sizes = {"a_plus": 0.004, "a_minus": 0.005, "w_min": 0.0, "w_max": 0.02}
    times = {"tau_plus": 0.008, "tau_minus": 0.017}
    case = {"pre": pre, "post": post, "reward": reward, "dt": 5e-4, "delay": 3, "weight": 0.01}
    np.savez(tmp_path / "case.npz", **case, **sizes, **times, tau_eligibility=0.05)
    outside(oracle("brian2"), SUPPORT / "brian2_stdp.py", tmp_path / "case.npz", tmp_path / "w.npz")
    expected = np.load(tmp_path / "w.npz")

    window = expected["stdp"][0, :101] - 0.01
    assert (window[:51] > 0).all() and (window[51:] < 0).all()
    assert window[50] == pytest.approx(0.004)
    assert expected["stdp"].min() == 0 and expected["r_stdp"].max() == 0.02
    given = ", ".join(f"{key}={value}" for key, value in (sizes | times).items())
    for name, extra in {"stdp": "", "r_stdp": ", reward=r, tau_eligibility=0.05"}.items():
        model = nmc.load(f"""
        model m(x: f32[time, 106], z: f32[time, 4], r: f32[time, 1], dt = 5e-4) {{
          learnt = linear(delay(x, 3), 0.01 * ones([4, 106]), plasticity={name}({given}{extra}))
          return lif(learnt + 10 * z, decay=0, threshold=5) }}""")
        for engine in ENGINES:
            y, weights = model.learn({"x": pre, "z": post, "r": reward[:, None]}, engine=engine)
            np.testing.assert_array_equal(y, post)
            np.testing.assert_allclose(*weights.values(), expected[name], rtol=0, atol=2e-7)


def under_lava(folder, x, *before):
    """The results and weights of run.py."""
    paths = [folder.parent / name for name in ("x.npz", "y.npz", "w.npz")]
    np.savez(paths[0], **x)
    script = [SUPPORT / "lava_same_draws.py", *before, folder] if before else [folder / "run.py"]
    outside(oracle("lava"), *script, *paths[:2], "--weights", paths[2])
    return dict(np.load(paths[1])), dict(np.load(paths[2]))


def assert_same(model, x, lava):
    for engine in ENGINES:
        for ours, theirs in zip(model.learn(x, engine=engine), lava, strict=True):
            assert ours.keys() == theirs.keys()
            for name in ours:
                np.testing.assert_array_equal(ours[name], theirs[name], f"{name}, {engine}")


def test_lava_learns_the_same_weights_where_nothing_rounds(tmp_path):
    """Traces that never decay, and products that are whole weights."""
    (network,) = networks_in(nmc.compile(two_layers(), "loihi2").module)
    whole = {"x_tau": 2**30, "y_tau": 2**30, "x_impulse": 1, "y_impulse": 1}
    whole |= {"plus_mant": 1, "plus_exp": 7, "minus_mant": 1, "minus_exp": 7}
    for op in network.all(SynapsesOp):
        if rule := op.rule:
            tags = {"tag_decay": 0, "reward_mant": 1, "reward_exp": 7} if rule.REWARDED else {}
            op.attributes["plasticity"] = rule.of(**(rule.settings | whole | tags))
    (folder := tmp_path / "out").mkdir()
    files.write(network, folder)
    module, x = files.read(folder), inputs_of(two_layers(), steps=50)
    lava = under_lava(folder, x)
    assert_same(nmc.Model(module), x, lava)
    assert all(y.sum() > 10 for y in lava[0].values())
    assert all(np.unique(w).size > 4 and (w[0] != w[1]).any() for w in lava[1].values())


def test_lava_learns_the_same_weights_from_the_same_random_numbers(tmp_path):
    x = inputs_of(two_layers(), steps=120)
    nmc.compile(two_layers(), "loihi2").save(tmp_path / "out")
    program = nmc.load(tmp_path / "out")
    entries = json.loads((tmp_path / "out/network.json").read_text())["connections"]
    ticks = 120 + max(entry["learning"]["lag"] for entry in entries if "learning" in entry)
    lava = under_lava(tmp_path / "out", x, ticks)
    assert_same(program, x, lava)
    exact = nmc.load(two_layers()).run(x)
    for name, y in lava[0].items():
        assert y.sum() > 30
        assert_spikes_near(y, exact[name], 0.15)


@pytest.mark.parametrize("rule", ["stdp", "r_stdp"])
def test_lava_s_own_rounding_gives_the_same_distribution(rule, tmp_path):
    """A teacher fixes the spikes. Lava draws afresh for each sample, and nmc for each seed."""
    description = layer({"rule": rule, "w_max": 0.1, "a_plus": 0.002}, 0.05, size=3)
    description["populations"][1]["params"] = {"decay": 0}
    description["populations"].append({"name": "z", "size": 3, "model": "input"})
    description["connections"].append({"pre": "z", "post": "h", "weight": [2, 2, 2]})
    x, count = inputs_of(description, batch=1, steps=40), 20
    x["z"] = spikes(1, 40, 3, rate=0.15, seed=5)
    nmc.compile(description, "loihi2").save(tmp_path / "out")
    repeated = {name: values.repeat(count, axis=0) for name, values in x.items()}
    theirs = under_lava(tmp_path / "out", repeated)[1]["x->h"]

    module, ours = nmc.load(tmp_path / "out").module, []
    (op,) = (op for op in networks_in(module)[0].all(SynapsesOp) if op.rule)
    for seed in range(count):
        op.attributes["plasticity"] = op.rule.of(**(op.rule.settings | {"seed": seed}))
        ours.append(nmc.Model(module).learn(x, engine="reference")[1]["x->h"][0])
    ours = np.array(ours)
    error = np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / count)
    z = abs(ours.mean(axis=0) - theirs.mean(axis=0)) / error
    spread = np.sqrt(ours.var(axis=0).mean() / theirs.var(axis=0).mean())
    moved = np.median(abs(theirs.mean(axis=0) - 0.05) / error)
    print(f"{rule}: largest z {z.max():.2f}, spread {spread:.2f}, change {moved:.0f} errors")
    assert z.max() < 4 and 0.7 < spread < 1.4 and moved > 5
