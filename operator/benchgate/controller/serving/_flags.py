"""The server flags that an Artifact may pass.

Only flags known to be harmless pass, spelled in full. That refuses whatever loads code, reads other files
or replaces what benchgate pins, under any alias or abbreviation, and in versions yet to come.
"""

import re

from benchgate.api.artifact import Serve
from benchgate.errors import InputError

_VLLM = """
    --async-scheduling --attention-backend --block-size --chat-template-content-format --config-format
    --cpu-offload-gb --cudagraph-capture-sizes --default-chat-template-kwargs --disable-cascade-attn
    --disable-custom-all-reduce --disable-hybrid-kv-cache-manager --disable-log-stats
    --disable-sliding-window --disable-uvicorn-access-log --dtype --enable-auto-tool-choice
    --enable-chunked-prefill --enable-expert-parallel --enable-prefix-caching
    --enable-prompt-tokens-details --enforce-eager --exclude-tools-when-tool-choice-none
    --fully-sharded-loras --generation-config --gpu-memory-utilization --kv-cache-dtype
    --kv-cache-memory-bytes --language-model-only --limit-mm-per-prompt --long-prefill-token-threshold
    --lora-dtype --mamba-cache-dtype --mamba-ssm-cache-dtype --max-cudagraph-capture-size --max-logprobs
    --max-lora-rank --max-model-len --max-num-batched-tokens --max-num-seqs --moe-backend
    --optimization-level --override-generation-config --performance-mode --quantization -q
    --reasoning-parser --safetensors-load-strategy --scheduling-policy --seed --tokenizer-mode
    --tool-call-parser --uvicorn-log-level
"""
_LLAMACPP = """
    --batch-size -b --cache-prompt --cache-ram -cram --cache-reuse --cache-type-k -ctk --cache-type-v -ctv
    --chat-template --chat-template-kwargs --cont-batching -cb --context-shift --ctx-size -c --flash-attn
    -fa --frequency-penalty --jinja --keep --kv-unified -kvu --load-mode --min-p --n-predict --predict -n
    --numa --parallel -np --poll --presence-penalty --reasoning --reasoning-budget --reasoning-effort
    --reasoning-format --repack --repeat-last-n --repeat-penalty --rope-freq-base --rope-freq-scale
    --rope-scale --rope-scaling --samplers --seed -s --swa-full --temp --threads -t --threads-batch -tb
    --threads-http --timeout --top-k --top-p --ubatch-size -ub --verbosity --warmup --yarn-attn-factor
    --yarn-beta-fast --yarn-beta-slow --yarn-ext-factor --yarn-orig-ctx
"""
_HARMLESS = {"vllm": frozenset(_VLLM.split()), "llamacpp": frozenset(_LLAMACPP.split())}
# Any other value is a folder to read.
_CHOICES = {"--generation-config": ("auto", "vllm")}
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def check_flags(serve: Serve, permitted: list[str]) -> None:
    args = serve.args or []
    if args and not _is_flag(args[0]):
        raise InputError(f"model.serve.args starts with {args[0]!r}, which is no flag; remove it")
    consented = {_name(flag) for flag in permitted}
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        if not _is_flag(arg):
            continue
        flag, equals, value = arg.partition("=")
        if re.search(r"\s", flag) or (equals and serve.engine == "llamacpp"):
            raise InputError(f"model.serve.args: write {arg!r} as two items, the flag and its value")
        name = _name(flag)
        if name in consented:
            continue
        if re.sub(r"^--no-", "--", name) not in _HARMLESS[serve.engine]:
            raise InputError(
                f"model.serve.args: {flag} is not among the tuning flags allowed for {serve.engine}; "
                f"spell it in full, or ask the administrator to add {name} to allowed.servingFlags"
            )
        if name in _CHOICES and (value if equals else following) not in _CHOICES[name]:
            raise InputError(
                f"model.serve.args: {name} may only be {' or '.join(_CHOICES[name])}, unless the "
                "administrator adds it to allowed.servingFlags"
            )


def _is_flag(arg: str) -> bool:
    return arg.startswith("-") and not _NEGATIVE_NUMBER.fullmatch(arg)


def _name(flag: str) -> str:
    """Both servers read `_` as `-`, and vLLM reads `--flag.key` as one key of a JSON flag."""
    return flag.partition(".")[0].replace("_", "-")
