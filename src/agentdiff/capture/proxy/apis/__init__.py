"""The providers' APIs, one module each. To read another, write its `Api` and list it in `known`."""

from agentdiff.capture.proxy.apis.api import Api
from agentdiff.capture.proxy.apis.known import api_at

__all__ = ["Api", "api_at"]
