apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: "@STATE@/pki/ca.crt"}
authorization: {mode: Webhook}
tlsCertFile: "@STATE@/pki/kubelet.crt"
tlsPrivateKeyFile: "@STATE@/pki/kubelet.key"
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
clusterDNS: ["@DNS_IP@"]
clusterDomain: cluster.local
resolvConf: ""
podPidsLimit: 1024
volumePluginDir: /run/benchgate/volume-plugins
volumeStatsAggPeriod: 5s
nodeStatusUpdateFrequency: 4s
# The disk is the developer's: pods answer for their own limits, and images cannot be pulled again.
evictionHard: {memory.available: 100Mi, nodefs.available: 100Mi, imagefs.available: 100Mi}
imageGCHighThresholdPercent: 100
# The rest lets it run where root lacks some powers, as in a container.
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 20000
featureGates: {KubeletInUserNamespace: true}
