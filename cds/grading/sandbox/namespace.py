"""The global names that LeetCode predefines for a program."""

import builtins
import sys
from importlib import import_module

# Later modules take precedence, so that Counter is collections.Counter and not typing.Counter.
_STAR_IMPORTED_MODULES = (
    "typing",
    "string",
    "copy",
    "random",
    "operator",
    "math",
    "itertools",
    "functools",
    "collections",
    "heapq",
    "bisect",
    "sortedcontainers",
)
_IMPORTED_MODULES = ("sys", "re", "json", "datetime", "statistics", "lctk")


class ListNode:
    def __init__(self, val: object = 0, next: object = None) -> None:
        self.val = val
        self.next = next


class TreeNode:
    def __init__(self, val: object = 0, left: object = None, right: object = None) -> None:
        self.val = val
        self.left = left
        self.right = right


def build_predefined_names() -> dict[str, object]:
    names: dict[str, object] = {"ListNode": ListNode, "TreeNode": TreeNode, "maxsize": sys.maxsize}
    for module in map(import_module, _STAR_IMPORTED_MODULES):
        public_names = [name for name in dir(module) if not name.startswith("_")]
        for name in getattr(module, "__all__", public_names):
            # Built-ins are not shadowed: math.pow, for one, takes no modulus.
            if not hasattr(builtins, name):
                names[name] = getattr(module, name)
    modules = (*_STAR_IMPORTED_MODULES, *_IMPORTED_MODULES)
    return names | {name: import_module(name) for name in modules}
