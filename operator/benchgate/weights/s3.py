"""Downloads weights from S3, with the pod's own credentials."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import boto3
from boto3.exceptions import Boto3Error
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from benchgate.api.artifact import S3Weights
from benchgate.errors import InputError, UnavailableError
from benchgate.weights.digest import is_ignored

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_log = logging.getLogger(__name__)


def fetch(source: S3Weights, target: Path, *, one_file: bool) -> None:
    """Makes `target` a copy of one object, or a folder of the objects under the URI."""
    bucket, key = source.uri.removeprefix("s3://").split("/", 1)
    try:
        client = _client(source)
        paths = {key: target} if one_file else _folder(client, bucket, key.rstrip("/") + "/", target)
        if not paths:
            raise InputError(f"there are no objects under {source.uri}; check s3.uri")
        for name, path in paths.items():
            # A file appears only once it is whole, so a restart can skip it.
            if not path.exists():
                _log.info("fetching %s", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                partial = path.parent / ".partial"
                partial.mkdir(exist_ok=True)
                client.download_file(bucket, name, str(partial / path.name))
                (partial / path.name).rename(path)
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if status in (401, 403, 404):
            remedy = "s3.uri" if status == 404 else "s3.credentialsSecretRef or the pod's service account"
            raise InputError(f"cannot read {source.uri}: {error}; check {remedy}") from None
        raise UnavailableError(f"could not fetch {source.uri}: {error}") from None
    except (BotoCoreError, Boto3Error) as error:
        raise UnavailableError(f"could not fetch {source.uri}: {error}") from None


def _client(source: S3Weights) -> "S3Client":
    session = boto3.Session(region_name=source.region)
    config = Config(
        retries={"mode": "standard"},
        connect_timeout=15,
        # Only the allowed host may be called, not a subdomain named after the bucket.
        s3={"addressing_style": "path" if source.endpoint else "auto"},
    )
    if session.get_credentials() is None:
        config = config.merge(Config(signature_version=UNSIGNED))
    return session.client("s3", endpoint_url=source.endpoint, config=config)


def _folder(client: "S3Client", bucket: str, prefix: str, target: Path) -> dict[str, Path]:
    pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
    names = [entry["Key"].removeprefix(prefix) for page in pages for entry in page.get("Contents", [])]
    # This also drops folder markers, and keys that would climb out of the target.
    return {prefix + name: target / name for name in names if all(name.split("/")) and not is_ignored(name)}
