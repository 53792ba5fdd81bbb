"""A scripted model, so that the example needs no key. Like a real one, it follows instructions and varies."""

import random
import time
from dataclasses import dataclass

MODEL = "scripted"


@dataclass
class Reply:
    input_tokens: int
    output_tokens: int
    text: str | None = None
    call: str | None = None
    arguments: dict | None = None


def complete(instructions, messages):
    time.sleep(random.uniform(0.06, 0.08))
    usage = 400 + len(" ".join([instructions, *messages])) // 4, random.randint(50, 70)
    if "lookup_revenue" in instructions and len(messages) == 1:
        region = "north" if "north" in messages[0] else "south"
        return Reply(*usage, call="lookup_revenue", arguments={"region": region})
    if "reporter" in instructions and len(messages) == 2:
        return Reply(*usage, call="reporter", arguments={"facts": messages[1]})
    return Reply(*usage, text=messages[-1])
