"""Numbers that a module reads out of its tensors with `.item()`. It may log them, and no more."""

from collections.abc import Callable
from typing import Any, NoReturn


def escaping(torch: Any, varies: Callable[[Any], bool], refuse: Callable[[], NoReturn]) -> Any:
    """A context in which `.item()` of what `varies` gives a number that refuses any other use."""

    class Escaped(float):
        pass

    def carried(name: str) -> Callable[..., Any]:
        def method(self: float, *others: Any) -> Any:
            if any(map(torch.is_tensor, others)):
                refuse()
            result = getattr(float, name)(self, *others)
            return result if result is NotImplemented else Escaped(result)

        return method

    for kind in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
        for name in (f"__{kind}__", f"__r{kind}__"):
            setattr(Escaped, name, carried(name))
    for name in ("__neg__", "__abs__"):
        setattr(Escaped, name, carried(name))

    def refused(*_: object) -> NoReturn:
        refuse()

    for name in ("lt", "le", "gt", "ge", "eq", "ne", "bool", "int", "round"):
        setattr(Escaped, f"__{name}__", refused)

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            if any(isinstance(x, Escaped) for x in torch.utils._pytree.tree_leaves((args, kwargs))):
                refuse()
            if op is torch.Tensor.item and args[0].dtype != torch.bool and varies(args[0]):
                return Escaped(args[0].detach().cpu().numpy().item())
            return op(*args, **kwargs or {})

    return Mode()
