# A fresh certificate authority for each cluster, and one identity for each component.

new_key() { openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1"; }

# issue NAME SUBJECT [ALTERNATIVE_NAMES]: a client certificate, which also serves if it has names.
issue() {
    local base=$STATE/pki/$1 extensions="extendedKeyUsage=clientAuth${3:+,serverAuth$'\n'subjectAltName=$3}"
    new_key "$base.key"
    openssl req -new -key "$base.key" -subj "$2" |
        openssl x509 -req -CA "$STATE/pki/ca.crt" -CAkey "$STATE/pki/ca.key" -days 365 -out "$base.crt" \
            -extfile <(printf '%s\n' keyUsage=critical,digitalSignature authorityKeyIdentifier=keyid "$extensions")
    cat >"$base.kubeconfig" <<EOF
apiVersion: v1
kind: Config
current-context: $NODE_NAME
contexts: [{name: $NODE_NAME, context: {cluster: $NODE_NAME, user: $1}}]
clusters: [{name: $NODE_NAME, cluster: {server: "https://$NODE_IP:6443", certificate-authority: "$STATE/pki/ca.crt"}}]
users: [{name: $1, user: {client-certificate: "$base.crt", client-key: "$base.key"}}]
EOF
}

make_pki() {
    local api=DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local
    mkdir -m 700 "$STATE/pki"
    new_key "$STATE/pki/ca.key"
    openssl req -x509 -key "$STATE/pki/ca.key" -subj /CN=benchgate-dev-ca -days 365 \
        -addext keyUsage=critical,keyCertSign -out "$STATE/pki/ca.crt"
    openssl genrsa -out "$STATE/pki/service-accounts.key" 2048
    issue admin /O=system:masters/CN=admin
    issue apiserver /O=system:masters/CN=kube-apiserver "$api,IP:$API_IP,IP:$NODE_IP"
    issue kubelet "/O=system:nodes/CN=system:node:$NODE_NAME" "DNS:$NODE_NAME,IP:$NODE_IP"
    issue controller-manager /CN=system:kube-controller-manager
    issue scheduler /CN=system:kube-scheduler
    issue proxy /CN=system:kube-proxy
    issue enforcer /CN=network-policy-enforcer
}
