"""JSON or YAML text as plain data. Nothing in it is ever constructed as an object."""

import json
import re
from collections import Counter
from typing import Any

import yaml

from ...support.diagnostics import NmcError, file_location
from ...support.limits import MAX_ALIAS_COPIES, MAX_WRITTEN_BYTES
from ...support.reading import TOO_DEEP, check_length, check_op_count

# YAML takes seconds for a megabyte, so ops are first counted by a key that each has once.
_OP = re.compile(r"\b(?:size|shape|n|count|pre|source|from|src)[\"']? *:", re.IGNORECASE)


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, so that a population may be called `on` or `007`."""


_Loader.yaml_implicit_resolvers = {
    letter: [entry for entry in entries if entry[0].endswith((":null", ":merge"))]
    for letter, entries in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def parse(text: str, name: str, first_line: int) -> Any:
    def refuse(message: str, line: int, column: int) -> NmcError:
        return NmcError(message, file_location(name, line + first_line - 1, column))

    try:
        try:
            return json.loads(text, object_pairs_hook=_mapping)
        except json.JSONDecodeError as error:
            if name.lower().endswith(".json"):
                raise refuse(f"expected JSON: {error.msg}", error.lineno, error.colno) from None
        check_length(len(text), MAX_WRITTEN_BYTES)
        check_op_count(len(_OP.findall(text)))
        loader: Any = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None
        if _expanded_size(root, {}) > len(text) + MAX_ALIAS_COPIES:
            raise NmcError(f"its aliases copy more than {MAX_ALIAS_COPIES} values")
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        message = ", ".join(filter(None, (error.context, error.problem)))
        raise refuse(f"expected JSON or YAML: {message}", mark.line + 1, mark.column + 1) from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:
        raise NmcError(f"expected JSON or YAML: {str(error).splitlines()[0]}", name) from None
    except RecursionError:
        raise NmcError(f"{TOO_DEEP}. Or an alias holds itself", name) from None
    except NmcError as error:
        error.locate(name)
        raise


def _check_unique(keys: list[str]) -> None:
    for key, count in Counter(keys).items():
        if count > 1 and key != "<<":
            raise NmcError(f"the key '{key}' is given twice in one mapping")


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _check_unique([key for key, _ in pairs])
    return dict(pairs)


def _expanded_size(node: Any, known: dict[int, int]) -> int:
    if node.id == "scalar":
        return 1
    if id(node) not in known:
        children: list[Any] = node.value
        if node.id == "mapping":
            _check_unique([key.value for key, _ in children if key.id == "scalar"])
            children = [child for pair in children for child in pair]
        known[id(node)] = 1 + sum(_expanded_size(child, known) for child in children)
    return known[id(node)]
