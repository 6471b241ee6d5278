"""A Cairo VM with the bitwise builtin. It runs bytecode, and counts steps as StarkWare's does."""

from collections.abc import Sequence

from ....dialects.casm.instructions import PRIME
from .host import Failed, Stopped

# One flat memory, in which segments lie far apart. The program is at 0.
STACK, INPUTS, STATE, SCRATCH, OUTPUTS, BITWISE, _END = (k << 26 for k in range(1, 8))
MOST_CELLS = 2**24
_ASSERT, _RET, _CALL = 4, 2, 1


def first_memory(inputs: Sequence[int], state: Sequence[int]) -> dict[int, int]:
    return dict(enumerate(inputs, INPUTS)) | dict(enumerate(state, STATE))


def out_of_memory() -> Stopped:
    return Stopped(f"one step or call wrote more than {MOST_CELLS} cells; it may never end")


def _decoded(word: int) -> tuple[int, ...]:
    """The three offsets, then the fields of the flags from the lowest."""
    offsets = ((word >> 16 * k) % 2**16 - 2**15 for k in range(3))
    fields = ((48, 1), (49, 1), (50, 3), (53, 2), (55, 3), (58, 2), (60, 3))
    return (*offsets, *((word >> at) % 2**bits for at, bits in fields))


def _solved(total: int, known: int, logic: int) -> int:
    """The operand that makes a sum or a product come to `total`."""
    if logic == 1:
        return (total - known) % PRIME
    quotient, rest = divmod(total, known)
    return total * pow(known, -1, PRIME) % PRIME if rest else quotient


class Vm:
    def __init__(self, words: Sequence[int]) -> None:
        self._program, self._decoded = dict(enumerate(words)), dict[int, tuple[int, ...]]()
        self.steps = 0
        """Of all runs so far."""

    def __call__(
        self, count: int, inputs: list[int], state: list[int], gives: range, keeps: range
    ) -> list[list[int]]:
        memory = self._program | first_memory(*([x % PRIME for x in xs] for xs in (inputs, state)))
        frame = count, INPUTS, STATE, SCRATCH, OUTPUTS, BITWISE, 0, _END
        memory.update(enumerate(frame, STACK))
        try:
            self._run(memory, STACK + len(frame))
            return [
                [(memory[base + k] + PRIME // 2) % PRIME - PRIME // 2 for k in cells]
                for base, cells in ((OUTPUTS, gives), (STATE, keeps))
            ]
        except (KeyError, TypeError):
            raise Stopped("the program reads a cell that has no value") from None

    def _run(self, memory: dict[int, int], ap: int) -> None:
        """One function for speed: a call for each step would double the time."""
        pc, fp, steps, decoded, get = 0, ap, 0, self._decoded, memory.get
        while pc != _END:
            if (fields := decoded.get(pc)) is None:
                fields = decoded[pc] = _decoded(memory[pc])
            to, left, right, dst_fp, op0_fp, source, logic, jump, advance, opcode = fields
            to += fp if dst_fp else ap
            left += fp if op0_fp else ap
            if source == 1:
                right, size = pc + 1, 2
            else:
                right, size = right + (ap if source == 4 else fp if source else memory[left]), 1
            result, steps = get(right), steps + 1
            if result is None:
                if BITWISE <= right < _END and (right - BITWISE) % 5 == 2:
                    if (x := memory[right - 2]) >> 251 or (y := memory[right - 1]) >> 251:
                        raise Stopped("the bitwise builtin was given a negative number")
                    result = x & y
                else:
                    result = _solved(memory[to], memory[left], logic) if logic else memory[to]
                memory[right] = result
            if logic:
                if (x := get(left)) is None:
                    x = memory[left] = _solved(memory[to], result, logic)
                result = (x + result if logic == 1 else x * result) % PRIME
            if opcode == _ASSERT:
                if memory.setdefault(to, result) != result:
                    raise Failed(get(ap - 1))
            elif opcode == _CALL:
                memory[to], memory[left] = fp, pc + size
                fp = ap = ap + 2
            elif opcode == _RET:
                fp = memory[to]
            if advance:
                ap += 1 if advance == 2 else result
            if not jump or (jump == 4 and not memory[to]):
                pc += size
                continue
            pc = result if jump == 1 else (pc + result) % PRIME
            if len(memory) > MOST_CELLS:
                raise out_of_memory()
        self.steps += steps
