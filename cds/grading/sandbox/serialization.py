"""Serialize a program's outputs as JSON, so that none of its code reaches the checker."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Number
from typing import Any

_SCALAR_TYPES = frozenset({type(None), bool, int, float, str})
_NODE_FIELDS = ("val", "next", "left", "right")
# Every other iterable is decoded as a deque, which is iterable and never equals a list.
_CONTAINER_TYPES: Mapping[str, Callable[[Any], object]] = frozendict(
    list=list,
    tuple=tuple,
    set=set,
    dict=dict,
    other=deque,
)


class Node:
    """A decoded linked-list or tree node, whichever class the program used."""

    val: object


def encode_value(value: object) -> bytes:
    nodes: list[object] = []
    node_index_by_id: dict[int, int] = {}

    def encode_item(item: Any) -> object:
        if type(item) in _SCALAR_TYPES or isinstance(item, str):
            return item
        for container_type in (list, tuple, set, dict):
            if isinstance(item, container_type):
                members = list(item.items() if isinstance(item, dict) else item)
                if not _SCALAR_TYPES.issuperset(map(type, members)):
                    members = list(map(encode_item, members))
                return {container_type.__name__: members}
        if isinstance(item, Integral):
            return int(item)
        if isinstance(item, Number):
            return float(item)  # type: ignore[arg-type]
        if hasattr(item, "val"):
            if node_index_by_id.setdefault(id(item), len(nodes)) == len(nodes):
                nodes.append(item)
            return {"node": node_index_by_id[id(item)]}
        if hasattr(item, "dtype") and not isinstance(item, Iterable):  # numpy.bool
            return encode_item(item.item())
        return {"other": list(map(encode_item, item)) if isinstance(item, Iterable) else []}

    root = encode_item(value)
    # `nodes` is a worklist, so long linked lists need no recursion and cycles are kept.
    node_records = [
        {name: encode_item(getattr(node, name)) for name in _NODE_FIELDS if hasattr(node, name)}
        for node in nodes  # Iterates over appended nodes too.
    ]
    return json.dumps([root, node_records]).encode()


def decode_value(line: bytes) -> Any:
    root, node_records = json.loads(line)
    nodes = [Node() for _ in node_records]

    def decode_item(item: object) -> object:
        if not isinstance(item, dict):
            return item
        [(tag, content)] = item.items()
        return nodes[content] if tag == "node" else _CONTAINER_TYPES[tag](map(decode_item, content))

    for node, record in zip(nodes, node_records, strict=True):
        for name in _NODE_FIELDS:
            if name in record:
                setattr(node, name, decode_item(record[name]))
    return decode_item(root)
