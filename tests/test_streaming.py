"""A stream, however it is cut, against one long run."""

import numpy as np
import pytest

import nmc
from support import data
from support.small_models import layered, spikes

ENGINES = ("native", "reference")
PROBES = ["input", "n0:voltage", "n1"]
CUTS = ([], [0, 1, 1, 2, 4, 11, 23, 24], range(1, 24))
TWO_INPUTS = """neuron.network @two dt 1.0 {
  neuron.input @a : spikes<1>
  neuron.input @b : spikes<1>
  neuron.population @p : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.25)
  neuron.population @q : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.25)
  neuron.projection @a -> @p dense<1x1xf32: [1.0]>
  neuron.projection @p -> @q dense<1x1xf32: [1.0]>
  neuron.projection @b -> @q delay 3 dense<1x1xf32: [0.5]>
  neuron.projection @q -> @p delay 2 dense<1x1xf32: [0.5]>
  neuron.output "early" = @p : <1>
  neuron.output "late" = @q : <1>
}"""


@pytest.fixture(scope="module", params=["model", "cpu", "chip", "artifact", "hybrid"])
def runnable(request, tmp_path_factory):
    model = layered("cuba", "lif", "li" if request.param == "hybrid" else "lif")
    if request.param == "model":
        return model
    program = nmc.compile(model, {"cpu": "cpu", "hybrid": "loihi1"}.get(request.param, "loihi2"))
    assert ("stages" in program.manifest) == (request.param == "hybrid")
    if request.param in ("cpu", "chip"):
        return program
    program.save(folder := tmp_path_factory.mktemp("stream") / "out")
    return nmc.load(folder)


def joined(parts, axis):
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}


@pytest.mark.parametrize("engine", ENGINES)
def test_chunks_equal_one_run(runnable, engine):
    stream = runnable.stream(engine=engine, probes=PROBES, threads=2)
    assert stream.latency_steps == getattr(runnable, "manifest", {}).get("latency_steps", 0)
    for x, axis in ((spikes(), 1), (spikes()[1], 0)):
        whole = runnable.run(x, engine=engine, probes=PROBES)
        assert all(y.any() for y in whole.values())
        for cuts in CUTS:
            stream.reset()
            parts, fed = [], 0
            for chunk in np.split(x, cuts, axis):
                parts.append(stream.feed(chunk))
                fed += chunk.shape[axis]
                given = {y.shape[axis] for y in joined(parts, axis).values()}
                assert given == {max(0, fed - stream.latency_steps)}
            np.testing.assert_equal(joined([*parts, stream.flush()], axis), whole)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_input_shorter_than_the_latency(runnable, engine):
    x, stream = spikes(1), runnable.stream(engine=engine, probes=PROBES)
    found = joined([stream.feed(x), stream.flush(), stream.flush()], 1)
    np.testing.assert_equal(found, runnable.run(x, engine=engine, probes=PROBES))


@pytest.mark.parametrize("engine", ENGINES)
def test_several_inputs_and_lags(engine, tmp_path):
    (tmp_path / "two.mlir").write_text(TWO_INPUTS)
    program = nmc.compile(tmp_path / "two.mlir", "loihi2")
    x, stream = {"a": spikes()[..., :1], "b": spikes()[..., 1:2]}, program.stream(engine=engine)
    parts = [stream.feed({name: v[:, t : t + 1] for name, v in x.items()}) for t in range(24)]
    whole = program.run(x, engine=engine)
    assert stream.latency_steps == 2 and whole["late"].any()
    np.testing.assert_equal(joined([*parts, stream.flush()], 1), whole)


@pytest.mark.oracle
@pytest.mark.parametrize("engine", ENGINES)
def test_the_recurrent_braille_network(engine):
    model = nmc.load(
        data("braille/braille_noDelay_bias_zero.nir"), exporter="nir", dt=1e-4, reset="zero"
    )
    x = spikes(100)
    for each in (model, nmc.compile(model, "loihi2")):
        stream, whole = each.stream(engine=engine), each.run(x, engine=engine)
        parts = [stream.feed(chunk) for chunk in np.array_split(x, 14, 1)]
        assert whole.any()
        np.testing.assert_array_equal(np.concatenate([*parts, stream.flush()], 1), whole)


def test_misuse_is_refused_and_loses_nothing():
    program, x = nmc.compile(layered("lif", "lif"), "loihi2"), spikes()
    stream, other = (program.stream(engine="reference") for _ in range(2))
    parts = [stream.feed(x[:, :9])]
    assert other.flush().shape == (0, 12)
    for chunk, message in (
        (x[:2], "began with a batch of 3, found a chunk with a batch of 2"),
        (x[:, 0], "found a chunk with no batch axis"),
        (x * 0.5, "whole numbers"),
    ):
        with pytest.raises(nmc.NmcError, match=message):
            stream.feed(chunk)
    parts += [stream.feed(x[:, 9:]), stream.flush()]
    np.testing.assert_array_equal(np.concatenate(parts, 1), program.run(x, engine="reference"))
    with pytest.raises(nmc.NmcError, match=r"flushed\n.*reset\(\)"):
        stream.feed(x)
