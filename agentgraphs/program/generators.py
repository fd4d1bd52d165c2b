"""Generators, and tools called from inside builtins, rewritten as Python that Monty has.

Monty runs a generator to its end at once, and cannot call a tool from inside a builtin. Where no
rewrite is sure to make the same writes as CPython, the program is refused instead. In a rewrite, an
item's "hits" are the list of values that it yields, which is empty if a condition drops it.
"""

import ast
from collections.abc import Collection
from typing import Any

from agentgraphs.program.analysis import (
    Facts,
    assigned,
    changed,
    loaded,
    local_variables,
    name_of,
    root_of,
)
from agentgraphs.program.templates import Rewriter, expression, refusal, statements
from agentgraphs.program.trees import Transformer, children, walk, with_line_numbers

_CONSUME_AT_ONCE = {
    *("list", "tuple", "set", "frozenset", "dict", "sum", "sorted", "min", "max", "Counter"),
    *("join", "extend", "update", "mean", "median", "writerows", "fsum", "deque", "union"),
}
_CALL_FIRST_ARGUMENT = {"defaultdict", "takewhile", "dropwhile", "filterfalse", "starmap"}
_SEARCHES = {
    "next": ("[element]", "_py_next_(_py_iter_(hits), rest)"),
    "any": ("[True] if element else []", "_py_bool_(hits)"),
    "all": ("[] if element else [True]", "not hits"),
}
_SORTED = expression("_py_sorted_")
_GATHER = """
_yielded_, _used_ = [], [readers]
try:
    body
except Exception as _error_:
    return _generators_gathered_(_yielded_, _used_, _error_)
return _generators_gathered_(_yielded_, _used_)
"""
_NOT_LAZY = "This generator cannot be lazy here. Make it a list, or write a plain for loop."


