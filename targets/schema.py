"""What a manifest may say. A limit that is left out does not bind."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from ..support.limits import MAX_CORES_PER_CHIP
from .families import Asic, Crossbar, Dynaps, Neurogrid, Npu, Spinnaker
from .section import Amount, Bits, Count, Positive, Section, Whole

NEURON_MODELS = ("if", "lif", "cuba_lif")
"""Each can stand in for those before it."""


class CoreLimits(Section):
    max_neurons_per_core: Count | None = None
    max_synapses_per_core: Count | None = None
    core_memory_kib: Positive | None = None
    max_input_axons_per_core: Count | None = None
    max_output_axons_per_core: Count | None = None


class CoreKind(CoreLimits):
    """`count` cores of each chip have these limits in place of the usual ones."""

    name: str
    count: Count


class Capabilities(CoreLimits):
    max_fan_in: Count | None = None
    max_fan_out: Count | None = None
    max_delay_ticks: Count | None = None
    neuron_mem_kib_per: Amount = 0
    parameter_bytes: Amount = 0
    syn_mem_kib_per: Amount | None = None
    synapse_group_size: Count | None = None
    synapse_header_bits: Bits = 0
    synapse_word_bits: Count = 1
    weight_precisions: Annotated[
        list[Annotated[Whole, Field(ge=1, le=32)]], Field(min_length=1)
    ] = [8]
    supports_sparse: bool = True
    neuron_models: list[str] = list(NEURON_MODELS)
    graded_spike_bits: Annotated[Whole, Field(ge=0, le=24)] = 0
    per_neuron_thresholds: bool = True
    analog: bool = False
    on_chip_learning: bool = False
    on_chip_plasticity_rules: list[str] = []
    interconnect_bandwidth_mbps: Positive | None = None
    bytes_per_event: Positive = 4
    default_spike_rate_hz: Amount = 10
    time_resolution_ns: Positive = 1

    @field_validator("neuron_models", "on_chip_plasticity_rules")
    @classmethod
    def _plain_names(cls, names: list[str]) -> list[str]:
        plain = [name.lower().replace("-", "_") for name in names]
        return [{"cuba": "cuba_lif", "cubalif": "cuba_lif"}.get(name, name) for name in plain]


_Width = Annotated[Whole, Field(ge=2, le=64)]


class Numbers(Section):
    """The widths of the arithmetic, for the quantiser. What is left out is the family's own."""

    full_scale_bits: _Width | None = None
    sum_bits: _Width | None = None
    state_bits: _Width | None = None
    decay_bits: Annotated[Whole, Field(ge=1, le=30)] | None = None
    truncation: Amount | None = None
    fractions: bool | None = None


class Mesh(Section):
    """One chip: a grid of routers, each serving the same number of cores."""

    width: Annotated[Whole, Field(gt=0, le=1024)] = 8
    height: Annotated[Whole, Field(gt=0, le=1024)] = 4
    cores_per_tile: Annotated[Whole, Field(gt=0, le=1024)] = 4
    max_chips: Count | None = None

    @property
    def cores(self) -> int:
        return self.width * self.height * self.cores_per_tile

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if self.cores > MAX_CORES_PER_CHIP:
            raise ValueError(
                f"expected at most {MAX_CORES_PER_CHIP} cores on a chip, found {self.cores}"
            )
        return self


class Cost(Section):
    pj: Amount = 0
    ns: Amount = 0


class Costs(Section):
    """The energy and time of one event of each kind."""

    neuron_access: Cost = Cost()
    neuron_update: Cost = Cost()
    spike: Cost = Cost()
    synapse: Cost = Cost()
    packet_out: Cost = Cost()
    packet_in: Cost = Cost()
    hop_x: Cost = Cost()
    hop_y: Cost = Cost()
    chip_hop: Cost = Cost()
    barrier: Cost = Cost()


class Target(Section):
    name: Annotated[str, Field(min_length=1)]
    vendor: str = ""
    family: str
    """The backend that compiles for it."""
    version: str = ""
    notes: str = ""
    capabilities: Capabilities = Capabilities()
    numbers: Numbers | None = None
    mesh: Mesh = Mesh()
    cores: list[CoreKind] = []
    costs: Costs | None = None
    npu: Npu | None = None
    crossbar: Crossbar | None = None
    asic: Asic | None = None
    dynaps: Dynaps | None = None
    neurogrid: Neurogrid | None = None
    spinnaker: Spinnaker | None = None
    sources: dict[str, str] = {}
    """Where each figure comes from, by key."""

    @field_validator("version", mode="before")
    @classmethod
    def _version_as_text(cls, version: object) -> object:
        return str(version) if isinstance(version, int | float) else version

    @model_validator(mode="after")
    def _cores_fit_mesh(self) -> Self:
        if (special := sum(kind.count for kind in self.cores)) > self.mesh.cores:
            raise ValueError(
                f"[[cores]] lists {special} cores, but the mesh holds {self.mesh.cores}"
            )
        if len({"standard", *(kind.name for kind in self.cores)}) <= len(self.cores):
            raise ValueError(
                "expected each of [[cores]] to have its own name, other than 'standard'"
            )
        return self

    @property
    def features(self) -> frozenset[str]:
        """What a backend may require, and a user may switch off."""
        able = self.capabilities
        has = {
            "digital": not able.analog,
            "graded_spikes": able.graded_spike_bits > 0,
            "per_neuron_thresholds": able.per_neuron_thresholds,
            "sparse": able.supports_sparse,
        }
        return frozenset(name for name, present in has.items() if present)

    @property
    def memories(self) -> dict[str, tuple[int, str]]:
        """The bytes of each memory that is not a core's, and the key that sets them."""
        if not self.npu:
            return {}
        return {
            "scratchpad": (self.npu.scratchpad_kib << 10, "scratchpad_kib"),
            "accumulator": (self.npu.accumulator_kib << 10, "accumulator_kib"),
            "dram": (self.npu.dram_mib << 20, "dram_mib"),
        }

    def with_memories(self, **sizes: int) -> Self:
        """This target with other values for the keys of `memories`, or of what works on them."""
        return self.model_copy(update={"npu": self.npu and self.npu.model_copy(update=sizes)})

    def restricted_to(self, features: frozenset[str]) -> Self:
        """This target with its other features switched off."""
        off: dict[str, dict[str, object]] = {
            "digital": {"analog": True},
            "graded_spikes": {"graded_spike_bits": 0},
            "per_neuron_thresholds": {"per_neuron_thresholds": False},
            "sparse": {"supports_sparse": False},
        }
        changes = {
            key: value for name in self.features - features for key, value in off[name].items()
        }
        return self.model_copy(
            update={"capabilities": self.capabilities.model_copy(update=changes)}
        )
