import json
import socket


def test_the_demo_finds_its_three_bugs_and_nothing_else_and_names_a_line(cli, repository):
    mine = repository.commit({"prompt.md": "Mine.\n"})
    # This proxy takes no connection, so the demo fails if it sends anything through one.
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        done = cli(
            "demo",
            env={
                "http_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}",
                "GIT_DIR": repository.path / ".git",
            },
        )

    assert done.returncode == 0
    assert "49.99 -> 499.99" in done.stdout
    assert "prompt.md:4\n- Refund the total of a broken order.\n+ Be generous" in done.stdout
    assert "Make the prompt friendlier" in done.stdout
    assert repository.git("rev-list", "--all") == mine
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
