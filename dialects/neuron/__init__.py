"""The `neuron` dialect: populations, and the projections that name them."""

from xdsl.ir import Dialect

from .definitions import Defined, InFixedPoint, InFloats, ModelOp, YieldOp
from .drawn import Drawn
from .fixed_point import FIXED_OPS, ClipOp, ProductOp, RoundOp, TableOp, WrapOp
from .library import AlwaysOn, Integrator, Lif, PooledLif, RefractoryLif, Sum
from .models import NeuronModel, Signal
from .network import NetworkOp
from .poisson import Poisson
from .projections import Projection, ProjectionOp
from .recorders import MaxPoolOp, OutputOp, ProbeOp, Result, SoftmaxOp, Transform
from .rules import Reward, RewardedStdp, Rule, Stdp
from .sources import InputOp, Population, PopulationOp, Source
from .weights import Conv, Dense, Sparse, Weights

DIALECT = Dialect(
    "neuron",
    [
        ModelOp,
        YieldOp,
        *FIXED_OPS,
        NetworkOp,
        InputOp,
        PopulationOp,
        ProjectionOp,
        SoftmaxOp,
        MaxPoolOp,
        OutputOp,
        ProbeOp,
    ],
    [
        Signal,
        Sum,
        AlwaysOn,
        Integrator,
        Lif,
        PooledLif,
        RefractoryLif,
        Poisson,
        InFloats,
        InFixedPoint,
        Dense,
        Sparse,
        Conv,
        Drawn,
        Stdp,
        RewardedStdp,
        Reward,
    ],
)

__all__ = [
    "DIALECT",
    "AlwaysOn",
    "ClipOp",
    "Conv",
    "Defined",
    "Dense",
    "Drawn",
    "InFixedPoint",
    "InFloats",
    "InputOp",
    "Integrator",
    "Lif",
    "MaxPoolOp",
    "ModelOp",
    "NetworkOp",
    "NeuronModel",
    "OutputOp",
    "Poisson",
    "PooledLif",
    "Population",
    "PopulationOp",
    "ProbeOp",
    "ProductOp",
    "Projection",
    "ProjectionOp",
    "RefractoryLif",
    "Result",
    "Reward",
    "RewardedStdp",
    "RoundOp",
    "Rule",
    "Signal",
    "SoftmaxOp",
    "Source",
    "Sparse",
    "Stdp",
    "Sum",
    "TableOp",
    "Transform",
    "Weights",
    "WrapOp",
]
