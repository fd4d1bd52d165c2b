"""Finding the attributes that nothing in the sandbox has, such as `name.lowr()` or `order.id`."""

import ast
import re
from collections.abc import Callable, Iterator

from agentgraphs.program.analysis import Facts, loaded
from agentgraphs.program.trees import walk

# `_SAMPLES` has an object of each type that these modules and the builtins can make. A program that
# imports any other module is not checked against the samples.
_MODULES = {
    *("re", "json", "datetime", "collections", "decimal", "statistics", "math", "itertools"),
    *("csv", "io", "time", "typing", "operator", "heapq", "calendar", "string", "textwrap", "copy"),
    *("sys", "dataclasses", "__future__"),
}
_TYPES = {"dict", "str", "int", "float", "bytes"}
_SAMPLES = """
import collections as c, csv, datetime as d, decimal, io, json, shims.re as re, statistics
from shims.datetime import isocalendar
try:
    json.loads("")
except ValueError as error:
    failure = error
samples = [
    "", b"", [], {}, set(), 1, 1.0, range(1), slice(1), failure, re.compile(""), re.match("", ""),
    d.datetime.now(), d.timedelta(), d.timezone.utc, c.Counter(), c.deque(), c.defaultdict(),
    decimal.Decimal(1), decimal.Decimal(1).as_tuple(), io.StringIO(), csv.reader([]),
    csv.DictReader([]), csv.writer(io.StringIO()), csv.DictWriter(io.StringIO(), []),
    isocalendar(d.date.today()),
]
"""
# These samples count only where their module is imported. Otherwise an enum's `name`, say, would
# let the mistake `order.name` pass in every program.
_OWN_SAMPLES = {
    "enum": "from shims.enum import StrEnum\nsamples.append(StrEnum('', ''))\n",
    "fractions": "from fractions import Fraction\nsamples.append(Fraction())\n",
    "urllib": "from urllib.parse import urlparse\nsamples.append(urlparse(''))\n",
    "uuid": "from uuid import uuid4\nsamples.append(uuid4())\n",
}
# Monty finds a method only when it is called, so each attribute is also tried as a call.
_LOOK_UP = """
def has(use, sample):
    try:
        use(sample)
    except Exception as error:
        return not isinstance(error, AttributeError)
    return True
assert any([has(use, x) for x in samples for use in (lambda x: x.{0}, lambda x: x.{0}())])
"""
# These make objects of types that have no sample, so their attributes are unknown.
_OTHER_KINDS = re.compile(
    r"\w*[cC]ontext|NormalDist|\w+_regression|Sniffer|(gm|local)time|JSON\w+coder|\bfields\("
    r"|_strptime_\(time|time import .*strptime"
)


def missing_attributes(
    trees: list[ast.Module], facts: Facts, error_of: Callable[[str], str | None]
) -> Iterator[tuple[int, str]]:
    """The line and error for each attribute in the last lowered tree that no object has.

    `error_of` runs code in the sandbox and returns its error, if it has one.
    """
    imports = {
        (alias.asname or alias.name).partition(".")[0]: node
        for tree in trees
        for node in walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    }
    modules = facts.modules
    samples = _SAMPLES + "".join(_OWN_SAMPLES.get(module, "") for module in sorted(modules))
    has_samples = modules <= {*_MODULES, *_OWN_SAMPLES} and not (
        modules and any(_OTHER_KINDS.search(ast.unparse(tree)) for tree in trees)
    )
    has_samples &= not any("open" in loaded(tree) for tree in trees)  # No file can be a sample.
    for node in walk(trees[-1]):
        if not isinstance(node, ast.Attribute) or node.attr.startswith("_"):
            continue
        holder, name = ast.unparse(node.value), node.attr
        root = holder.partition(".")[0]
        look_up = _LOOK_UP.format(name)
        is_imported = re.fullmatch(r"[\w.]+", holder) and root in imports.keys() - facts.variables
        if is_imported or holder in _TYPES - facts.variables:
            first = ast.unparse(imports[root]) if is_imported else ""
            if error_of(f"{first}\nsamples = [{holder}]{look_up}"):
                yield node.lineno, f"There is no {holder}.{name} here. Do without it."
        elif has_samples and name not in facts.attributes and error_of(samples + look_up):
            yield node.lineno, f"Nothing has .{name} here. A tool gives plain dicts and lists."
