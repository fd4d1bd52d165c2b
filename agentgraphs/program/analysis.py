"""Static analysis of what code may call, read or change. When unsure, it assumes the worst."""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property

from agentgraphs.program.trees import children, walk

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

MUTATING_METHODS = {
    *("append", "appendleft", "extend", "extendleft", "insert", "add", "update", "setdefault"),
    *("pop", "popleft", "popitem", "remove", "discard", "clear", "sort", "reverse", "rotate"),
    *("subtract", "difference_update", "intersection_update", "write", "writerow", "writerows"),
    *("writeheader", "seek", "read", "readline"),
}
_MUTATING_FUNCTIONS = {"next", "setattr", "shuffle", "insort"}
_NAMING = {"namedtuple", "setattr", "hasattr", "getattr"}
_DATA = Comprehension | ast.Constant | ast.JoinedStr | ast.List | ast.Tuple | ast.Dict | ast.BinOp


class Facts:
    """Facts about all of a turn's programs at once, since a later one can use earlier names."""

    def __init__(self, trees: Sequence[ast.Module], tools: Collection[str]) -> None:
        self.tools, self._earlier = set(tools), trees[:-1]
        self._nodes = [node for tree in trees for node in walk(tree)]
        self.variables = {name for node in self._nodes for name in bound_by(node)}
        self.functions: dict[str, list[Definition]] = defaultdict(list)
        for node in self._nodes:
            if isinstance(node, Definition):
                self.functions[node.name].append(node)
        classes = (node for node in self._nodes if isinstance(node, ast.ClassDef))
        self.methods = {m.name for one in classes for m in one.body if isinstance(m, Definition)}
        # These are cached, since a function is looked up again at each call of it.
        self.raises, self.changes_others = cache(_raises), cache(_changes_others)
        self._loaded, self._callees_by_code = cache(loaded), dict[ast.AST, list[ast.AST]]()

    @cached_property
    def members(self) -> set[str]:
        """The attributes and methods that the program gives its own objects."""
        names = set(self.methods)
        for node in self._nodes:
            match node:
                case ast.Attribute(attr=name, ctx=ast.Store()):
                    names.add(name)
                case ast.ClassDef(body=body):
                    names |= assigned(ast.Module(body, []))
        return names

    @cached_property
    def attributes(self) -> set[str]:
        """The attribute names that count as known: `members`, and those given as strings.

        Those are the strings in a call of `getattr` or `hasattr`. If the program calls `setattr` or
        `namedtuple`, whose names may be computed, all its strings count.
        """
        names = set(self.members)
        texts = " ".join(str(node.value) for node in self._nodes if isinstance(node, ast.Constant))
        for node in self._nodes:
            match node:
                case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in _NAMING:
                    computed = texts if name in ("namedtuple", "setattr") else ""
                    names.update(re.findall(r"\w+", f"{ast.unparse(node)} {computed}"))
        return names

    @cached_property
    def imports(self) -> dict[str, str]:
        """The full name of what each imported name stands for, such as `datetime.timedelta`."""
        names: dict[str, str] = {}
        for node in self._nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names |= {a.asname or a.name.partition(".")[0]: module + a.name for a in node.names}
        return names

    @cached_property
    def modules(self) -> set[str]:
        """The top-level modules that are imported."""
        return {name.partition(".")[0] for name in self.imports.values()}

    def full_name(self, node: ast.expr) -> str:
        """A name with its module, such as `enum.Enum`, however it was imported."""
        match node:
            case ast.Name(name):
                return self.imports.get(name, name)
            case ast.Attribute(holder, name):
                return f"{self.full_name(holder)}.{name}"
        return ""

    @cached_property
    def exceptions(self) -> set[str]:
        """The names of the program's own exception classes."""
        return self._subclasses(is_builtin_exception)

    @cached_property
    def enums(self) -> set[str]:
        """The names of the program's enum classes."""
        return self._subclasses(lambda base: base.startswith("enum."))

    def _subclasses(self, is_root: Callable[[str], bool]) -> set[str]:
        classes = [node for node in self._nodes if isinstance(node, ast.ClassDef)]
        pairs = [(one.name, self.full_name(base)) for one in classes for base in one.bases]
        found = [name for name, base in pairs if is_root(base)]
        for known in found:
            found += [name for name, base in pairs if base == known and name not in found]
        return set(found)

    @cached_property
    def earlier_variables(self) -> set[str]:
        """The variables of all the programs but the last."""
        return {name for tree in self._earlier for node in walk(tree) for name in bound_by(node)}

    @cached_property
    def shadowed_callees(self) -> set[ast.Name]:
        """The name nodes that are called, where the name is both a tool's and a variable's."""
        shadowed = self.tools & self.variables
        calls = (node for node in self._nodes if shadowed and isinstance(node, ast.Call))
        return {name for call in calls for name in called_names(call) if name.id in shadowed}

    def surely_calls_tool(self, name: str) -> bool:
        """Whether this name is a tool's, and any variable that shadows it holds only plain data."""
        if name not in self.tools or name not in self.variables:
            return name in self.tools
        bindings = {node for node in self._nodes if name in bound_by(node)}
        for node in self._nodes:
            match node:
                case ast.Assign(targets, ast.Call(ast.Name(called))) if called in self.tools:
                    bindings -= set(targets)
                case ast.Assign(targets, value) if isinstance(value, _DATA):
                    bindings -= set(targets)
        return not bindings

    @cached_property
    def has_named_tuples(self) -> bool:
        """Whether the program may make a named tuple."""
        attributes = (node.attr for node in self._nodes if isinstance(node, ast.Attribute))
        makers = {"collections.namedtuple", "namedtuple", "isocalendar"}
        return not makers.isdisjoint([*self.imports.values(), *attributes])

    @cached_property
    def shared(self) -> set[str]:
        """The outer variables that a function assigns or changes."""
        names: set[str] = set()
        for node in self._nodes:
            if isinstance(node, ast.Global | ast.Nonlocal):
                names.update(node.names)
            elif isinstance(node, ast.FunctionDef | ast.Lambda):
                names |= changed(node) - {n for inner in walk(node) for n in bound_by(inner)}
        return names

    def reached(self, node: ast.AST) -> list[ast.AST]:
        """The node itself, followed by every function that it may call, directly or not."""
        found = [node]
        for code in found:
            found += [callee for callee in self._callees_in(code) if callee not in found]
        return found

    def tools_in(self, node: ast.AST) -> set[str]:
        """The tools that this code may call, also through the program's own functions."""
        return {name for code in self.reached(node) for name in self._loaded(code)} & self.tools

    def is_pure(self, node: ast.AST) -> bool:
        """Whether this code calls no tool, and none of the program's own functions."""
        return self.reached(node) == [node] and self.tools.isdisjoint(loaded(node))

    def is_builtin(self, function: ast.expr) -> bool:
        """Whether this callee surely belongs to Python or a module, and not to the program."""
        if isinstance(function, ast.Attribute):
            return function.attr not in self.methods
        own = (self.variables, self.functions, self.tools)
        return isinstance(function, ast.Name) and not any(function.id in names for names in own)

    def _callees_in(self, code: ast.AST) -> list[ast.AST]:
        if code not in self._callees_by_code:
            found = (one for node in walk(code) for one in self._callees(node))
            self._callees_by_code[code] = list(dict.fromkeys(found))
        return self._callees_by_code[code]

    def _callees(self, node: ast.AST) -> Iterable[ast.AST]:
        match node:
            case ast.Name(name, ast.Load()) if name in self.functions:
                return self.functions[name]
            case ast.Attribute(attr=name) if name in self.methods:
                return self.functions[name]
            case ast.Call(ast.Name(name)) if name not in self.variables:
                return ()
            case ast.Call(function) if not isinstance(function, ast.Attribute | ast.Lambda):
                return self._passed_around
            case ast.keyword("key", ast.Name(name)) if name in self.variables:
                return self._passed_around
        return ()

    @cached_property
    def _passed_around(self) -> list[ast.AST]:
        """The lambdas, functions and tools that are used as values. Any variable may hold one."""
        called = {node.func for node in self._nodes if isinstance(node, ast.Call)}
        names = self.tools | self.functions.keys()
        values = (node for node in self._nodes if node not in called)
        return [n for n in values if isinstance(n, ast.Lambda) or getattr(n, "id", "") in names]


