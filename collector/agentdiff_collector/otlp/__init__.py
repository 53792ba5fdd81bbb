"""Bytes to records, for every transport and file. Records are read one by one, so a bad one fails alone."""

from agentdiff_collector.decode.items import Decoded, Item, Signal, gather
from agentdiff_collector.decode.otlp_json import json_items
from agentdiff_collector.decode.protobuf import protobuf_items

__all__ = ["Decoded", "Item", "Signal", "gather", "json_items", "protobuf_items"]
