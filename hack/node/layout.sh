# Where the development cluster keeps things. Source hack/lib.sh first.

NODE=$ROOT/hack/node
STATE=$CACHE/cluster     # removed by `down`
IMAGES=$CACHE/containerd # kept, so that images are loaded once
RUN=/run/benchgate       # exists only inside the cluster's mount namespace

NODE_NAME=benchgate-dev
NODE_IP=10.244.0.1
POD_CIDR=10.244.0.0/24
SERVICE_CIDR=10.96.0.0/16
API_IP=10.96.0.1
DNS_IP=10.96.0.10

inside() { [[ -d $RUN ]]; }

# render FILE: prints it with every @NAME@ replaced by that variable.
render() {
    local text name
    text=$(<"$1")
    for name in CACHE STATE IMAGES NODE_IP POD_CIDR DNS_IP; do text=${text//@$name@/"${!name}"}; done
    echo "$text"
}