def loaded(node: ast.AST) -> set[str]:
    """The names that this code reads, apart from those local to its comprehensions and lambdas."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        return {node.target.id} | loaded(node.value)
    names: set[str] = set()
    for child in children(node):
        names |= loaded(child)
    if isinstance(node, ast.Lambda):
        return names - _parameters(node)
    if isinstance(node, Comprehension):
        own = {name for loop in node.generators for name in assigned(loop.target)}
        own |= {n.target.id for n in walk(node) if isinstance(n, ast.NamedExpr)}
        return names - own | loaded(node.generators[0].iter)
    return names


def assigned(node: ast.AST) -> set[str]:
    """The variables that this code binds in its own scope."""
    if isinstance(node, Definition | ast.Lambda | ast.comprehension):
        return set()
    inner = (name for child in children(node) for name in assigned(child))
    return {*bound_by(node), *inner}


def changed(node: ast.AST) -> set[str]:
    """The variables whose objects this code may mutate."""
    return {name for inner in walk(node) for name in _changed_by(inner)}


def root_of(node: ast.expr) -> list[str]:
    """The variable at the start of `groups[key].rows`, if there is one."""
    match node:
        case ast.Name(name):
            return [name]
        case ast.Attribute(inner) | ast.Subscript(inner) | ast.Call(ast.Attribute(inner)):
            return root_of(inner)
    return []


def name_of(function: ast.expr) -> str:
    """The last name in a callee such as `sorted` or `rows.sort`, or "" if it has none."""
    return str(getattr(function, "id", None) or getattr(function, "attr", ""))


def called_names(call: ast.Call) -> list[ast.Name]:
    """The names that a call uses as functions: its callee, and one that it maps or sorts by."""
    functions, name = [call.func], name_of(call.func)
    if name in ("map", "filter", "partial"):
        functions += call.args[:1]
    elif name in ("sorted", "sort", "min", "max"):
        functions += [option.value for option in call.keywords if option.arg == "key"]
    return [function for function in functions if isinstance(function, ast.Name)]


def is_builtin_exception(name: str) -> bool:
    """Whether this is the name of one of Python's own exception classes."""
    kind = vars(builtins).get(name)
    return isinstance(kind, type) and issubclass(kind, BaseException)


