import json

from agentdiff.app.web.user_messages import user_messages
from agentdiff.runs.scan import Reader
from tests.support.runs import fill, run_spans


def test_each_message_of_the_user_stands_once_before_the_request_that_answers_it(tmp_path):
    history = [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "How can I help?"},
        {"role": "user", "content": "Refund it"},
        {"role": "assistant", "content": "One moment."},
        {"role": "tool", "tool_call_id": "1", "content": "refunded"},
    ]
    requests = [{"gen_ai.input.messages": json.dumps(history[:length])} for length in (1, 3, 3, 5)]
    fill(
        tmp_path,
        *(run_spans(at=at, root={"agentdiff.run_id": "one"}, chat=chat) for at, chat in enumerate(requests)),
    )
    reader = Reader(tmp_path)
    [run] = reader.runs("main")

    assert user_messages(reader, run) == {0: "Hello", 2: "Refund it"}
