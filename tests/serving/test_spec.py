import pytest

from benchgate.controller.serving import pinned, references
from tests.serving.builders import COMMIT, endpoint, hub, llamacpp, s3, settings, vllm, volume


def offline(source):
    pytest.fail(f"looked up {source}")


def test_pinning_spells_out_the_defaults():
    commits = {("org/model", "main"): "a" * 40, ("org/lora", "v2"): "b" * 40}
    model = vllm(adapter={"weights": hub(repository="org/lora", revision="v2")})
    result = pinned(model, settings(), lambda source: commits[source.repository, source.revision])
    assert result == vllm(
        hub(repository="org/model", revision="a" * 40),
        adapter={"weights": hub(repository="org/lora", revision="b" * 40)},
        image="ours/vllm:1",
        gpus=1,
    )


def test_what_is_pinned_needs_no_lookup():
    model = vllm(hub(repository="org/model", revision=COMMIT), image="mine:1", gpus=0)
    assert pinned(model, settings(), offline) == model
    assert pinned(llamacpp(), settings(), offline) == llamacpp(image="ours/llamacpp:1", gpus=0)
    assert pinned(endpoint("http://a.b.svc"), settings(), offline) == endpoint("http://a.b.svc")


def test_references_miss_nothing():
    model = vllm(
        hub(tokenSecretRef={"name": "hub", "key": "token"}),
        adapter={"weights": s3(credentialsSecretRef={"name": "aws"})},
        pod={"imagePullSecrets": [{"name": "registry"}]},
    )
    assert references(model) == (["aws", "hub", "registry"], [])
    assert references(vllm(volume(claim="a"), adapter={"weights": volume(claim="b")})) == ([], ["a", "b"])
    assert references(endpoint("http://a.b.svc", apiKeySecretRef={"name": "llm", "key": "k"})) == (
        ["llm"],
        [],
    )
