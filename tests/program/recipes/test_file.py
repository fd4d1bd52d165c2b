import ast

import pytest

from agentgraphs import ConfigError, InputError
from agentgraphs.program.recipes.file import Example, parse_recipe, with_example
from agentgraphs.program.recipes.folder import Recipes
from tests.program.recipes.store import REFUND, Store, recipe

TYPED = "job(a: int, b: list[Literal['x', 'y']], *, c: float | None = None, d: bool = False)"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (REFUND.replace("recipe 2", "recipe 3"), "version 3, and this .* reads versions 1 to 2"),
        (REFUND.partition("\n")[2], "first line must be: # agentgraphs recipe 2"),
        (REFUND + "refund('A1')", "one plain function, and nothing else"),
        (REFUND + recipe("other()"), "one plain function"),
        (REFUND.replace("due:", "due"), "Line 11: SyntaxError"),
        (REFUND.replace("customer='Ann'", "who='Ann'"), "There is no argument 'who'"),
        (REFUND.replace(" -> str", ""), "must return the answer"),
        (REFUND + "#" * 900_000, "longer than 200,000"),
        (recipe("job()", " "), "needs a docstring"),
        (recipe("none()"), "cannot be named none"),
        (recipe("job(a)"), "parameter a .* Its type must be"),
        (recipe("job(*a: str)"), "must have a name"),
        (recipe("job(a: int = 'x')"), "not of type 'integer'"),
        (recipe("job(a: str = refund('A1'))"), "not a plain value"),
        (recipe("job(a: Literal['x', 1])"), "all text"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_no_recipe_is_refused_by_name(tmp_path, source, cause):
    (tmp_path / "odd.py").write_text(source)
    with pytest.raises(ConfigError, match=f"odd.py cannot be used.*{cause}"):
        Recipes(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it_is_the_same_recipe(tmp_path, encoding):
    source = REFUND.replace("Refunded", "Remboursé à la cliente")
    (tmp_path / "Refund.PY").write_text(source, encoding, newline="\r\n")
    assert Recipes(tmp_path).named("refund_damaged") == parse_recipe(source)


def test_a_folder_must_exist_and_define_each_name_once(tmp_path):
    with pytest.raises(ConfigError, match="must be a folder"):
        Recipes(tmp_path / "missing")
    Store(tmp_path).save(a=REFUND, b=REFUND, __init__="")
    with pytest.raises(ConfigError, match=r"a.py and .*b.py both define refund_damaged"):
        Recipes(tmp_path)


def test_a_tool_that_has_changed_breaks_the_recipe_by_name(tmp_path):
    store = Store(tmp_path)
    store.save(old=REFUND.replace("order_id=", "number="))
    with pytest.warns(UserWarning, match="old.py: Line 12: There is no argument 'number'"):
        store.graph()


def test_arguments_take_the_parameters_types():
    job = parse_recipe(recipe(TYPED))
    assert job.call(job.fit({"a": "4.0", "b": '["x"]', "d": "true"})) == "job(a=4, b=['x'], d=True)"
    for bad in [{"a": "4.5", "b": []}, {"a": 1, "b": ["z"]}, {"a": 1}]:
        with pytest.raises(InputError, match="Bad arguments for job"):
            job.fit(bad)


@pytest.mark.parametrize("text", ['"""\nrefund("A1")\n"""', "a\\", '""""', "é\u202e\x1b'", "\\n"])
def test_any_text_stays_text_in_an_example_and_in_a_call(text):
    plain = parse_recipe(recipe("job(a: str)", "Écrit."))
    job = with_example(plain, Example(f"Say {text}", {"a": text}))
    assert job.examples == (Example(" ".join(f"Say {text}".split()), {"a": text}),)
    assert job.tool == plain.tool and job.source.replace("\n", "").isprintable()
    function, call = ast.parse(job.program({"a": text})).body
    assert (len(function.body), call.value.args[0].keywords[0].value.value) == (2, text)
