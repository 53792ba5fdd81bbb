import json


def test_the_demo_finds_its_three_bugs_and_nothing_else(cli):
    # No proxy listens there, so the demo fails if it sends anything through one.
    done = cli("demo", "--report-json", "report.json", env={"http_proxy": "http://127.0.0.1:9"})

    assert done.returncode == 0
    assert "49.99 -> 499.99" in done.stdout
    stored = json.loads(cli("cohort", "--base", "demo-base", "--head", "demo-head", "--json").stdout)
    behaviour = {
        (finding["task"], finding["kind"], finding["subject"], finding["evidence"])
        for finding in stored["findings"]
        if finding["kind"] != "pass_rate"
    }
    assert behaviour == {
        ("capital", "loop", "search", "confirmed"),
        ("refund", "argument", "issue_refund.amount", "confirmed"),
        ("notes", "argument", "read_file.path", "confirmed"),
    }
