"""These only read the variables. Nothing is sent."""

from agentdiff.capture.proxy.upstreams import upstreams_in
from agentdiff.runner.process.redirecting import upstreams_for


def by_variable(upstreams):
    return {upstream.variable: upstream for upstream in upstreams}


def test_each_variable_keeps_its_own_address_and_setting_one_hides_no_other():
    found = by_variable(
        upstreams_in({"OPENAI_API_BASE": "http://a.invalid/v1", "ANTHROPIC_API_URL": "http://b.invalid"})
    )
    assert found["OPENAI_BASE_URL"].origin == found["OPENAI_API_BASE"].origin == "http://a.invalid"
    assert (found["ANTHROPIC_API_URL"].origin, found["ANTHROPIC_BASE_URL"].is_default) == (
        "http://b.invalid",
        True,
    )
    assert "ANTHROPIC_API_BASE" not in found and "AZURE_OPENAI_ENDPOINT" not in found


def test_a_value_that_is_no_address_is_left_to_the_client():
    assert "ANTHROPIC_BASE_URL" not in by_variable(upstreams_in({"ANTHROPIC_BASE_URL": "http://host:port"}))


def test_one_anthropic_address_serves_clients_that_add_the_version_and_those_that_do_not():
    default = by_variable(upstreams_in({}))["ANTHROPIC_BASE_URL"]
    assert default.path_for("/messages") == default.path_for("/v1/messages") == "/v1/messages"
    own = by_variable(upstreams_in({"ANTHROPIC_BASE_URL": "http://a.invalid"}))["ANTHROPIC_BASE_URL"]
    assert own.path_for("/messages") == "/messages"


def test_https_goes_through_the_https_proxy():
    env = {
        "OPENAI_BASE_URL": "https://a.invalid/v1",
        "HTTPS_PROXY": "p.invalid:3128",
        "HTTP_PROXY": "http://q.invalid",
    }
    assert next(upstreams_in(env)).proxy == "http://p.invalid:3128"


def test_an_address_in_the_nearest_dotenv_file_is_the_upstream_unless_the_environment_has_one(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").touch()
    (tmp_path / ".env").write_text("OPENAI_BASE_URL=http://outer.invalid/v1")
    (tmp_path / "app/.env").write_text("export OPENAI_BASE_URL='http://inner.invalid/v1'")

    def origin(env, *command):
        return upstreams_for(env, command, tmp_path, tmp_path)[0].origin

    assert origin({}, "python", "-c", "x" * 5000) == "http://outer.invalid"
    assert origin({}, "python", "app/main.py") == "http://inner.invalid"
    assert origin({"OPENAI_BASE_URL": "http://own.invalid"}, "python", "app/main.py") == "http://own.invalid"
