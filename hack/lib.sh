# Shared by the shell scripts under hack/.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=$(realpath -m "${BENCHGATE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/benchgate}")
export BENCHGATE_CACHE=$CACHE
export UV_CACHE_DIR=${UV_CACHE_DIR:-$CACHE/uv}
export UV_SYSTEM_CERTS=1 UV_LINK_MODE=copy

say() { echo "$*" >&2; }

die() {
    say "${0#"$ROOT"/}: $*"
    exit 1
}

# wait_for SECONDS COMMAND...: polls until the command succeeds.
wait_for() {
    local deadline=$((SECONDS + $1))
    shift
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || return 1
        sleep 0.2
    done
}
