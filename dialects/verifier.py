"""Verifying a module, and blaming the op that fails."""

from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.traits import NoTerminator
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ..support.diagnostics import NmcError


def check_as_written(module: ModuleOp) -> None:
    """What passes never get wrong and verifiers take for granted, but a hand can."""
    ops = [*module.walk()]
    for op in ops:
        if not all(_is_in_scope(value, op) for value in op.operands):
            raise NmcError(f"{op.name} uses a value that no region around it defines", op)
        if op.name == "scf.for" and len(op.operands) > 2 and _is_at_most_zero(op.operands[2]):
            raise NmcError("scf.for: expected a step above 0", op)
    # An op that names a symbol looks into it, perhaps before that has been verified.
    for op in ops:
        if isinstance(op, IRDLOperation) and "sym_name" in op.properties:
            try:
                op.get_irdl_definition().verify(op)
            except VerifyException as error:
                raise NmcError(f"{op.name}: {str(error).strip()}", op) from None


def _is_at_most_zero(value: SSAValue) -> bool:
    if not isinstance(value, OpResult) or value.op.name != "arith.constant":
        return False
    return isa(number := value.op.properties.get("value"), IntegerAttr) and number.value.data <= 0


def _is_in_scope(value: SSAValue, user: Operation) -> bool:
    """xDSL lets a use wait for a definition in any later region."""
    if not isinstance(value, OpResult | BlockArgument):
        return False
    home = value.owner.parent_region()
    return home is not None and home.is_ancestor(user)


def verify(module: Operation) -> None:
    """Verify each op, innermost first, and blame the one that fails."""
    for op in module.walk(region_first=True):
        try:
            op.verify(verify_nested_ops=False)
            for region in op.regions:
                if len(region.blocks) == 1:
                    _check_block(op, region.block)
        except VerifyException as error:
            raise NmcError(f"{op.name}: {str(error).strip()}", op) from None
        except (IndexError, ValueError, AssertionError):
            # Some of xDSL's ops take the number and the ranks of their operands for granted.
            if not type(op).__module__.startswith("xdsl."):
                raise
            raise NmcError(f"{op.name}: its operands and attributes do not fit", op) from None


def _check_block(owner: Operation, block: Block) -> None:
    if block.last_op is None and not owner.has_trait(NoTerminator):
        raise VerifyException("expected a terminator, found an empty region")
    if isinstance(owner, ModuleOp):
        return
    pending: set[SSAValue] = {result for op in block.ops for result in op.results}
    for op in block.ops:
        for user in op.walk() if op.regions else (op,):
            if not pending.isdisjoint(user.operands):
                raise NmcError(f"{user.name} uses a value before its definition", user)
        pending.difference_update(op.results)
