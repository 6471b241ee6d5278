"""The sections of a manifest that each belong to one family of chips."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ..dialects.xbar import LIMITS, MOST_LINES
from .section import Count, Section, Whole

_Width = Annotated[Whole, Field(ge=8, le=30)]


class Asic(Section):
    """`[asic]`: the arithmetic and the crossbars of a chip of your own."""

    sum_bits: _Width = 22
    state_bits: _Width = 24
    decay_bits: Annotated[Whole, Field(ge=1, le=15)] = 12
    reset: Literal["zero", "subtract", "both"] = "both"
    floor: bool = True
    lanes: Literal[1, 2, 4, 8, 16, 32, 64] = 16
    crossbar_words: Annotated[Whole, Field(gt=0, le=2**20)] | None = None


class Dynaps(Section):
    """`[dynaps]`: how much of DYNAP-SE2's memories to use, and how its devices vary."""

    cam_entries: Annotated[Whole, Field(ge=2, le=64)] = 64
    destinations: Annotated[Whole, Field(ge=1, le=4)] = 4
    tags: Annotated[Whole, Field(ge=1, le=2048)] = 2048
    mismatch: Annotated[float, Field(ge=0, le=0.3)] = 0.1


class Neurogrid(Section):
    """`[neurogrid]`: the daughterboard's table, and how the devices vary."""

    table_entries: Annotated[Whole, Field(ge=0, le=2**23)] = 2**23
    mismatch: Annotated[float, Field(ge=0, le=0.3)] = 0.1


class Spinnaker(Section):
    """`[spinnaker]`: what the two generations of SpiNNaker differ in."""

    arithmetic: Literal["s16.15", "float32"] = "s16.15"
    router_entries: Count = 1023


class Npu(Section):
    """`[npu]`: a systolic array and a vector unit, with their memories and a DMA engine."""

    array_rows: Annotated[Whole, Field(gt=0, le=1024)] = 16
    array_columns: Annotated[Whole, Field(gt=0, le=1024)] = 16
    vector_lanes: Annotated[Whole, Field(gt=0, le=2**16)] = 16
    function_cycles: Annotated[Whole, Field(gt=0, le=1024)] = 4
    missing_functions: list[str] = ["pow"]
    scratchpad_kib: Annotated[Whole, Field(gt=0, le=2**20)] = 256
    accumulator_kib: Annotated[Whole, Field(gt=0, le=2**20)] = 64
    dram_mib: Annotated[Whole, Field(gt=0, le=2**16)] = 4096
    dma_bytes_per_cycle: Annotated[Whole, Field(gt=0, le=2**16)] = 16
    dma_latency_cycles: Annotated[Whole, Field(ge=0, le=2**20)] = 100


def _within(key: str) -> Any:
    return Field(ge=LIMITS[key][0], le=LIMITS[key][1])


class Crossbar(Section):
    """`[crossbar]`: resistive arrays. The keys from `ideal` on are also options, which win."""

    rows: Annotated[Whole, Field(gt=0, le=MOST_LINES)] = 128
    columns: Annotated[Whole, Field(gt=0, le=MOST_LINES, multiple_of=2)] = 64
    max_arrays: Count = 2048
    levels: Annotated[Whole, _within("levels")] = 8
    slices: Annotated[Whole, _within("slices")] = 2
    dac_bits: Annotated[Whole, _within("dac_bits")] = 8
    adc_bits: Annotated[Whole, _within("adc_bits")] = 8
    g_max_us: Annotated[float, _within("g_max_us")] = 25.0
    read_volts: Annotated[float, _within("read_volts")] = 0.2

    ideal: bool = False
    seed: Annotated[Whole, _within("seed")] = 0
    time: Annotated[float, _within("time")] = 0.0
    programming_noise: Annotated[float, _within("programming_noise")] = 1.0
    read_noise: Annotated[float, _within("read_noise")] = 1.0
    drift: Annotated[float, _within("drift")] = 1.0
    wire_ohms: Annotated[float, _within("wire_ohms")] = 2.5
    stuck: Annotated[float, Field(ge=0, le=1)] = 0.0
    fault_map: str = ""
    scale_columns: bool = True
    remap_faults: bool = True
    compensate_wires: bool = True
    compensate_drift: bool = True

    @model_validator(mode="after")
    def _holds_a_weight(self) -> Self:
        if self.columns < 2 * self.slices:
            raise ValueError(f"a weight takes {2 * self.slices} columns, found {self.columns}")
        if self.levels**self.slices > 2**16:
            raise ValueError(
                f"expected levels^slices up to 65536, found {self.levels**self.slices}"
            )
        return self
