"""Every neuron class of the four frameworks, each behind a linear layer, with its own answers.

A class that a new release adds must be entered here, or named as no neuron: a test sees to that.
"""

import importlib
import inspect
import pkgutil
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

PACKAGES = {
    "snnTorch": "snntorch._neurons",
    "SpikingJelly": "spikingjelly.activation_based.neuron",
    "Norse": "norse.torch.module",
    "Sinabs": "sinabs.layers",
}
INPUTS, SIZE, STEPS = 5, 6, 8
NO_NEURONS = {
    "snnTorch": "LIF SpikingNeuron RecurrentOneToOne",
    "SpikingJelly": """BaseNode NonSpikingBaseNode SimpleBaseNode AdaptBaseNode ILCBaseNode
        MPBNBaseNode NoisyBaseNode NoisyILCBaseNode NoisyNonSpikingBaseNode _OnlineLIFNode""",
    "Norse": """SNN SNNCell SNNRecurrent SNNRecurrentCell LConv2d Lift RegularizationCell
        SequentialState RecurrentSequential SpikesToTimesDecoder SpatialReceptiveField2d
        SampledSpatialReceptiveField2d ParameterizedSpatialReceptiveField2d PoissonEncoder
        PoissonEncoderStep PopulationEncoder SignedPoissonEncoder SignedPoissonEncoderStep
        ConstantCurrentLIFEncoder SpikeLatencyLIFEncoder SpikeLatencyEncoder""",
    "Sinabs": """StatefulLayer ChannelShift Cropping2dLayer Merge NeuromorphicReLU QuantizeLayer
        SpikingMaxPooling2dLayer SumPool2d FlattenTime UnflattenTime Repeat Img2SpikeLayer
        Sig2SpikeLayer""",
}
"""Base classes, containers, encoders and layers without state."""


def classes(framework):
    package = importlib.import_module(PACKAGES[framework])
    names = (each.name for each in pkgutil.iter_modules(package.__path__, f"{package.__name__}."))
    found = {}
    for module in (importlib.import_module(x) for x in names if not x.endswith(("test", "_hop"))):
        for name, kind in vars(module).items():
            is_module = inspect.isclass(kind) and issubclass(kind, nn.Module)
            if is_module and kind.__module__ == module.__name__:
                found.setdefault(name, kind)
    return {
        name: found[name] for name in sorted(found) if name not in NO_NEURONS[framework].split()
    }


class Case(NamedTuple):
    style: str
    """`kept` or `passed` for a state between calls, or else the axis of time: `0` or `1`."""
    args: tuple = ()
    settings: dict = {}  # noqa: RUF012
    drive: float = 1.5
    """How strong an input makes it fire."""
    steps: int | None = None
    """The only length that it takes, if it has one."""
    batch: int = 3
    kind: str = ""
    """Why it does not count among the deterministic, element-wise neurons, if it does not."""


class Behind(nn.Module):
    """A linear layer, and then the neurons."""

    def __init__(self, neurons, shape=(SIZE,)):
        super().__init__()
        self.fc, self.neurons, self.shape = nn.Linear(INPUTS, SIZE), neurons, shape

    def forward(self, x, state=None):
        current = self.fc(x).unflatten(-1, self.shape)
        return self.neurons(current) if state is None else self.neurons(current, state)


class Squeezed(Behind):
    def forward(self, x):
        return self.neurons(self.fc(x).flatten(0, 1)).unflatten(0, x.shape[:2])


class Correlated(Behind):
    """Norse's `LIFCorrelation` is handed its weights."""

    def forward(self, x, state=None):
        weights = torch.eye(SIZE) * 2, torch.eye(SIZE).roll(1, 0) * -0.5
        return self.neurons(self.fc(x), *weights, state)


def _snntorch():
    kept, both = {"init_hidden": True}, (0.8, 0.7)
    return {
        "Alpha": Case("kept", both, kept),
        "AssociativeLeaky": Case("0", (SIZE, 2, 2, 4), {}, 4, kind="matrix state"),
        "DeltaLeaky": Case("kept", (), {"beta": 0.9, **kept}),
        "Lapicque": Case("kept", (0.8,), kept, 4),
        "Leaky": Case("kept", (0.9,), kept),
        "LeakyKernel": Case("0", (SIZE, SIZE), {"beta": 0.8}, 4),
        "LeakyParallel": Case("0", (SIZE, SIZE), {"beta": 0.8}, 4),
        "LinearLeaky": Case("0", (0.8, SIZE, SIZE), {}, 4),
        "RLeaky": Case("kept", (0.9,), {"linear_features": SIZE, **kept}),
        "RSynaptic": Case("kept", both, {"linear_features": SIZE, **kept}),
        "SConv2dLSTM": Case("kept", (1, 2, 3), {"threshold": 0.1, **kept}, 3, kind="gated"),
        "SLSTM": Case("kept", (SIZE, SIZE), {"threshold": 0.1, **kept}, 3, kind="gated"),
        "StateLeaky": Case("0", (0.8, SIZE)),
        "Synaptic": Case("kept", both, kept),
    }


