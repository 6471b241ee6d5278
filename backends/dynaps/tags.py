"""Allocating tags, and filling the SRAMs that send them and the CAMs that listen."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter

from ...dialects.analogue import Board, Numbering, Table, board_of
from ...dialects.arrays import Tensor
from ...dialects.dynaps import MASKS, REACH, BoardOp
from ...dialects.neuron import NetworkOp, Projection
from ...dialects.neuron.weights import Matrix
from ...dialects.numbering import ranks
from ...lowering.analogue.feeds import alike_columns
from ...lowering.neuron.algebra import entry_rows
from ...lowering.quantise.codebooks import nearest
from ...lowering.rewriting import ChipPass
from ...support.diagnostics import NmcError
from ...targets import target_of
from ...targets.schema import Dynaps


@dataclass(frozen=True)
class AllocateTags(ChipPass):
    """Give a tag in each core to every source that reaches it, and write the memories.

    Each core has tags of its own, and sources with equal weights share one. A neuron with
    more target cores than destinations gets the same tag in the cores of a chip.
    """

    name = "dynaps-allocate-tags"
    needs, leaves = ("dynaps",), ()

    def rewrite(self, network: NetworkOp, rewriter: PatternRewriter) -> None:
        if not (board := board_of(network, BoardOp)).is_routed:
            board.store(_Allocator(network, board).tables())


def _columns(parts: list[Tensor], count: int) -> Tensor:
    return np.concatenate([np.zeros((count, 0), np.int64), *parts], axis=1)


class _Allocator:
    """Gives a tag to each channel: a set of sources that one core need not tell apart."""

    def __init__(self, network: NetworkOp, board: Board) -> None:
        self.network, self.numbering = network, Numbering.of(network)
        self.limits = target_of(network).dynaps or Dynaps()
        self.cores, self.neurons = board.table("cores"), board.table("neurons")
        places = np.column_stack([self.cores["x"], self.cores["y"]])
        self.chips, chip = np.unique(places, axis=0, return_inverse=True)
        self.chip = chip.reshape(-1)
        weights = self.numbering.matrix(network.all(Projection))
        chip_of = self.chip[self.neurons["core"]]
        on_chip = [
            alike_columns(weights[np.flatnonzero(chip_of == chip)])[0]
            for chip in range(len(self.chips))
        ]
        sends, hears, homes = list[Tensor](), list[Tensor](), list[int]()
        for core, currents in enumerate(board.strengths()):
            own = np.flatnonzero(self.neurons["core"] == core)
            classes, firsts = self._channels(block := weights[own], on_chip[int(self.chip[core])])
            sources, block = np.flatnonzero(classes >= 0), block[:, firsts]
            sends.append(np.stack([sources, classes[sources] + len(homes)]))
            neuron = own[entry_rows(block)]
            masks = self._masks(neuron, block.data, currents)
            hears.append(np.stack([neuron, block.indices + len(homes), masks, block.data < 0]))
            homes += [core] * firsts.size
        self.sends, self.hears = _columns(sends, 2), _columns(hears, 4)
        self.home = np.array(homes, np.int64)
        """The core of each channel."""

    def _channels(self, block: Matrix, on_chip: Tensor) -> tuple[Tensor, Tensor]:
        """As `alike_columns`. If there is room, only sources alike on the whole chip are merged,
        since they can always have one tag in all its cores.
        """
        used, classes = np.unique(block.indices), np.full(on_chip.size, -1)
        _, firsts, classes[used] = np.unique(on_chip[used], return_index=True, return_inverse=True)
        entries = np.diff(block[:, used[firsts]].indptr).max()
        if firsts.size <= self.limits.tags and entries <= self.limits.cam_entries:
            return classes, used[firsts]
        return alike_columns(block)

    def _refuse(self, index: int, problem: str, code: str, hint: str) -> NoReturn:
        owner = self.network.sources[self.numbering.name(index)]
        raise NmcError(f"{self.numbering.describe(index)} {problem}", owner, code=code, hint=hint)

    def _masks(self, neuron: Tensor, weights: Tensor, currents: Tensor) -> Tensor:
        masks = nearest(levels := MASKS @ currents, np.abs(weights))
        for at in np.flatnonzero(levels[masks] != np.abs(weights))[:1]:
            self._refuse(
                int(neuron[at]) + self.numbering.wires,
                f"has a weight of {weights[at]}, which is no sum of {currents.tolist()}",
                "UNSUPPORTED_PRECISION",
                "let --convert-neuron-to-dynaps round the weights",
            )
        return masks

    def _bundles(self) -> list[dict[int, int]]:
        """Channels that must have the same tag, each bundle by core and all on one chip."""
        bundle = [{core: channel} for channel, core in enumerate(self.home.tolist())]
        source, channels = self.sends
        wide = (np.bincount(source)[source] > self.limits.destinations) & (
            source >= self.numbering.wires
        )
        met: dict[tuple[int, int], list[int]] = {}
        rows = np.stack([source, self.chip[self.home[channels]], channels], axis=1)[wide]
        for sender, chip, channel in rows.tolist():
            earlier, own = met.setdefault((sender, chip), []), bundle[int(channel)]
            fitting = (bundle[c] for c in earlier if not bundle[c].keys() & own.keys())
            if all(bundle[c] is not own for c in earlier) and (other := next(fitting, None)):
                other |= own
                for moved in own.values():
                    bundle[moved] = other
            earlier.append(channel)
        return list({id(each): each for each in bundle}.values())

    def _tags(self) -> Tensor:
        """The tag of each channel, by first fit, starting with the bundles that span most cores."""
        tags, taken = np.zeros(self.home.size, np.int64), set[tuple[int, int]]()
        tried: dict[frozenset[int], int] = {}
        for bundle in sorted(self._bundles(), key=len, reverse=True):
            tag = tried.get(cores := frozenset(bundle), 0)
            while any((core, tag) in taken for core in cores):
                tag += 1
            tried[cores] = tags[list(bundle.values())] = tag
            taken.update((core, tag) for core in cores)
        if (need := tags.max(initial=0) + 1) > self.limits.tags:
            self._refuse(
                int(np.argmax(self.neurons["core"] == self.home[tags.argmax()]))
                + self.numbering.wires,
                f"is in a core that needs {need} tags, but the limit is {self.limits.tags}",
                "MAX_FAN_IN_EXCEEDED",
                "pool or prune what feeds it",
            )
        return tags

    def tables(self) -> dict[str, Table]:
        tags, (source, channel), wires = self._tags(), self.sends, self.numbering.wires
        core = self.home[channel]
        rows = np.column_stack([source, self.chip[core], tags[channel]])
        events, which = np.unique(rows, axis=0, return_inverse=True)
        masks = np.bincount(which.reshape(-1), 1 << self.cores["index"][core], len(events))
        x, y = self.chips[events[:, 1]].T
        sent = {"wire": events[:, 0], "x": x, "y": y, "cores": masks, "tag": events[:, 2]}
        is_input = events[:, 0] < wires
        return {
            "inputs": {key: column[is_input] for key, column in sent.items()},
            "sram": self._sram({key: column[~is_input] for key, column in sent.items()}),
            "cam": self._cam(tags),
        }

    def _entries(self, neuron: Tensor, limit: int, what: str, code: str, hint: str) -> Table:
        if (counts := np.bincount(neuron, minlength=1)).max() > limit:
            problem = f"needs {counts.max()} {what}, but the limit is {limit}"
            self._refuse(int(counts.argmax()) + self.numbering.wires, problem, code, hint)
        return {key: own[neuron] for key, own in self.neurons.items()} | {"entry": ranks(neuron)}

    def _sram(self, sent: Table) -> Table:
        code, hint = "MAX_FAN_OUT_EXCEEDED", "make what it feeds smaller or more local"
        neuron = sent["wire"] - self.numbering.wires
        sram = self._entries(neuron, self.limits.destinations, "destinations", code, hint)
        hops = {f"d{key}": sent[key] - self.cores[key][sram["core"]] for key in "xy"}
        distance = np.abs(list(hops.values())).max(axis=0)
        for at in np.flatnonzero(distance > REACH)[:1]:
            problem = f"has a target {distance[at]} chips away, but a spike travels {REACH}"
            self._refuse(int(sent["wire"][at]), problem, code, hint)
        return sent | sram | hops

    def _cam(self, tags: Tensor) -> Table:
        neuron, channel, mask, inhibits = self.hears[:, np.lexsort(self.hears[1::-1])]
        hint = "run --dynaps-fit-fan-in first"
        cam = self._entries(
            neuron, self.limits.cam_entries, "CAM entries", "MAX_FAN_IN_EXCEEDED", hint
        )
        return cam | {"tag": tags[channel], "mask": mask, "inhibits": inhibits}
