"""Replaying a run that used files, and learning from one."""

import base64

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from agentgraphs import InputError, PlanError, create_program, learn, replay
from agentgraphs.testing import ScriptedModel
from tests.program.shop import code

THREAD = {"configurable": {"thread_id": "1"}}
ORDERS = {"name": "orders.csv", "content": "id,total\nA7391,250\nB2,20\n"}
SOURCE = "write_table('large.csv', [r for r in read_table('orders.csv') if r['total'] > 100])"
RECIPE = '''def large_orders(name: str) -> str:
    """Write the orders above 100 to large.csv."""
    write_table("large.csv", [row for row in read_table(name) if row["total"] > 100])
    return "Here they are."
large_orders("orders.csv")'''


def ran(source, *files):
    """A run's output, and its thread's state."""
    graph = create_program(checkpointer=InMemorySaver())
    given = {"task": "List the large ones in orders.csv.", "files": list(files)}
    output = graph.invoke(given | {"saved_plan": f"{source}\nanswer('Here.')"}, THREAD)
    return output, graph.get_state(THREAD)


def test_a_replay_starts_from_the_turns_files_and_compares_what_it_writes():
    source = f"open('orders.csv', 'a').write('C3,500\\n')\n{SOURCE.replace('large.csv', 'a.xlsx')}"
    _, state = ran(source, ORDERS)
    replay(state).assert_same()
    other = replay(state, f"{source.replace('100', '10')}\nanswer('Here.')")
    assert other.differences() == ["Changed file: a.xlsx"]


def test_an_output_is_enough_only_if_the_run_needed_no_earlier_file(tmp_path):
    replay(ran("open('a', 'w').write('x')")[0]).assert_same()
    replay(ran("print(1)", ORDERS)[0]).assert_same()
    output, _ = ran(SOURCE, ORDERS)
    with pytest.raises(InputError, match=r"had files.* thread's state"):
        replay(output)
    with pytest.raises(InputError, match=r"had files.* thread's state"):
        learn(output, ScriptedModel([]), into=tmp_path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("untrusted", [False, True])
def test_a_recipe_that_reads_one_file_and_writes_another_is_learned_and_runs(tmp_path, untrusted):
    _, state = ran(f"{SOURCE}\nprint(read_table('large.csv'))", ORDERS | {"untrusted": untrusted})
    model = ScriptedModel([code(RECIPE.replace("> 100]", "> 10]")), code(RECIPE)])
    learn(state, model, into=tmp_path)
    assert "the same files as the run" in model.calls[1].question
    assert ("7391" in model.calls[1].text) != untrusted

    may = {"name": "may.csv", "content": "id,total\nC3,5\nD4,101\n"}
    given = {"recipe": "large_orders", "inputs": {"name": "may.csv"}, "files": [may]}
    [file] = create_program(recipes=tmp_path).invoke(given | {"task": "Go."})["files"]
    assert base64.b64decode(file["base64"]).decode("utf-8-sig").split() == ["id,total", "D4,101"]


def test_a_recipe_that_ignores_its_files_name_is_not_kept(tmp_path):
    model = ScriptedModel([code(RECIPE.replace("table(name)", "table('orders.csv')"))] * 3)
    with pytest.raises(PlanError, match="name does not change what is done"):
        learn(ran(SOURCE, ORDERS)[1], model, into=tmp_path)
