import pytest

from agentdiff.model.run import is_provider_fault
from agentdiff_collector.records import STATUS_ERROR, Event
from tests.runs.assemble.spans import agent, chat, log, the_run


def raised(kind, message=""):
    event = Event(name="exception", attributes={"exception.type": kind, "exception.message": message})
    return {"status_code": STATUS_ERROR, "events": [event]}


@pytest.mark.parametrize(
    ("attributes", "fields", "status"),
    [
        ({"error.type": "429"}, {}, 429),
        ({"error.type": "APIStatusError", "http.response.status_code": 503}, {}, 503),
        ({"error.type": "RateLimitError"}, {}, 429),
        ({"error.type": "overloaded_error"}, {}, 529),
        ({}, raised("openai.InternalServerError", "Error code: 502 - {'error': {}}"), 502),
        ({}, raised("ModelHTTPError", "status_code: 500, model_name: gpt-4o, body: None"), 500),
        ({}, raised("google.genai.errors.ServerError", "503 UNAVAILABLE. {'error': {}}"), 503),
        ({}, raised("ClientError", "An error occurred (ThrottlingException) when calling Converse"), 429),
        ({}, raised("HTTPStatusError", "Server error '504 Gateway Timeout' for url"), 504),
        ({}, raised("BadRequestError", "Error code: 400 - the rate limit field is not valid"), 400),
        ({}, raised("ValueError", "expected at most 500 tokens, got 512"), None),
        ({"http.response.status_code": 200}, {}, None),
    ],
)
def test_a_failed_request_has_its_status(attributes, fields, status):
    assert the_run(chat(0, 1, attributes, tokens=None, **fields)).steps[0].status_code == status


def test_a_logged_error_has_its_status():
    record = log("claude_code.api_error", 5, {"error": "Request failed", "status_code": "529"})
    assert the_run(record).steps[0].status_code == 529


def test_a_run_has_the_status_of_the_provider_error_that_ended_it():
    assert the_run(agent(**raised("openai.RateLimitError", "Error code: 429"))).status_code == 429
    wrapped = agent(**raised("AgentGenerationError"))
    assert the_run(wrapped, chat(1, 2, {"error.type": "503"}, parent=wrapped)).status_code == 503


def test_a_run_that_recovered_or_that_a_tools_server_ended_has_no_status():
    root = agent()
    assert the_run(root, chat(1, 2, {"error.type": "503"}, parent=root)).status_code is None
    assert the_run(agent(**raised("HTTPError", "500 Server Error for url: /orders"))).status_code is None


def test_only_rate_limits_and_server_errors_are_the_providers_fault():
    assert [is_provider_fault(status) for status in (None, 400, 429, 500)] == [False, False, True, True]
