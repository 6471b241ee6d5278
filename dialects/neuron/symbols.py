"""Naming the neuron models that an import or a pass adds to a module."""

from collections.abc import Collection
from itertools import count

from xdsl.dialects.builtin import StringAttr

from .definitions import Defined, ModelOp


class Definitions(dict[str, ModelOp]):
    taken: Collection[str] = ()
    """The names of the module's other symbols."""

    def define(self, definition: ModelOp) -> Defined:
        """The model, under a name that no other model has. One that is known already is reused."""
        stem = definition.sym_name.data
        for number in count(2):
            if (name := definition.sym_name.data) not in self.taken:
                known = self.setdefault(name, definition)
                if known is definition or known.model == definition.model:
                    break
            definition.sym_name = StringAttr(f"{stem}_{number}")
        return definition.model