class Generators(Rewriter):
    """Rewrites one program's generators. `writers` names the tools that may write."""

    def __init__(self, facts: Facts, tree: ast.Module, writers: Collection[str]) -> None:
        self._facts, self._tree, self._writers = facts, tree, set(writers)
        self._writes = bool(facts.tools_in(tree) & self._writers)
        self._functions = {n for n, found in facts.functions.items() if any(map(_yields, found))}
        self._consumed: set[ast.AST] = set()
        """The iterables that are read to the end at once, and so can safely become lists."""
        self._users: dict[ast.AST, ast.AST] = {}
        """For each generator that a `for` loop reads, the body of that loop."""
        self._in_try = False

    def visit_Try(self, node: ast.Try) -> ast.AST:
        before, self._in_try = self._in_try, True
        self.generic_visit(node)
        self._in_try = before
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if _yields(node):
            if any(_is_endless(inner) or _reuses_its_item(inner) for inner in walk(node)):
                raise refusal(node, _NOT_LAZY)
            own = local_variables(node, parameters=False)
            used = sorted((loaded(node) - own) & self._facts.variables)
            readers = [expression(f"lambda: {name}") for name in used]
            body = [_Gathering().visit(statement) for statement in node.body]
            node.body = statements(_GATHER, readers=readers, body=body)
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> Any:
        match node.value:
            case ast.Call(ast.Attribute(items, "sort"), [], options) if self._has_tool_key(options):
                ordered = self.visit(ast.Call(expression("_by_key_"), [_SORTED, items], options))
                return statements("items[:] = ordered", items=items, ordered=ordered)
            case ast.Call(
                ast.Attribute(holder, "extend" | "update" as add), [ast.GeneratorExp() as items], []
            ) if loaded(items) & set(root_of(holder)):
                # Add the items one at a time, since in
                # `seen.extend(x for x in rows if x not in seen)` each test must see the earlier
                # items.
                template = f"for _one_ in items: holder.{add}([_one_])"
                [loop] = statements(template, items=items, holder=holder)
                return self.visit(with_line_numbers(ast.copy_location(loop, node)))
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if all(isinstance(target, ast.Tuple | ast.List) for target in node.targets):
            self._consumed.add(node.value)
        return self.generic_visit(node)

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        self._consumed.add(node.value)
        return self.generic_visit(node)

    def visit_For(self, node: ast.For) -> ast.AST:
        """Inline a generator into its loop, so that each item is made just before it is used."""
        node.iter = self._as_generator(node.iter)
        self._users[node.iter] = ast.Module(node.body, [])
        if isinstance(node.iter, ast.GeneratorExp) and len(node.iter.generators) == 1:
            self._require_no_leak(node.iter)
            hits = _hits_in(node.iter.generators[0], expression("[element]", element=node.iter.elt))
            template = "_hits_ = hits\nif not _hits_: continue\ntarget = _hits_[0]\nbody"
            node.body = statements(template, hits=hits, target=node.target, body=node.body)
            node.target, node.iter = ast.Name("_made_", ast.Store()), node.iter.generators[0].iter
        return self.generic_visit(node)

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        if node not in self._consumed and not self._tools_called_lazily(node):
            hits = self._item_by_item("_generate_", node, "[element]")
            return self.visit(expression("_py_iter_(hits)", hits=hits))
        self._require_eager_is_safe(node)
        items = self.generic_visit(ast.ListComp(node.elt, node.generators))
        return items if node in self._consumed else expression("_py_iter_(items)", items=items)

    def visit_Call(self, node: ast.Call) -> Any:
        if (generator := self._as_generator(node)) is not node:
            return self.visit(generator)
        name = self._builtin_name(node)
        node.args[:1] = map(self._as_generator, node.args[:1])
        match node.args:
            case [ast.GeneratorExp() as search, *rest] if name in _SEARCHES:
                hit, outcome = _SEARCHES[name]
                hits = self._item_by_item("_first_", search, hit)
                return self.visit(expression(outcome, hits=hits, rest=rest))
            case [ast.Call() as items, *_] if (
                name == "next" and self._builtin_name(items) != "iter"
            ):
                node.args[0] = expression("_py_iter_(items)", items=items)
            case [first, *_] if name in _CONSUME_AT_ONCE:
                self._consumed.add(first)
            case [first, *_] if name in _CALL_FIRST_ARGUMENT and self._may_call_tool(first):
                raise refusal(node, f"{name} cannot call a tool here. Write a plain for loop.")
            case lists if name in ("zip", "enumerate") and node in self._consumed:
                tools = self._facts.tools_in(node)
                self._consumed.update(() if tools & self._writers else lists)
            case lists if name in ("zip", "enumerate") and node in self._users:
                self._users |= dict.fromkeys(lists, self._users[node])
        if name in ("sorted", "min", "max") and self._has_tool_key(node.keywords):
            several = expression("[values]", values=node.args)
            node.args = [node.func, node.args[0] if len(node.args) == 1 else several]
            node.func = expression("_by_key_")
        elif name in ("groupby", "nlargest", "nsmallest") and self._has_tool_key(node.keywords):
            raise refusal(node, f"{name} cannot call a tool here. Work out the keys first.")
        if name_of(node.func) in self._functions:
            self._require_eager_is_safe(node)
        return self.generic_visit(node)

    def _item_by_item(self, helper: str, generator: ast.GeneratorExp, hit: str) -> ast.expr:
        """The generator as a call of `helper`, with a function that gives one item's hits."""
        self._require_no_leak(generator)
        hits = expression(hit, element=generator.elt)
        can_stop = helper == "_generate_" and "next" in loaded(generator)
        guard = "_generators_without_stop_" if can_stop else ""
        for loop in reversed(generator.generators):
            template = f"{helper}(items, {guard}(lambda _made_: hits))"
            hits = expression(template, items=loop.iter, hits=_hits_in(loop, hits))
        return hits

    def _as_generator(self, node: ast.expr) -> ast.expr:
        match self._builtin_name(node), node:
            case "filter", ast.Call(_, [test, items]):
                keeps = expression("_py_bool_") if isinstance(test, ast.Constant) else test
                new = expression("(_x_ for _x_ in items if keeps(_x_))", items=items, keeps=keeps)
            case "map", ast.Call(_, [work, items]) if self._may_call_tool(work):
                new = expression("(work(_x_) for _x_ in items)", work=work, items=items)
            case "map", ast.Call(_, [work, *lists]) if self._may_call_tool(work):
                new = expression("(work(*_x_) for _x_ in _py_zip_(lists))", work=work, lists=lists)
            case _:
                return node
        if node in self._consumed:
            self._consumed.add(new)
        return ast.copy_location(new, node)

    def _builtin_name(self, node: ast.expr) -> str:
        if isinstance(node, ast.Call) and self._facts.is_builtin(node.func):
            return name_of(node.func)
        return ""

    def _may_call_tool(self, function: ast.expr) -> bool:
        return bool(self._facts.tools_in(expression("function()", function=function)))

    def _has_tool_key(self, options: list[ast.keyword]) -> bool:
        return any(option.arg == "key" and self._may_call_tool(option.value) for option in options)

    def _require_no_leak(self, generator: ast.GeneratorExp) -> None:
        """Refuse a `:=` whose variable outlives one item, since the rewrite makes it local."""
        for found in walk(generator):
            if isinstance(found, ast.NamedExpr) and _leaks(found, generator, self._tree):
                raise refusal(found, "Write this generator with := as a for loop.")

    def _require_eager_is_safe(self, lazy: ast.expr) -> None:
        if lazy in self._consumed:
            return
        # Inside a `try`, an eager generator expression would raise its error too early. A rewritten
        # generator function defers its error, so it is safe there.
        fails_early = self._in_try and isinstance(lazy, ast.GeneratorExp)
        if (self._writes or fails_early) and self._tools_called_lazily(lazy):
            raise refusal(lazy, _NOT_LAZY)
        if not (self._writes or lazy in self._users):
            return
        reads, changes = self._touched_by(lazy)
        user = self._users.get(lazy, self._tree)
        its_reads, its_changes = self._touched_by(user)
        its_changes |= assigned(user) if lazy in self._users else set()
        both_print = lazy in self._users and "print" in reads & its_reads
        if both_print or reads & its_changes or changes & its_reads:
            raise refusal(lazy, _NOT_LAZY)

    def _tools_called_lazily(self, lazy: ast.expr) -> set[str]:
        """The tools that CPython calls only as a generator's items are asked for.

        That leaves out a generator's first iterable and its arguments, which are evaluated at once.
        """
        match lazy:
            case ast.GeneratorExp(element, [first, *others]):
                parts: list[ast.AST] = [element, *first.ifs, *others]
            case ast.Call(function):
                parts = [function]
        return {tool for part in parts for tool in self._facts.tools_in(part)}

    def _touched_by(self, node: ast.AST) -> tuple[set[str], set[str]]:
        """The variables that code reads, and those that it mutates, also through its functions."""
        reached = self._facts.reached(node)
        reads = {name for code in reached for name in loaded(code) - local_variables(code)}
        shared = reads & self._facts.shared if reached[1:] else set()
        return reads, (changed(node) | shared) - {"_yielded_"}


