"""Check an installed copy, away from the checkout: `python -m tests.main_job ENVIRONMENT`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.contract.cases import code_of, task_for
from tests.served_cases import case_reply
from tests.servers import clean_environment
from tests.standin import OpenAIStandIn


def check(programs):
    with OpenAIStandIn(case_reply("program")) as server, tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            environment = clean_environment(**server.environment, PYTHONPATH="")
            command = [programs / program, *arguments]
            return subprocess.check_output(command, cwd=folder, env=environment, text=True)

        Path(folder, "codes.md").write_text(f"The code of alpha is {code_of('alpha')}.")
        flags = ["--docs", "codes.md", "--json", "--report", "run.html"]
        output = json.loads(run("agentgraphs", "run", task_for("alpha"), *flags))
        assert output["answer"] == code_of("alpha"), output
        assert code_of("alpha") in Path(folder, "run.html").read_text()
        place = run("python", "-c", "import agentgraphs.graphs as graphs; print(graphs.__file__)")
        assert Path(place.strip()).is_relative_to(programs.parent), place


if __name__ == "__main__":
    check(Path(sys.argv[1]).resolve() / "bin")
    print("The installed copy answers.")
