"""Requests that are no steps of the agent, but that it needs answered when it is replayed offline."""

import re

from agentdiff.capture.proxy.apis.api import Api, Response

API = Api(
    provider="",
    operation=None,
    path=re.compile(
        r"(?:/(?:embeddings|moderations|count_tokens|input_tokens)"
        r"|/(?P<model>[^/:]+):(?:embedContent|batchEmbedContents|countTokens))$"
    ),
    read_message=lambda _: {"role": "user", "parts": []},
    join_events=lambda _: {},
    read_response=lambda _: Response(),
)
