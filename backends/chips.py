"""The lowering that digital spiking chips share, and the base of each conversion to a dialect."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects.levels import TENSOR, levels_of
from ..dialects.models import networks_in
from ..dialects.neuron import (
    InputOp,
    NetworkOp,
    Population,
    PopulationOp,
    Projection,
    ProjectionOp,
    Transform,
)
from ..dialects.neuron.library import NEUTRAL
from ..dialects.ports.interface import refuse_scalar_programs
from ..dialects.text import new_context
from ..lowering.mapping.checks import CheckResources
from ..lowering.mapping.fan_in import SplitFanIn
from ..lowering.mapping.passes import MeasureActivity, Pack, Partition, Place, Route, Schedule
from ..lowering.mapping.relays import RelayDelays, SplitFanOut
from ..lowering.neuron.delays import SplitDelays
from ..lowering.neuron.gates import ConvertNeuronsToGates
from ..lowering.neuron.legalise_neurons import ForecastApproximations, LegaliseNeurons
from ..lowering.neuron.models import RecogniseNeurons
from ..lowering.neuron.plasticity import CheckPlasticity
from ..lowering.neuron.pools import ConvertPoolsToNeurons
from ..lowering.neuron.simplify import FoldProjections, RemoveDeadNeurons
from ..lowering.neuron.timing import BalanceDelays, NormaliseNeurons
from ..lowering.partition.networks import SplitStages, takes_whole_networks
from ..lowering.partition.products import ConvertProductsToNeurons
from ..lowering.partition.segments import SplitSegments
from ..lowering.partition.step import SplitStep
from ..lowering.quantise.formats import NumberFormat
from ..lowering.quantise.input_range import SetInputRange
from ..lowering.quantise.passes import Quantise
from ..lowering.quantise.real_inputs import ScaleInputs, carries_reals
from ..lowering.quantise.regions import QuantiseNeurons
from ..lowering.quantise.slice_weights import SliceWeights
from ..lowering.rewriting import ChipPass, require_lowered
from ..lowering.spiking.ann import MOST_STEPS, ConvertAnnToSnn
from ..lowering.spiking.scans import ConvertScanToNeuron
from ..support.diagnostics import NmcError
from ..targets import Target
from ..targets.schema import REFRACTORY
from .interface import Backend, Config, Metrics, Option, SearchSpace, Sizing, integer_in, truth

QUANTISE_FIRST = "run --quantise first"
LEGALISE_FIRST = "run --legalise-neurons first"
BALANCE_FIRST = "run --balance-delays first"
SPLIT_FIRST = "run --split-stages first"

CHIP_OPTIONS = {
    "weight_bits": Option(
        integer_in(2, 15), None, "bits per weight; wider than the chip's takes two synapses"
    ),
    "fine_bias": Option(
        truth, None, "true always rounds biases more finely than weights, and false never"
    ),
    "input_min": Option(integer_in(-(2**23), 0), None, "the least value that an input carries"),
    "input_max": Option(integer_in(1, 2**23 - 1), None, "the greatest value that an input carries"),
    "keep_on_host": Option(
        truth, False, "true leaves readouts, max pools, products and defined neurons in float"
    ),
    "steps": Option(integer_in(1, MOST_STEPS), 64, "the steps over which spikes stand for a ReLU"),
    "max_chips": Option(integer_in(1, 2**20), None, "the most chips to use"),
    "segments": Option(truth, False, "true runs a model beyond max_chips in successive parts"),
    "partitioner": Option(str, "metis", "metis, or mtkahypar with the hypergraph extra"),
    "core_neurons": Option(integer_in(1, 2**31), None, "the most neurons to put in a core"),
    "core_synapses": Option(integer_in(1, 2**53), None, "the most synapses to put in a core"),
    "cut_in_order": Option(truth, False, "true fills cores in the order of neurons, as -O0 does"),
    "place_in_order": Option(truth, False, "true takes sites row by row, as -O0 does"),
}


class ChipBackend(Backend, ABC):
    """A backend whose lowering comes in five parts, each of which a chip may replace.

    It may declare any of `CHIP_OPTIONS`; the others keep their defaults.
    """

    numbers: ClassVar[NumberFormat | None] = None
    """Its arithmetic, if that is not what the manifest of its default target states."""
    neuron_features: ClassVar[frozenset[str]] = frozenset()
    """Which of `subtract`, `several_spikes`, `floor` and `any_reset` the chip's neurons have."""
    sure_passes: ClassVar[frozenset[str]] = frozenset()
    """Its own passes that refuse nothing which the shared ones accept. With any other, `nmc
    estimate` compiles the model, and does not go by its shapes."""

    def numbers_for(self, config: Config) -> NumberFormat:
        """Override this in place of `numbers` where they depend on the request."""
        return self.numbers or NumberFormat.named(self.info.default_target)

    def number_format(self, config: Config) -> NumberFormat:
        """What the passes round to: its own numbers, as far as the target's manifest has them."""
        return self.numbers_for(config).narrowed_to(config.target)

    def features_for(self, config: Config) -> frozenset[str]:
        """Override this in place of `neuron_features` where they depend on the request."""
        return self.neuron_features

    def validate(self, module: ModuleOp, config: Config) -> None:
        super().validate(module, config)
        refuse_scalar_programs(module, config.target.name)
        if not networks_in(module) and not any(isinstance(op, FuncOp) for op in module.ops):
            raise NmcError("expected a network of neurons, found none", module)
        if not networks_in(module) and TENSOR not in levels_of(module):
            raise NmcError(
                f"this IR has been lowered past the level at which {config.target.name} takes it",
                module,
                code="WRONG_LEVEL",
                hint="compile the model itself, or its IR at the level tensor or network",
            )

    def configure(self, target: Target, **request: Any) -> Config:
        config = super().configure(target, **request)
        limits = [config.options.get(key) for key in ("core_neurons", "core_synapses")]
        if not any(limits):
            return config
        from .chip_tuning import tightened

        return replace(config, target=tightened(config.target, *limits))

    def size_from_shapes(self, module: ModuleOp, config: Config) -> Sizing | str:
        from .chip_estimate import size_from_shapes

        return size_from_shapes(self, module, config)

    def search_space(self, module: ModuleOp, config: Config) -> SearchSpace:
        from . import chip_tuning

        for step in self.passes(config):
            step.apply(new_context(), module)
        return chip_tuning.search_space(module, config)

    def measure(self, module: ModuleOp, x: Mapping[str, Any]) -> Metrics:
        from . import chip_tuning

        return chip_tuning.measure(self, module, x)

    def passes(self, config: Config) -> list[ModulePass]:
        """The five parts of the lowering in order. A chip appends the conversion to its dialect."""
        return [
            *self.model_passes(config),
            *self.number_passes(config),
            *self.wiring_passes(config),
            *self.timing_passes(config),
            *self.mapping_passes(config),
        ]

    def model_passes(self, config: Config) -> list[ModulePass]:
        """From any model to float neurons that the chip has. The rest goes to the host."""
        options, approximate = _options(config), config.approximate
        numbers, widest = self.number_format(config), self._precisions(config)[-1]
        features, able = dict.fromkeys(self.features_for(config), True), config.target.capabilities
        on_host, declared = options["keep_on_host"], (options["input_min"], options["input_max"])
        wide_sums = bool(numbers.fine_decay_bits) and not numbers.shared_threshold
        is_declared = declared != (None, None)
        is_whole = takes_whole_networks(config.target) and not on_host
        graded = able.graded_spike_bits * carries_reals(config.target)
        spiking = not able.graded_spike_bits and declared in ((None, None), (None, 1), (0, 1))
        pooling = [
            ConvertPoolsToNeurons(
                bool(numbers.fine_decay_bits), bool(graded or able.payload_bits), spiking
            ),
            FoldProjections(force=True),
            ConvertNeuronsToGates(spiking_inputs=spiking),
        ]
        return [
            *[ConvertProductsToNeurons()] * is_whole,
            SplitStep(is_declared, on_host),
            ConvertScanToNeuron(widest),
            ConvertAnnToSnn(
                approximate,
                options["steps"],
                options["weight_bits"] or widest,
                widest,
                numbers.sum_bits,
                numbers.state_bits,
                numbers.fractions,
            ),
            RecogniseNeurons(REFRACTORY in config.target.capabilities.neuron_models),
            CheckPlasticity(approximate),
            FoldProjections(force=True),
            *pooling * is_whole,
            RemoveDeadNeurons(),
            *[SplitDelays()] * (not self.synaptic_delays),
            *[LegaliseNeurons(**features, program=True, sum_bits=numbers.sum_bits)]
            * (able.programmable and not on_host),
            SplitStages(is_declared, on_host),
            *[ScaleInputs(able.graded_spike_bits, wide_sums)]
            * (bool(graded or is_whole) and not is_declared),
            SetInputRange(*declared, able.graded_spike_bits, approximate),
            *[ForecastApproximations(**features)] * approximate,
            LegaliseNeurons(approximate, **features),
            *[ConvertNeuronsToGates(graded)] * is_whole,
            NormaliseNeurons(),
        ]

    def number_passes(self, config: Config) -> list[ModulePass]:
        """The passes that round weights and thresholds to integers."""
        options, numbers = _options(config), self.number_format(config)
        precisions = self._precisions(config)
        bits, chosen = options["weight_bits"] or precisions[-1], options["weight_bits"] is not None
        least_exponent = 1 - bits if numbers.fractions and bits in precisions else 0
        neurons = QuantiseNeurons(
            numbers.word_bits,
            bits,
            numbers.sum_bits,
            least_exponent,
            max(0, numbers.sum_bits - bits - 2),
            max(2, config.target.capabilities.graded_spike_bits),
            slices=not chosen,
            widen=config.opt_level == 3 and not chosen,
            strict=config.strict and not chosen,
        )
        return [
            *[neurons] * config.target.capabilities.programmable,
            Quantise(
                bits,
                max(0, numbers.full_scale_bits - bits),
                config.target.capabilities.per_neuron_thresholds,
                numbers.sum_bits,
                numbers.state_bits,
                fine_bias=options["fine_bias"],
                widen=config.opt_level == 3 and not chosen,
                wraps=True,
                decay_bits=numbers.decay_bits,
                truncation=numbers.truncation,
                least_exponent=least_exponent,
                slices=not chosen,
                share=numbers.shared_threshold,
                strict=config.strict and not chosen and options["fine_bias"] is not False,
                subtraction_bits=numbers.subtraction_bits,
                fine_decay_bits=numbers.fine_decay_bits,
            ),
            SliceWeights(precisions),
        ]

    def wiring_passes(self, config: Config) -> list[ModulePass]:
        """The passes that bring fan-in, fan-out and the number of chips within the limits."""
        options, in_order = _options(config), config.opt_level == 0
        segments = SplitSegments(
            options["max_chips"],
            config.approximate,
            self.number_format(config).longest_delay,
            in_order,
            options["partitioner"],
        )
        return [
            SplitFanIn(config.approximate),
            SplitFanOut(in_order),
            *([segments] if options["segments"] else []),
        ]

    def timing_passes(self, config: Config) -> list[ModulePass]:
        """The passes that give each hop a tick, and break delays that are too long at relays."""
        return [
            BalanceDelays(config.approximate),
            RelayDelays(self.number_format(config).longest_delay),
        ]

    def mapping_passes(self, config: Config) -> list[ModulePass]:
        """The passes that put neurons into cores, and place and route the cores."""
        options, in_order = _options(config), config.opt_level == 0
        return [
            MeasureActivity(),
            Partition(in_order or options["cut_in_order"], options["partitioner"]),
            Pack(in_order or options["cut_in_order"]),
            Place(in_order or options["place_in_order"]),
            Route(config.approximate),
            Schedule(),
            CheckResources(options["max_chips"]),
        ]

    def _precisions(self, config: Config) -> tuple[int, ...]:
        listed = config.target.capabilities.weight_precisions
        widest = self.number_format(config).widest_weight
        if not (usable := tuple(bits for bits in sorted(listed) if 2 <= bits <= widest)):
            raise NmcError(
                f"expected weight_precisions to hold one of 2..{widest}, found {listed}",
                code="BAD_MANIFEST",
            )
        return usable


