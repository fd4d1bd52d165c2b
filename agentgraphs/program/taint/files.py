"""How taint flows through a program's files.

A file is tracked by itself if the program names it with a literal, in a direct call of `open`,
`read_table` or `write_table`. Any other call of these may reach any file. The other ways to the
disk, such as `pathlib` and `os`, cannot be followed. A file's taint covers its name, its size and
whether it exists, so a write under a condition taints the file even if the write is never made.
"""

import ast
from collections.abc import Callable, Iterator, Sequence

from agentgraphs.core.trust import ANY_FILE, FILE, Marks, is_marked
from agentgraphs.program.functions import TABLES
from agentgraphs.program.taint.calls import Arguments, Site
from agentgraphs.program.taint.expressions import constant
from agentgraphs.program.taint.heap import REST, Box
from agentgraphs.program.taint.library import MODULES
from agentgraphs.program.taint.statements import Statements
from agentgraphs.program.taint.values import NOTHING, Value, ref, union

FILE_FUNCTIONS = ("open", *TABLES)


def ways_to_files(trees: Sequence[ast.Module]) -> set[str]:
    """The functions and modules by which these programs may reach a file, judged by name alone."""

    def ways(node: ast.AST) -> Iterator[str]:
        match node:
            case ast.Name(name) if name in (*FILE_FUNCTIONS, "eval", "exec", "__import__"):
                yield name
            case ast.Import() | ast.ImportFrom():
                paths = (getattr(node, "module", alias.name) or "" for alias in node.names)
                yield from {path.partition(".")[0] for path in paths} - (MODULES - {"builtins"})

    return {way for tree in trees for node in ast.walk(tree) for way in ways(node)}


class Files(Statements):
    """Follows the calls that read and write files. `marks` says which start out untrusted."""

    def __init__(self, marks: Marks) -> None:
        super().__init__()
        self._marks = marks
        self._written: dict[str, Box] = {}
        self._changed: list[Box] = []
        self.read = NOTHING
        """The taint of all the files that the programs may have opened."""

    def written(self) -> dict[str, frozenset[str]]:
        """The sources of what may have been written, by file. `ANY_FILE` is for unknown names."""
        return {name: self._taint_of(box).sources for name, box in self._written.items()}

    def store(self, holder: Value, value: Value, key: Value = NOTHING, part: object = REST) -> None:
        """Also note each file that this changes, for `repeat`."""
        super().store(holder, value, key, part)
        self._changed += [file for file in self._written.values() if file in holder.refs]

    def repeat(self, iteration: Callable[[], object]) -> None:
        """Taint the files that a loop changes with all the values that it uses.

        Any of those may end the program, by an error or an `answer`, and so set how much it wrote.
        """
        start = len(self._changed)
        with self.attempt() as loop:
            super().repeat(iteration)
        for file in set(self._changed[start:]):
            self.put(file, REST, loop.error.plain)

    def call_on_file(self, node: ast.AST, site: Site, given: Arguments) -> Value:
        """The result of calling one of the `FILE_FUNCTIONS`."""
        name, mode = self._name_and_mode(node, site)
        # Even a write may fail because of what is there, so its error has the file's taint.
        arguments, contents = self.text(given.all), self.touch(self._contents(name))
        if site.name == "read_table":
            return arguments | contents | self.new((node, site), "opaque")
        found = arguments
        if mode.strip("rbt"):
            # The box belongs to no branch, so every condition around a write taints the file.
            file = ref(self._written.setdefault(name, Box("opaque", frozenset())))
            self.store(file, arguments)
            found |= file
        if mode.strip("bt") != "w":  # An open file also gives what is written to it later.
            view = self.box((node, site), "opaque")
            found |= self.lazy(view, name, lambda: self._contents(name))
        return found if site.name == "open" else NOTHING

    def _name_and_mode(self, node: ast.AST, site: Site) -> tuple[str, str]:
        """The file that a call names, and the mode as `open` takes it. Either may be the worst."""
        name: object = None
        mode: object = None
        is_itself = self.load(site.name).refs == {Site(site.name)}
        match node:
            case ast.Call(ast.Name(site.name), [first, *others], options) if is_itself:
                modes = [*others, *(one.value for one in options if one.arg in ("mode", None))]
                name = constant(first)
                mode = None if isinstance(first, ast.Starred) else [*map(constant, modes), "r"][0]
        mode = "w" if site.name == "write_table" else mode
        # A path with a folder has many spellings.
        is_plain = isinstance(name, str) and "/" not in name and name.strip(".")
        return str(name) if is_plain else ANY_FILE, mode if isinstance(mode, str) else "r+"

    def _contents(self, name: str) -> Value:
        """The taint of a file at this point, or of all files if the name is `ANY_FILE`."""
        is_any = name == ANY_FILE
        boxes = [box for key, box in self._written.items() if is_any or key in (name, ANY_FILE)]
        found = union(map(self._taint_of, boxes))
        if any(self._marks.values()) if is_any else is_marked(self._marks, name):
            found |= Value(frozenset({FILE}))
        self.read |= found
        return found

    def _taint_of(self, file: Box) -> Value:
        return self.reach(ref(file), fill=False).plain.accumulated
