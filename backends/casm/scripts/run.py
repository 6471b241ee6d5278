"""Run program.json on StarkWare's Cairo VM: python run.py X.npy Y.npy"""

import sys

sys.dont_write_bytecode = True
try:
    import interface_driver
    from casm_host import Failed, Host, Stopped
    from stage_files import load_document
    from starkware.cairo.lang.compiler.program import Program
    from starkware.cairo.lang.vm.cairo_runner import CairoRunner
    from starkware.cairo.lang.vm.security import verify_secure_runner
    from starkware.cairo.lang.vm.vm_exceptions import VmException
except (ImportError, ValueError) as missing:  # cairo-lang does not import on later Pythons
    sys.exit(f"error: {missing}; with Python 3.10, run: pip install numpy cairo-lang==0.14.0.1")


class Machine:
    def __init__(self, program: dict) -> None:
        self.program, self.steps = Program.load(program), 0

    def __call__(self, count: int, inputs: list, state: list, gives: range, keeps: range):
        prime = self.program.prime
        runner = CairoRunner(self.program, layout="recursive")
        runner.initialize_segments()
        given = [runner.gen_arg([x % prime for x in cells]) for cells in (inputs, state, [])]
        builtins = [runner.builtin_runners[f"{name}_builtin"] for name in self.program.builtins]
        end = runner.initialize_function_entrypoint(0, [count, *given, *(x.base for x in builtins)])
        runner.initialize_vm(hint_locals={})
        try:
            runner.run_until_pc(end)
        except VmException:
            raise Failed(runner.memory.get(runner.vm.run_context.ap - 1)) from None
        runner.end_run()
        top = runner.vm.run_context.ap
        for builtin in reversed(builtins):
            top = builtin.final_stack(runner, top)
        verify_secure_runner(runner)
        self.steps += runner.vm.current_step
        return [
            [(runner.memory[base + k] + prime // 2) % prime - prime // 2 for k in cells]
            for base, cells in ((builtins[0].base, gives), (given[1], keeps))
        ]


def load(folder, interface: dict) -> Host:
    return Host(interface, Machine(load_document(folder / "program.json")))


if __name__ == "__main__":
    interface_driver.main(load, Stopped)
