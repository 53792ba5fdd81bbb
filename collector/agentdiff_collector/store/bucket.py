"""A store under a prefix of an S3 bucket. An object appears whole, so a finished upload is the commit."""

import configparser
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import fs

from agentdiff_collector.errors import StoreError
from agentdiff_collector.saved_text import saved_text
from agentdiff_collector.store.layout import MARKER, Entry
from agentdiff_collector.store.volume import Volume, in_parallel

# Give up soon: the sender still has the spans, and retries when it is told to.
_CONNECT_SECONDS, _REQUEST_SECONDS, _ATTEMPTS = 3, 5, 3


class Bucket(Volume):
    remote = True

    def __init__(self, location: str) -> None:
        self.root = location.removeprefix("s3://").rstrip("/")
        self.location = f"s3://{self.root}"
        if {"", ".", ".."}.intersection(self.root.split("/")):
            raise StoreError(f"{location} is not an address of the form s3://bucket/prefix")
        self._settings = settings = _Settings.of(self.root.partition("/")[0])
        self.filesystem = fs.S3FileSystem(
            endpoint_override=settings.endpoint,
            region=settings.region,
            tls_ca_file_path=settings.ca_bundle,
            connect_timeout=_CONNECT_SECONDS,
            request_timeout=_REQUEST_SECONDS,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=_ATTEMPTS),
            allow_delayed_open=True,
        )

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
        """Arrow's client cannot delete an object without writing one for its folder, so botocore does it.

        https://github.com/apache/arrow/issues/36275
        """
        if not keys:
            return
        from botocore.exceptions import BotoCoreError, ClientError

        def remove_one(key: str) -> None:
            bucket, _, name = f"{self.root}/{key}".partition("/")
            try:
                client.delete_object(Bucket=bucket, Key=name)
            except ClientError as error:
                # AWS takes a missing object for deleted, and some other services do not.
                if error.response["Error"]["Code"] != "NoSuchKey":
                    raise

        try:
            client = self._deleting_client
            in_parallel(remove_one, keys)
        except (BotoCoreError, ClientError) as error:
            raise OSError(f"AWS Error while deleting: {error}") from error

    @cached_property
    def _deleting_client(self) -> Any:
        from botocore import UNSIGNED
        from botocore.config import Config
        from botocore.session import Session

        session, settings = Session(), self._settings
        # These make it reach the service as Arrow's client does.
        config = Config(
            signature_version="s3v4" if session.get_credentials() else UNSIGNED,
            s3={"addressing_style": "path" if settings.endpoint else "auto"},
            proxies={},
            connect_timeout=_CONNECT_SECONDS,
            read_timeout=_REQUEST_SECONDS,
            retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
        )
        return session.create_client(
            "s3", settings.region, endpoint_url=settings.endpoint, verify=settings.ca_bundle, config=config
        )


class _Settings(NamedTuple):
    """Each client finds the credentials itself. These other usual settings have to be handed to Arrow's."""

    endpoint: str | None
    region: str
    ca_bundle: str | None

    @classmethod
    def of(cls, bucket: str) -> "_Settings":
        profile = _profile()

        def setting(key: str, *variables: str) -> str | None:
            return next(filter(None, map(os.environ.get, variables)), None) or profile.get(key) or None

        endpoint = setting("endpoint_url", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        region = setting("region", "AWS_REGION", "AWS_DEFAULT_REGION")
        return cls(
            endpoint and (endpoint if "://" in endpoint else f"https://{endpoint}").rstrip("/"),
            region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket)),
            setting("ca_bundle", "AWS_CA_BUNDLE"),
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
