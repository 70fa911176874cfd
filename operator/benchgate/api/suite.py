"""Which problems a run takes, and where its files come from."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from benchgate.api.base import ApiModel, Name, Rule, SecretKeyRef, Url

InstanceId = Annotated[str, Field(min_length=1, max_length=256)]
HubRepository = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*(/[A-Za-z0-9][\w.-]*)?$", max_length=200)]
# RFC 8785 has no integers past 2**53, and seeds are signed in that form.
Seed = Annotated[int, Field(ge=0, le=2**53 - 1)]


class ConfigMapSource(ApiModel):
    name: Name
    """A ConfigMap in this namespace."""
    key: str | None = Field(None, min_length=1, max_length=253)
    """The entry that holds the file. May be left out when there is only one."""


class S3Source(ApiModel):
    key: str = Field(min_length=1, max_length=900)
    """Looked up in benchgate's bucket under namespaces/<this namespace>/, then under common/."""


class HuggingFaceSource(ApiModel):
    dataset: HubRepository
    """A data set on the Hub, such as SWE-bench/SWE-bench_Verified."""
    split: str = Field("test", min_length=1, max_length=100)
    """The split to read."""
    revision: str = Field("main", min_length=1, max_length=200)
    """A branch, tag or commit. The manifest records the commit that it named."""
    file: str | None = Field(None, min_length=1, max_length=900)
    """One file of the repository, instead of the split's files."""
    token_secret_ref: SecretKeyRef | None = None
    """An access token, for a private or gated data set."""


class Source(ApiModel):
    one_of = ("config_map", "s3", "url", "hugging_face")

    config_map: ConfigMapSource | None = None
    """Read the file from a ConfigMap."""
    s3: S3Source | None = None
    """Read the file from benchgate's bucket."""
    url: Url | None = None
    """Download the file. The administrator must have allowed the host."""
    hugging_face: HuggingFaceSource | None = None
    """Download a data set from Hugging Face."""
    sha256: str | None = Field(None, pattern=r"^(sha256:)?[0-9a-f]{64}$")
    """The file's SHA-256. The run stops if the file has another."""


class Sample(ApiModel):
    size: int = Field(ge=1)
    """How many problems to take."""
    seed: Seed = 0
    """The same seed picks the same problems, whatever the order of the rows."""


class Exclusion(ApiModel):
    id: InstanceId
    """The problem to leave out."""
    reason: str = Field(min_length=1, max_length=500)
    """Why. It is signed into the manifest."""


class SuiteSpec(ApiModel):
    rules = (Rule("!(has(self.instanceIds) && has(self.sample))", "set instanceIds or sample, not both"),)

    type: Literal["swe-bench"] = "swe-bench"
    """The kind of benchmark."""
    source: Source
    """The rows, as JSONL, JSON or Parquet."""
    instance_ids: list[InstanceId] | None = Field(None, min_length=1, max_length=10_000)
    """Run only these problems."""
    sample: Sample | None = None
    """Run a seeded sample of the problems."""
    exclude: list[Exclusion] | None = Field(None, max_length=1000)
    """Problems to leave out, each with its reason."""
    partial_credit: bool = False
    """Score the share of FAIL_TO_PASS tests that pass, provided that every PASS_TO_PASS test holds."""
    environments_from: Source | None = None
    """Completes, by id, rows that lack eval_script, log_parser or image. Default: the official set."""

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        if self.instance_ids is not None and self.sample is not None:
            raise ValueError(self.rules[0].message)
        return self