def _spikingjelly():
    from spikingjelly.activation_based import neuron

    plain = """ActivationAwareIFNode CUBALIFNode ComplementaryLIFNode EIFNode HalfThresholdIFNode
        IFNode ILIFNode IzhikevichNode KLIFNode LIFNode OTTTLIFNode ParametricLIFNode QIFNode
        RAFNode SLTTLIFNode SimpleIFNode TernaryIFNode TernaryLIFNode"""
    fixed, noisy = {"steps": STEPS, "drive": 3}, {"drive": 3, "steps": STEPS, "kind": "random"}
    few = {"drive": 3, "steps": 3, "kind": "parameters for each step"}
    table = neuron.FewSpikeTable(*([1.0, 0.5, 0.25],) * 3)
    outliers = neuron.FewSpikeTable(*([4.0, 2.0, 1.0],) * 3)

    def core(x, v):
        spike = ((v := 0.5 * v + x) > 1).to(x)
        return spike, v - spike

    return dict.fromkeys(plain.split(), Case("kept", drive=3)) | {
        "DSRIFNode": Case("0", (STEPS,), steps=STEPS, drive=12),
        "DSRLIFNode": Case("0", (STEPS,), steps=STEPS, drive=60),
        "FewSpikeNode": Case("0", (table,), **few),
        "FlexSN": Case("0", (core, 1), drive=3),
        "GatedLIFNode": Case("0", (STEPS,), **fixed),
        "HGNode": Case("0", ([table, outliers], [1.0]), **few),
        "ILCCUBALIFNode": Case("0", (2, 3), drive=3),
        "ILCIFNode": Case("0", (2, 3), drive=3),
        "ILCLIFNode": Case("0", (2, 3), drive=3),
        "LIAFNode": Case("kept", (torch.relu, True), drive=3),
        "MPBNLIFNode": Case("kept", (), {"out_features": SIZE}, 3),
        "MaskedPSN": Case("0", (3, STEPS), **fixed, kind="parameters for each step"),
        "NoisyCUBALIFNode": Case("0", (SIZE,), {"T": STEPS}, **noisy),
        "NoisyILCCUBALIFNode": Case("0", (2, 3), {"T": STEPS}, **noisy),
        "NoisyNonSpikingIFNode": Case("0", (SIZE,), {"T": STEPS, "decode": "last_mem"}, **noisy),
        "NonSpikingIFNode": Case("0", (), {"decode": "max-mem"}),
        "NonSpikingLIFNode": Case("0", (), {"decode": "mean-mem"}),
        "OutlierAwareThresholdNode": Case("0", (table, outliers, 1.0), **few),
        "PSN": Case("0", (STEPS,), **fixed, kind="parameters for each step"),
        "STBIFNode": Case("kept", (0.5, 8), drive=1),
        "SimpleLIFNode": Case("kept", (2.0, True), drive=3),
        "SlidingPSN": Case("kept", (3,), drive=3),
    }


def _norse():
    from norse.torch.functional.izhikevich import tonic_spiking

    cases = {}
    for name in classes("Norse"):
        args = (SIZE, SIZE) * any(x in name for x in ("Recurrent", "Linear", "Coba", "ExpFilter"))
        args += (tonic_spiking,) * name.startswith("Izhikevich")
        drive = 40 if name.startswith(("Izhikevich", "LIFBox", "Coba", "LIFMC")) else 6
        cases[name] = Case("passed" if name.endswith("Cell") else "0", args, drive=drive)
    cases["LIFCorrelation"] = Case("passed", (SIZE, SIZE), drive=6, batch=1)
    cases["CobaLIFCell"] = cases["CobaLIFCell"]._replace(kind="ignores its input")
    cases["TemporalReceptiveField"] = Case("passed", ((SIZE,),))
    return cases


def _sinabs():
    lif, adapt, squeeze = {"tau_mem": 4.0}, {"tau_mem": 4.0, "tau_adapt": 9.0}, {"batch_size": 3}
    loop = {"rec_connect": nn.Linear(SIZE, SIZE)}
    settings = {"ALIF": adapt, "ExpLeak": lif, "IAF": {}, "LIF": lif}
    return {
        name + variant: Case("1", (), own | more, 3)
        for name, own in settings.items()
        for variant, more in (("", {}), ("Recurrent", loop), ("Squeeze", squeeze))
        if name + variant != "ExpLeakRecurrent"
    }


CASES = {"snnTorch": _snntorch, "SpikingJelly": _spikingjelly, "Norse": _norse, "Sinabs": _sinabs}


def network(framework, name):
    """The case, and a network that is the same each time."""
    torch.manual_seed(0)
    np.random.seed(0)
    case = CASES[framework]()[name]
    neurons = classes(framework)[name](*case.args, **case.settings)
    if framework == "SpikingJelly" and case.style == "0" and hasattr(neurons, "step_mode"):
        neurons.step_mode = "m"
    if name.startswith("Noisy"):
        neurons.reset_noise(STEPS)
    kinds = {"Squeeze": Squeezed, "elation": Correlated}
    shape = (1, 2, 3) if "Conv2d" in name or "Gated" in name else (SIZE,)
    return case, kinds.get(name[-7:], Behind)(neurons, shape).eval()


def first(result):
    return result if torch.is_tensor(result) else result[0]


@torch.no_grad()
def answer(net, style, x):
    """The framework's own output for [batch, time, ...], laid out alike. A readout has no time."""
    if style == "1":
        return first(net(x)).numpy()
    if style == "0":
        y = first(net(x.transpose(0, 1).contiguous()))
        return (y.transpose(0, 1) if y.ndim >= x.ndim else y).numpy()
    steps, state = [], None
    for step in x.unbind(1):
        y, state = net(step, state) if style == "passed" else (first(net(step)), None)
        steps.append(y.clone())
    return torch.stack(steps, 1).numpy()


def how_to_load(style, x):
    """The arguments of `nmc.load`, from a sequence of [batch, time, ...]."""
    if style in ("kept", "passed"):
        return {"example": x[:, 0], "step": style == "passed"}
    return {"example": x if style == "1" else x.transpose(0, 1), "time_axis": int(style)}
