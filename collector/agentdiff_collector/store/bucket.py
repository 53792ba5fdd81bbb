"""A store under a prefix of an S3 bucket. An object appears whole, so a finished upload is the commit."""

import configparser
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from agentdiff_collector.errors import StoreError
from agentdiff_collector.saved_text import saved_text
from agentdiff_collector.store.layout import MARKER, Entry
from agentdiff_collector.store.volume import Volume, in_parallel


class Bucket(Volume):
    remote = True

    def __init__(self, location: str) -> None:
        self.root = location.removeprefix("s3://").rstrip("/")
        self.location = f"s3://{self.root}"
        if {"", ".", ".."}.intersection(self.root.split("/")):
            raise StoreError(f"{location} is not an address of the form s3://bucket/prefix")
        self.filesystem = _connect(self.root.partition("/")[0])

    def create(self, marker: bytes) -> None:
        self._put(MARKER, marker)

    def check_place(self) -> None:
        bucket = self.root.partition("/")[0]
        # A policy that covers only the prefix forbids asking about the bucket.
        with suppress(OSError):
            if self.filesystem.get_file_info(bucket).type == fs.FileType.NotFound:
                raise StoreError(f"cannot open the store at {self.location}: there is no bucket '{bucket}'")

    def entries(self, folder: str) -> list[Entry]:
        everything = fs.FileSelector(f"{self.root}/{folder}", recursive=True, allow_not_found=True)
        return [
            Entry(info.path.removeprefix(f"{self.root}/"), info.size, info.mtime_ns / 1e9)
            for info in self.filesystem.get_file_info(everything)
            if info.is_file
        ]

    @contextmanager
    def draft(self) -> Iterator[Path]:
        # A file with no name, so that a killed process leaves no traces' content on this machine.
        with tempfile.TemporaryFile() as file:
            yield Path(f"/dev/fd/{file.fileno()}")

    def publish(self, draft: Path, key: str) -> None:
        with pa.memory_map(str(draft)) as content:
            self._put(key, content.read_buffer())

    def _put(self, key: str, content: bytes | pa.Buffer) -> None:
        # One write: Arrow completes an upload even when it is abandoned, which would publish half a file.
        with self.filesystem.open_output_stream(f"{self.root}/{key}", compression=None) as upload:
            upload.write(content)

    def remove(self, keys: list[str]) -> None:
        def remove_one(key: str) -> None:
            with suppress(FileNotFoundError):
                self.filesystem.delete_file(f"{self.root}/{key}")

        in_parallel(remove_one, keys)


def _connect(bucket: str) -> fs.S3FileSystem:
    """The AWS SDK inside Arrow finds the credentials. The other usual settings have to be handed to it."""
    profile = _profile()

    def setting(key: str, *variables: str) -> str | None:
        return next(filter(None, map(os.environ.get, variables)), None) or profile.get(key)

    endpoint = setting("endpoint_url", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    region = setting("region", "AWS_REGION", "AWS_DEFAULT_REGION")
    return fs.S3FileSystem(
        endpoint_override=endpoint and endpoint.rstrip("/"),
        region=region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket)),
        tls_ca_file_path=setting("ca_bundle", "AWS_CA_BUNDLE"),
        # Give up soon: the sender still has the spans, and retries when it is told to.
        connect_timeout=3,
        request_timeout=5,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=3),
        allow_delayed_open=True,
    )


def _profile() -> dict[str, str]:
    path = Path(os.environ.get("AWS_CONFIG_FILE") or "~/.aws/config").expanduser()
    name = os.environ.get("AWS_PROFILE") or "default"
    config = configparser.RawConfigParser(strict=False)
    try:
        config.read_string(saved_text(path) if os.access(path, os.R_OK) else "")
    except (configparser.Error, OSError, UnicodeError) as error:
        raise StoreError(f"cannot read the AWS settings in {path}: {error}") from error
    return next((dict(config[title]) for title in (f"profile {name}", name) if title in config), {})