def _raises(code: ast.AST) -> bool:
    return any(isinstance(node, ast.Raise) for node in walk(code))


def _changes_others(function: ast.AST) -> bool:
    """Whether a function may mutate an object that is not in one of its own local variables."""
    return bool(changed(function) - local_variables(function, parameters=False))


def bound_by(node: ast.AST) -> Iterator[str]:
    """The variable that this one node binds, if any. Its children are not searched."""
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name) | ast.ExceptHandler(name=str(name)):
            yield name
        case ast.MatchAs(name=name) | ast.MatchStar(name) | ast.MatchMapping(rest=name) if name:
            yield name


def _changed_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Call(ast.Attribute(holder, method)) if method in MUTATING_METHODS:
            return root_of(holder)
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [first, *_]):
            return root_of(first) if name in _MUTATING_FUNCTIONS else []
        case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
            return root_of(node)
        case ast.AugAssign(target):
            return root_of(target)
    return []


def local_variables(function: ast.AST, *, parameters: bool = True) -> set[str]:
    """A function's local variables, with or without its parameters. Other nodes have none."""
    if not isinstance(function, ast.FunctionDef):
        return set()
    outer = (n.names for n in walk(function) if isinstance(n, ast.Global | ast.Nonlocal))
    names, own = assigned(ast.Module(function.body, [])).difference(*outer), _parameters(function)
    return names | own if parameters else names - own


def _parameters(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    return {arg.arg for arg in walk(function.args) if isinstance(arg, ast.arg)}


def has_starred(items: Iterable[ast.expr]) -> bool:
    """Whether any item is unpacked with `*`, so that the later items' positions are unknown."""
    return any(isinstance(item, ast.Starred) for item in items)
