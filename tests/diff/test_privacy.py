import msgspec

from agentdiff.diff.privacy import without_values
from agentdiff.model.run import Step
from tests.support.scripted import call, compared, only, repeats, run


def side(secret, amount, prompt="SECRET prompt"):
    def make(number):
        return run(
            Step(kind="llm", name="gpt", system_prompt=f"SECRET {secret}"),
            call("pay", to=f"SECRET {secret}", amount=amount + number, by={"SECRET@x.org": secret}),
            task=prompt,
            task_source="prompt",
            output=f"SECRET {secret}",
            error=f"SECRET {secret}" if secret == "b" else None,
            attributes={"plan": "SECRET"},
        )

    return repeats(make, 8)


def test_a_report_without_values_holds_none():
    lone = run(task="SECRET lone", task_source="prompt", attributes={"plan": "SECRET"})
    report = compared(side("a", 77_100), [*side("b", 88_200), lone], stratify=["plan"])
    assert {"argument", "prompt", "error"} <= {finding.kind for finding in report.findings}
    shown, hidden = (msgspec.json.encode(each).decode() for each in (report, without_values(report)))
    for value in ("SECRET", "7710", "8820"):
        assert value in shown
        assert value not in hidden


def test_an_id_does_not_depend_on_the_prompt_the_values_or_the_number_of_runs():
    def id_of(prompt, amount, count):
        sides = (run(call("pay", amount=each), task=prompt, task_source="prompt") for each in (1, amount))
        return only(compared(*sides, count)).id

    assert id_of("Pay Ann", 10, 3) == id_of("Pay Bob", 20, 7)


def test_ids_tell_tasks_apart_by_tag_or_by_their_tools():
    def failing(**fields):
        tool = call(fields.pop("tool", "pay"))
        return only(compared(run(tool, passed=True, **fields), run(tool, passed=False, **fields))).id

    assert failing(task="a") != failing(task="b")
    assert failing(task_source="prompt") != failing(task_source="prompt", tool="search")


def test_prompts_that_an_id_cannot_tell_apart_share_one_finding():
    sides = (
        [run(call("pay", n=f"{p}{n}"), task=p, task_source="prompt") for p in "ab" for _ in range(3)]
        for n in (1, 2)
    )
    assert only(without_values(compared(*sides))).tasks == ("task #1", "task #2")
