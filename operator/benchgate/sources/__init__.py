"""Fetches the files that a resource names: from a ConfigMap, the bucket, a URL or Hugging Face."""

from benchgate.files import Fetched, File
from benchgate.sources.fetch import Sources

__all__ = ["Fetched", "File", "Sources"]
