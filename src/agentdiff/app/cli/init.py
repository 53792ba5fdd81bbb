from pathlib import Path
from typing import Annotated

from typer import Option

from agentdiff.app.cli.options import StoreOption
from agentdiff.model.errors import AgentdiffError
from agentdiff.project.git import project_root


def init(
    agent: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="The function that runs your agent.")
    ] = None,
    ref: Annotated[
        str | None,
        Option("--ref", metavar="REF", help="Take tasks from this ref's runs. Default: the newest."),
    ] = None,
    store: StoreOption = None,
) -> None:
    """Write a starter suite, from stored runs if there are any, and a GitHub workflow."""
    from agentdiff.api.reading import open_reader
    from agentdiff.model.numbers import plural
    from agentdiff.model.terminal import say
    from agentdiff.runner.harnesses.suite import starter
    from agentdiff.runner.harnesses.suite.schema import checked_target
    from agentdiff.runner.harnesses.suite.suite import DEFAULT_NAME

    try:
        agent = agent and checked_target(agent)
    except ValueError as error:
        raise AgentdiffError(f"--agent {error}") from None
    root, suite = project_root(), Path(DEFAULT_NAME)
    if suite.exists():
        say(f"Kept {suite}.")
    else:
        reader = open_reader(store)
        refs = [reader.resolve(ref)] if ref else [summary.ref for summary in reader.refs()]
        runs = next(filter(None, map(reader.runs, refs)), [])
        tasks = starter.tasks_from(runs)
        suite.write_text(starter.starter_suite(tasks, agent), encoding="utf-8")
        if tasks:
            say(f"Wrote {suite}: {plural(len(tasks), 'task')} from the runs at {runs[0].ref or 'no ref'}.")
            say("  Its inputs are those runs' prompts, so read them before you commit it.")
        else:
            say(f"Wrote {suite}, with two example tasks to replace.")
        if not agent:
            say("  Set 'agent' in it to the function that runs your agent.")

    workflow = root / ".github/workflows/agentdiff.yml"
    if workflow.exists():
        say(f"Kept {workflow.relative_to(root)}.")
    else:
        action, directory = starter.installed_action(), str(Path.cwd().resolve().relative_to(root))
        workflow.parent.mkdir(parents=True, exist_ok=True)
        workflow.write_text(starter.starter_workflow(action=action, directory=directory, suite=DEFAULT_NAME))
        say(f"Wrote {workflow.relative_to(root)}.")
        if action == starter.UNKNOWN_ACTION:
            say(f"  Replace {action} in it with the repository that holds your copy of agentdiff.")
    say(f"Try it with: agentdiff run --suite {suite}")
    say("Then commit, and compare with: agentdiff run --base main")
