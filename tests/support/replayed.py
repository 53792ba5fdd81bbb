"""A simulated `run --replay`: a flaky scripted model under the real player, assembler and verdict."""

import json
import random
import uuid
from dataclasses import dataclass

from agentdiff.capture.proxy.apis import openai_chat
from agentdiff.capture.proxy.calls import Call, Task
from agentdiff.capture.proxy.replay.player import Player
from agentdiff.capture.proxy.replay.recording import entry_of
from agentdiff.capture.proxy.spans import spans_of, traces_of
from agentdiff.diff import Note, Settings, compare_cohorts, reruns
from agentdiff.model.run import Cohort
from agentdiff.runs.scan import runs_from_records

MAX_RUNS = 13


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """The agent opens a ticket, sometimes checks it, and passes if it closes that very ticket."""

    tasks: int = 8
    repeats: int = 3
    replay: bool = True
    noise: float = 0.0
    """The chance that the first tool's result differs from run to run, which sends the rest of it live."""
    pass_rate: float = 0.8
    head_pass_rate: float | None = None
    """If it is given, head's tool answers differently, and the model then passes at this rate."""

    def outcome(self, seed):
        """Whether anything was confirmed, and the share of head's requests that were replayed."""
        rng, head_calls = random.Random(seed), []
        base, head = self._both(range(self.tasks), self.repeats, rng, head_calls)
        cohorts = Cohort(ref="base", runs=base), Cohort(ref="head", runs=head)
        notes, fresh = [Note(kind="replay", summary="")] * self.replay, ([], [])
        draft = compare_cohorts(*cohorts, Settings(), notes=notes)
        if rerun := reruns.plan_reruns(draft, done=self.repeats, max_runs=MAX_RUNS):
            fresh = self._both(
                sorted(map(int, rerun.tasks)) or range(self.tasks), rerun.repeats, rng, head_calls
            )
        report = reruns.final_report(*cohorts, *fresh, Settings(), notes=notes)
        kinds = {finding.kind for finding in report.findings if finding.evidence == "confirmed"}
        found = bool(kinds) if self.head_pass_rate is None else "pass_rate" in kinds
        return found, sum(call.is_replayed for call in head_calls) / len(head_calls)

    def _both(self, tasks, repeats, rng, head_calls):
        base, head = [], []
        for _ in range(repeats):
            calls, runs = self._repeat("base", tasks, rng, None)
            base += runs
            entries = [entry_of(call, call.task.run_id, "/base") for call in calls]
            calls, runs = self._repeat("head", tasks, rng, Player(entries, "/head") if self.replay else None)
            head += runs
            head_calls += calls
        return base, head

    def _repeat(self, ref, numbers, rng, player):
        tasks = [
            Task(name=str(n), run_id=_id(rng), trace_id=_id(rng), span_id=_id(rng)[:16]) for n in numbers
        ]
        calls = [call for task in tasks for call in self._converse(task, ref, rng, player)]
        resource = {"agentdiff.ref": ref, "agentdiff.repeat": _id(rng)}
        spans = [span for trace in traces_of(calls, tasks) for span in spans_of(trace, resource)]
        return calls, runs_from_records(spans)

    def _converse(self, task, ref, rng, player):
        ticket = str(uuid.UUID(_id(rng)))
        wording = "new" if ref == "head" and self.head_pass_rate is not None else "old"
        result = f"{ticket} {wording} queue {rng.randrange(1, 999) if rng.random() < self.noise else 0}"
        messages, task.passed, time = [{"role": "user", "content": f"Problem {task.name}"}], False, 10**18
        task.start_ns = time
        while messages[-1]["role"] != "assistant":
            call = Call(api=openai_chat.API, provider="x", path="/chat/completions", start_ns=time, task=task)
            call.read_request(json.dumps({"model": "scripted", "messages": messages}))
            recorded = player and player.answer(call)
            call.read_response(recorded.body if recorded else self._model(messages, rng))
            time += 10**6 if recorded else round(10**9 * rng.lognormvariate(0, 0.3))
            call.status, call.answered_ns, call.end_ns, task.end_ns = 200, time, time, time
            messages.append(reply := json.loads(call.body)["choices"][0]["message"])
            for asked in reply.get("tool_calls", ()):
                function = asked["function"]
                task.passed |= function["name"] == "close" and ticket in function["arguments"]
                content = result if function["name"] == "open" else "Done."
                messages.append({"role": "tool", "tool_call_id": asked["id"], "content": content})
            yield call

    def _model(self, messages, rng):
        done = [each["tool_calls"][0]["function"]["name"] for each in messages if "tool_calls" in each]
        ticket, wording = messages[2]["content"].split()[:2] if done else (None, None)
        rate = self.head_pass_rate if wording == "new" else self.pass_rate
        if not done or (done == ["open"] and rng.random() < 0.2):
            name = "check" if done else "open"
        else:
            name = None if done[-1] in ("close", "give_up") else "close" if rng.random() < rate else "give_up"
        function = {"name": name, "arguments": json.dumps({"ticket": ticket} if ticket else {})}
        said = (
            {"tool_calls": [{"id": _id(rng), "function": function}]}
            if name
            else {"content": f"Answer {rng.randrange(3)}"}
        )
        usage = {
            "prompt_tokens": 100 * len(messages),
            "completion_tokens": round(40 * rng.lognormvariate(0, 0.3)),
        }
        return json.dumps(
            {"id": _id(rng), "choices": [{"message": {"role": "assistant"} | said}], "usage": usage}
        )


def _id(rng):
    return f"{rng.getrandbits(128):032x}"
