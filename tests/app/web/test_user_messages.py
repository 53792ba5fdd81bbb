import json

from agentdiff.app.web.user_messages import user_messages
from agentdiff.runs.scan import Reader
from tests.support.runs import fill, run_spans


def test_each_message_of_the_user_stands_once_before_the_request_that_answers_it(tmp_path):
    def turn(at, *said):
        messages = [{"role": "user", "parts": [{"type": "text", "content": text}]} for text in said]
        return run_spans(
            at=at, root={"agentdiff.run_id": "one"}, chat={"gen_ai.input.messages": json.dumps(messages)}
        )

    fill(tmp_path, turn(0, "Hello"), turn(1, "Hello"), turn(2, "Hello", "Refund it"))
    reader = Reader(tmp_path)
    [run] = reader.runs("main")

    assert user_messages(reader, run) == {0: "Hello", 4: "Refund it"}
