"""What nmc adds to xDSL's registry, and so to `nmc-opt` and stock `xdsl-opt`."""

from functools import partial

from xdsl.passes import ModulePass
from xdsl.universe import Universe

from ..backends.registry import backend_names
from ..dialects.registry import DIALECTS, lazy

_PASSES = {
    "select-function": "lowering.select_function:SelectFunction",
    "set-target": "lowering.set_target:SetTarget",
    "fold-constants": "lowering.tensor.constants:FoldConstants",
    "discretise-ssm": "lowering.tensor.discretise:DiscretiseSsm",
    "fold-batch-norm": "lowering.tensor.affine:FoldBatchNorm",
    "fuse-elementwise": "lowering.tensor.fusion:FuseElementwise",
    "tune-loops": "lowering.loops.tuned:TuneLoops",
    "fix-steps": "lowering.tensor.steps:FixSteps",
    "place-on-npu": "backends.npu.placement:PlaceOnNpu",
    "schedule-npu": "backends.npu.passes:ScheduleNpu",
    "convert-nn-to-npu": "backends.npu.passes:ConvertNnToNpu",
    "quantise-tensors": "lowering.tensor.quantise:QuantiseTensors",
    "convert-neuron-to-ssm": "lowering.splitting.raising:ConvertNeuronToSsm",
    "keep-off-chip": "lowering.splitting.places:KeepOffChip",
    "split-step": "lowering.splitting.step:SplitStep",
    "check-places": "lowering.splitting.places:CheckPlaces",
    "convert-ann-to-snn": "lowering.spiking.ann:ConvertAnnToSnn",
    "convert-scan-to-neuron": "lowering.spiking.scans:ConvertScanToNeuron",
    "flatten-control-flow": "lowering.scalars.control:FlattenControlFlow",
    "convert-nn-to-loops": "lowering.kernels:ConvertNnToLoops",
    "convert-ssm-to-neuron": "lowering.neuron.ssm_to_neuron:ConvertSsmToNeuron",
    "add-probes": "lowering.neuron.probes:AddProbes",
    "fold-projections": "lowering.neuron.fold_projections:FoldProjections",
    "remove-dead-neurons": "lowering.neuron.dead_neurons:RemoveDeadNeurons",
    "check-plasticity": "lowering.neuron.plasticity:CheckPlasticity",
    "split-stages": "lowering.staging:SplitStages",
    "set-input-range": "lowering.quantise.input_range:SetInputRange",
    "forecast-approximations": "lowering.neuron.forecast:ForecastApproximations",
    "legalise-neurons": "lowering.neuron.legalise_neurons:LegaliseNeurons",
    "normalise-neurons": "lowering.neuron.normalise_neurons:NormaliseNeurons",
    "quantise": "lowering.quantise.passes:Quantise",
    "slice-weights": "lowering.quantise.slice_weights:SliceWeights",
    "split-fan-in": "lowering.mapping.fan_in:SplitFanIn",
    "split-fan-out": "lowering.mapping.relays:SplitFanOut",
    "split-segments": "lowering.staging:SplitSegments",
    "balance-delays": "lowering.neuron.balance_delays:BalanceDelays",
    "relay-delays": "lowering.mapping.relays:RelayDelays",
    "measure-activity": "lowering.mapping.activity:MeasureActivity",
    "partition": "lowering.mapping.passes:Partition",
    "pack": "lowering.mapping.passes:Pack",
    "place": "lowering.mapping.passes:Place",
    "route": "lowering.mapping.passes:Route",
    "schedule": "lowering.mapping.schedule:Schedule",
    "check-resources": "lowering.mapping.checks:CheckResources",
    "convert-neuron-to-loops": "lowering.loops.conversion:ConvertNeuronToLoops",
    "convert-neuron-to-nn": "lowering.export.networks:ConvertNeuronToNn",
    "convert-nn-to-stablehlo": "backends.stablehlo.conversion:ConvertNnToStablehlo",
    "convert-nn-to-linalg": "backends.linalg.conversion:ConvertNnToLinalg",
    "unroll-scans": "backends.tosa.unrolling:UnrollScans",
    "legalise-for-tosa": "backends.tosa.legalisation:LegaliseForTosa",
    "convert-nn-to-tosa": "backends.tosa.conversion:ConvertNnToTosa",
    "cancel-transposes": "backends.tosa.transposes:CancelTransposes",
    "casm-legalise": "backends.casm.models:Legalise",
    "casm-round-neurons": "backends.casm.models:RoundNeurons",
    "convert-to-write-once": "backends.casm.models:ConvertToWriteOnce",
    "convert-to-casm": "backends.casm.conversion:ConvertToCasm",
    "casm-fuse-branches": "backends.casm.optimisation:FuseBranches",
    "casm-peepholes": "backends.casm.optimisation:Peepholes",
    "casm-remove-dead-code": "backends.casm.optimisation:RemoveDeadCode",
    "casm-destruct-ssa": "backends.casm.ssa:DestructSsa",
    "casm-allocate-slots": "backends.casm.slots:AllocateSlots",
    "casm-thread-jumps": "backends.casm.jumps:ThreadJumps",
    "convert-neuron-to-asic": "backends.asic.conversion:ConvertNeuronToAsic",
    "spinnaker-extend-delays": "backends.spinnaker.conversion:ExtendDelays",
    "spinnaker-scale-buffers": "backends.spinnaker.scaling:ScaleBuffers",
    "convert-neuron-to-spinnaker": "backends.spinnaker.conversion:ConvertNeuronToSpinnaker",
    "spinnaker-slice": "backends.spinnaker.mapping:SliceNeurons",
    "spinnaker-place": "backends.spinnaker.mapping:PlacePopulations",
    "spinnaker-allocate-keys": "backends.spinnaker.mapping:AllocateKeys",
    "spinnaker-build-trees": "backends.spinnaker.mapping:BuildTrees",
    "spinnaker-compress-tables": "backends.spinnaker.mapping:CompressTables",
    "truenorth-fit-neurons": "backends.truenorth.fitting:FitNeurons",
    "truenorth-reserve-ticks": "backends.truenorth.timing:ReserveSplitterTicks",
    "convert-neuron-to-truenorth": "backends.truenorth.conversion:ConvertNeuronToTruenorth",
    "share-parameters": "lowering.analogue.sharing:ShareParameters",
    "draw-mismatch": "lowering.analogue.mismatch:DrawMismatch",
    "dynaps-fit-fan-in": "backends.dynaps.fan_in:FitFanIn",
    "dynaps-copy-clocks": "backends.dynaps.clocks:CopyClocks",
    "convert-neuron-to-dynaps": "backends.dynaps.conversion:ConvertNeuronToDynaps",
    "dynaps-allocate-tags": "backends.dynaps.tags:AllocateTags",
    "convert-neuron-to-neurogrid": "backends.neurogrid.conversion:ConvertNeuronToNeurogrid",
    "neurogrid-route": "backends.neurogrid.routing:RouteTree",
    "place-on-crossbars": "backends.memxbar.products:PlaceOnCrossbars",
    "quantise-for-crossbars": "backends.memxbar.quantisation:QuantiseForCrossbars",
    "convert-neuron-to-xbar": "backends.memxbar.conversion:ConvertNeuronToXbar",
    "xbar-set-devices": "backends.memxbar.devices:SetDevices",
    "xbar-remap-faults": "backends.memxbar.compensation:RemapFaults",
    "xbar-compensate-wires": "backends.memxbar.compensation:CompensateWires",
    "xbar-compensate-drift": "backends.memxbar.compensation:CompensateDrift",
    "convert-xbar-to-neuron": "backends.memxbar.simulator.expansion:ConvertXbarToNeuron",
    "strip-nmc": "lowering.export.conversion:StripNmc",
    "convert-snn-to-rates": "backends.akida.rates:ConvertSnnToRates",
    "convert-nn-to-akida": "backends.akida.conversion:ConvertNnToAkida",
    "convert-neuron-to-loihi": "backends.loihi.conversion:ConvertNeuronToLoihi",
}


def _lower_to(backend: str, alias: str | None = None) -> type[ModulePass]:
    # Imported here, so that stock `xdsl-opt` starts no slower for nmc being installed.
    from .pipelines import lower_to

    return lower_to(backend, alias)


UNIVERSE = Universe(
    all_dialects=DIALECTS,
    all_passes={name: lazy(*path.split(":")) for name, path in _PASSES.items()}
    | {f"lower-to-{name}": partial(_lower_to, name) for name in backend_names()}
    | {"lower-to-asic": partial(_lower_to, "custom_asic", "asic")}
    | {"lower-to-crossbar": partial(_lower_to, "memxbar", "crossbar")},
)
