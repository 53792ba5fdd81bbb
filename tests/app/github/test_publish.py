from agentdiff.app.github.job import Job
from agentdiff.app.github.publish import publish
from tests.app.github.api import REPOSITORY, TOKEN


def published(api, folder, **inputs):
    (folder / "report.md").write_text("report " * 20_000)
    inputs = {"github_token": TOKEN, "report_md": str(folder / "report.md"), **inputs}
    env = {
        "GITHUB_API_URL": api.url,
        "GITHUB_REPOSITORY": REPOSITORY,
        "GITHUB_OUTPUT": str(folder / "output"),
        "GITHUB_STEP_SUMMARY": str(folder / "summary"),
        **{f"INPUT_{name.upper()}": value for name, value in inputs.items()},
    }
    publish(Job(env, {"pull_request": {"number": 7}}))
    return len(api.comments)


def test_each_comparison_has_one_comment_however_long_its_report(api, tmp_path):
    comparisons = [{}, {"working_directory": "b"}, {"comment_key": "--> large"}, {}]
    assert [published(api, tmp_path, **inputs) for inputs in comparisons] == [1, 2, 3, 3]


def test_a_token_that_cannot_write_leaves_the_summary_and_a_warning(api, tmp_path, capsys):
    api.refusals = {"POST": [(403, {}, "Resource not accessible by integration")]}
    assert published(api, tmp_path) == 0
    assert (tmp_path / "summary").read_text().startswith("report")
    assert capsys.readouterr().out.startswith("::warning")
