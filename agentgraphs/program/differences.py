"""Finding code that Monty would run differently from CPython, and that no shim corrects."""

import ast
import re
from collections.abc import Iterator

from agentgraphs.program.analysis import Facts, assigned
from agentgraphs.program.corrections import BUILTIN_METHODS
from agentgraphs.program.trees import walk

_PLAIN_METHOD = "Write a plain method and call it with (), or a function outside the class."
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift divmod"
_SPECIAL = re.compile(r"__\w+__")
_SUPPORTED = {
    f"__{name}__"
    for name in [
        *("init", "post_init", "repr", "str", "eq", "hash", "bool", "len", "call", "enter", "exit"),
        *("iter", "next", "contains", "getitem", "setitem", "copy", "deepcopy", "init_subclass"),
        *("neg", "pos", "abs", "invert", "int", "float", "index", "round", "slots", "match_args"),
        *(side + name for name in _ARITHMETIC.split() for side in ("", "r")),
    ]
}
"""The special methods that the sandbox calls when CPython would, and two harmless attributes."""


def differences(tree: ast.Module, facts: Facts) -> Iterator[tuple[int, str]]:
    """The line of each difference from CPython, and an error that says what to write instead."""
    ordered = _ordered_dicts(tree) if "collections" in facts.modules else set()
    for node in walk(tree):
        match node:
            case ast.ClassDef():
                yield from _in_class(node, facts)
            case ast.Call(ast.Name("hasattr" | "getattr"), [_, ast.Constant(str(name)), *_]) if (
                name in BUILTIN_METHODS - facts.members
            ):
                yield node.lineno, f"{name} cannot be looked up by name here. Use isinstance."
            case ast.Call(ast.Name("isinstance"), [_, kind]) if "OrderedDict" in ast.unparse(kind):
                yield node.lineno, "An OrderedDict is a plain dict here. Test for dict."
            case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]) if ordered and (
                {ast.unparse(left), ast.unparse(right)} <= ordered
            ):
                yield node.lineno, "An OrderedDict is a plain dict here. Compare list(d.items())."
            case ast.Call(function, _, options) if "fold" in (
                option.arg for option in options
            ) and (facts.is_builtin(function)):
                yield node.lineno, "A datetime has no fold here. Give it a timezone with an offset."


def _in_class(node: ast.ClassDef, facts: Facts) -> Iterator[tuple[int, str]]:
    for member in node.body:
        if isinstance(member, ast.FunctionDef) and member.decorator_list:
            yield member.lineno, f"{member.name} cannot have a decorator here. {_PLAIN_METHOD}"
        names = {member.name} if isinstance(member, ast.FunctionDef) else assigned(member)
        for name in filter(_SPECIAL.fullmatch, names - _SUPPORTED):
            yield member.lineno, f"{name} is never called here. Use a plain method, or a sort key."
    for base in (one for name in node.bases for one in facts.functions.get(ast.unparse(name), [])):
        if node.decorator_list and base.decorator_list:
            yield node.lineno, "A dataclass inherits no fields here. Write them all in one class."
        for name in _private_names(node) & _private_names(base):
            yield node.lineno, f"{name} is shared with {base.name} here. Give it another name."


def _private_names(definition: ast.AST) -> set[str]:
    return set(re.findall(r"(?<=\.)__\w*[^\W_]\b", ast.unparse(definition)))


def _ordered_dicts(tree: ast.Module) -> set[str]:
    """The source of each call that makes an OrderedDict, and of the variables that hold one."""
    calls = (node for node in walk(tree) if isinstance(node, ast.Call))
    made = {call for call in calls if "OrderedDict" in ast.unparse(call.func)}
    assignments = (node for node in walk(tree) if isinstance(node, ast.Assign))
    targets = (target for one in assignments if one.value in made for target in one.targets)
    return {ast.unparse(node) for node in [*made, *targets]}
