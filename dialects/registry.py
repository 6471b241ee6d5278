"""Our dialects by name, loaded on first use, and a context that knows every installed one."""

from xdsl.context import Context

from ..support.plugins import installed
from ..support.registry import registered

DIALECTS, SUBSETS = registered("dialects"), registered("subsets")


def new_context() -> Context:
    context = Context()
    for name, factory in (installed().all_dialects | SUBSETS).items():
        context.register_dialect(name, factory)
    return context
