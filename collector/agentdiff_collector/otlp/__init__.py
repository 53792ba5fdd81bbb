"""Bytes to records, for every transport and file. Records are read one by one, so a bad one fails alone."""

from agentdiff_collector.otlp.items import Decoded, Item, Signal, gather
from agentdiff_collector.otlp.otlp_json import json_items
from agentdiff_collector.otlp.protobuf import protobuf_items

__all__ = ["Decoded", "Item", "Signal", "gather", "json_items", "protobuf_items"]