class _Gathering(Transformer):
    """Turns the body of a generator function into one that gathers a list."""

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.FunctionDef() | ast.Lambda():
                return node
            case ast.Expr(ast.Yield(value)):
                [new] = statements("_yielded_.append(value)", value=value or ast.Constant(None))
            case ast.Expr(ast.YieldFrom(values)):
                [new] = statements("_yielded_.extend(values)", values=values)
            case ast.Return():
                [new] = statements("return _generators_gathered_(_yielded_, _used_)")
            case _:
                return self.generic_visit(node)
        return ast.copy_location(new, node)


def _hits_in(loop: ast.comprehension, hits: ast.expr) -> ast.expr:
    """Code that gives `hits` for the item `_made_`, or [] if the loop's conditions drop it."""
    one = ast.comprehension(loop.target, expression("[_made_]"), loop.ifs, 0)
    each = ast.comprehension(ast.Name("_hit_", ast.Store()), hits, [], 0)
    return ast.ListComp(expression("_hit_"), [one, each])


def _yields(node: ast.AST) -> bool:
    return any(
        isinstance(child, ast.Yield | ast.YieldFrom)
        or (not isinstance(child, ast.FunctionDef | ast.Lambda) and _yields(child))
        for child in children(node)
    )


def _is_endless(node: ast.AST) -> bool:
    ends = (isinstance(inner, ast.Break | ast.Return | ast.Raise) for inner in walk(node))
    return isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and not any(ends)


def _reuses_its_item(loop: ast.AST) -> bool:
    """Whether a loop mutates what it yielded, as `yield batch; batch.clear()` does."""
    if not isinstance(loop, ast.For | ast.While):
        return False
    given = (node.value for node in walk(loop) if isinstance(node, ast.Yield))
    names = {getattr(part, "id", "") for one in given for part in getattr(one, "elts", [one])}
    return bool(names & changed(loop) - assigned(loop))


def _leaks(assignment: ast.NamedExpr, generator: ast.GeneratorExp, tree: ast.Module) -> bool:
    name = assignment.target.id
    return _uses(assignment.value, name) > 0 or _uses(tree, name) > _uses(generator, name)


def _uses(code: ast.AST, name: str) -> int:
    return sum(isinstance(node, ast.Name) and node.id == name for node in walk(code))
