import pytest

from benchgate.controller.serving import check, pinned
from benchgate.errors import InputError
from tests.serving.builders import COMMIT, endpoint, hub, llamacpp, s3, settings, vllm, volume


def refusal(model, **allowed):
    try:
        check(model, "team", settings(**allowed))
    except InputError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    "model",
    [
        vllm(),
        vllm(s3(endpoint="http://minio.storage.svc:9000"), adapter={"weights": hub(repository="org/lora")}),
        vllm(gpus=0, args=["--dtype", "float32", "--enforce-eager", "--max-model-len", "2048"]),
        vllm(args=["--enable-auto-tool-choice", "--tool_call_parser=hermes", "--max-model-len", "-1"]),
        vllm(
            args=[
                "--no-enable-prefix-caching",
                "--limit-mm-per-prompt.image",
                "0",
                "--generation-config=vllm",
            ]
        ),
        llamacpp(args=["--ctx-size", "4096", "--threads", "2", "-np", "2"]),
        llamacpp(hub(file="q8/model.gguf")),
        endpoint("http://LLM.team.svc:8000/v1"),
    ],
)
def test_ordinary_models_pass_before_and_after_pinning(model):
    assert refusal(model) is None
    assert refusal(pinned(model, settings(), lambda _: COMMIT)) is None


@pytest.mark.parametrize(
    "flag",
    [
        *("--trust-remote-code", "--trust_remote_code", "--trust-rem", "--config", "--config=a.yaml"),
        *("--model=other", "--tokenizer", "--hf-overrides.auto_map", "--middleware", "--load-format"),
        *("--chat-template", "--api-key", "--port", "-tp", "-cc.backend=x", "-qfp8", "--", "--no-", "-"),
    ],
)
def test_vllm_flags_need_consent(flag):
    assert "allowed.servingFlags" in refusal(vllm(args=["--enforce-eager", flag]))


@pytest.mark.parametrize(
    "flag", ["-m", "-hf", "--lora", "--rpc", "--tools", "--path", "--chat_template_file"]
)
def test_llamacpp_flags_need_consent(flag):
    assert "allowed.servingFlags" in refusal(llamacpp(args=[flag, "x"]))


def test_consent_covers_one_flag():
    consent = {"servingFlags": ["--trust-remote-code", "--hf-overrides"]}
    assert refusal(vllm(args=["--trust_remote_code", "--hf-overrides.rope_theta=1e6"]), **consent) is None
    assert "--middleware" in refusal(vllm(args=["--trust-remote-code", "--middleware", "a.b"]), **consent)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (vllm(args=["other/model"]), "no flag"),
        (vllm(args=["--dtype float32"]), "two items"),
        (llamacpp(args=["--ctx-size=4096"]), "two items"),
        (vllm(args=["--generation-config", "/weights"]), "auto or vllm"),
        (vllm(pod={"resources": {"limits": {"nvidia.com/gpu": 2}}}), "set model.serve.gpus"),
        (vllm(name="llama3:8b"), "model.weights: set huggingFace.repository"),
        (vllm(adapter={"weights": hub()}), "adapter.weights: set huggingFace.repository"),
        (vllm({"volume": {"claimName": "models"}}), "need a digest"),
        (vllm(volume("../other")), "relative path"),
        (vllm(volume("/etc")), "relative path"),
        (vllm(volume("model.gguf")), "use engine llamacpp"),
        (vllm(hub(file="model.safetensors")), "loads a folder"),
        (vllm(s3(region="example.org/")), "no region"),
        (vllm(s3(endpoint="https://s3.example")), "allowed.hosts"),
        (llamacpp(hub()), "huggingFace.file: llama.cpp loads one file"),
        (llamacpp(volume("m-00001-of-00002.gguf")), "one part"),
        (llamacpp(adapter={"weights": volume("a.gguf,b.gguf")}), "comma"),
        (endpoint("https://llm.example/v1"), "llm.example is not allowed"),
        (endpoint("https://llm.example#.svc"), "llm.example is not allowed"),
        (endpoint("https://llm.example\\.svc"), "no valid host"),
        (endpoint("https://llm.team.svc:port"), "no valid host"),
    ],
)
def test_mistakes_are_named(model, message):
    assert message in refusal(model)


def test_other_images_need_consent():
    model = vllm(image="mirror.example/vllm:2")
    assert "allowed.servingImages" in refusal(model)
    assert refusal(model, servingImages=["mirror.example/*"]) is None


def test_service_accounts_are_allowed_by_namespace():
    model = vllm(pod={"serviceAccountName": "weights"})
    assert "team/weights is not allowed" in refusal(model, serviceAccounts=["other/*"])
    assert refusal(model, serviceAccounts=["team/*"]) is None


def test_the_hub_is_a_host_like_any_other():
    assert "huggingface.co is not allowed" in refusal(vllm(), hosts=[])
    assert refusal(vllm(volume()), hosts=[]) is None