def _options(config: Config) -> dict[str, Any]:
    return {key: config.options.get(key, option.default) for key, option in CHIP_OPTIONS.items()}


def unsupported_parameter(op: Population, *supported: str) -> str | None:
    """The first parameter that has an effect and is not among `supported`, if there is one."""
    for key, array in op.params.items():
        if key not in supported and not (key in NEUTRAL and array.is_all(NEUTRAL[key])):
            return key
    return None


def hint_to_remove(parameter: str) -> str:
    return LEGALISE_FIRST if parameter == "floor" else QUANTISE_FIRST


def take_place(rewriter: PatternRewriter, op: Operation, new: Operation) -> None:
    """Replace `op` by `new`, which gets its location and the attributes that it lacks."""
    new.location, new.attributes = op.location, {**op.attributes, **new.attributes}
    rewriter.replace(op, new)


@dataclass
class CheckInput(RewritePattern):
    """Lets the chip refuse an input."""

    check: Callable[[InputOp], None]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: InputOp, rewriter: PatternRewriter, /) -> None:
        self.check(op)


class RefuseTransform(RewritePattern):
    """Refuses an op that only the host can run."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Transform, rewriter: PatternRewriter, /) -> None:
        raise NmcError(f"@{op.symbol}: the chip has no {op.name}", op, hint=SPLIT_FIRST)


@dataclass
class ConvertPopulation(RewritePattern):
    """Replaces a `neuron.population` by the chip's neurons."""

    convert: Callable[[Population], Population]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PopulationOp, rewriter: PatternRewriter, /) -> None:
        take_place(rewriter, op, self.convert(op))


@dataclass
class ConvertProjection(RewritePattern):
    """Replaces a `neuron.projection` by the chip's synapses."""

    convert: Callable[[Projection], Projection]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ProjectionOp, rewriter: PatternRewriter, /) -> None:
        new = self.convert(op)
        new.delays = op.delays
        take_place(rewriter, op, new)


@dataclass(frozen=True)
class ChipConversion(ChipPass, ABC):
    """Replaces each population and projection on the chip, and keeps locations and attributes."""

    exact: ClassVar[bool] = False

    @abstractmethod
    def population(self, op: Population, network: NetworkOp) -> Population: ...

    @abstractmethod
    def projection(self, op: Projection, network: NetworkOp) -> Projection: ...

    def check_input(self, op: InputOp) -> None:
        """Refuse an input that the chip cannot take."""

    def patterns(self, network: NetworkOp) -> list[RewritePattern]:
        return [
            CheckInput(self.check_input),
            RefuseTransform(),
            ConvertPopulation(lambda op: self.population(op, network)),
            ConvertProjection(lambda op: self.projection(op, network)),
        ]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        require_lowered(op, self.name, "nn", "ssm")
