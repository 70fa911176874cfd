# The development cluster: one small node, images imported by hand, and no route out.
image:
  pullPolicy: Never

seaweedfs:
  enabled: true
  image: localhost/benchgate/seaweedfs:dev
  resources:
    requests: {cpu: 50m, memory: 128Mi}

allowed:
  hosts: ["*.svc"]
  servingImages: ["localhost/benchgate/*"]

sandbox:
  resources:
    requests: {cpu: 50m, memory: 128Mi, ephemeral-storage: 16Mi}
    limits: {memory: 2Gi, ephemeral-storage: 4Gi}

runner:
  resources:
    requests: {cpu: 20m, memory: 64Mi}

operator:
  resources:
    requests: {cpu: 100m, memory: 128Mi}

gateway:
  terminationGracePeriodSeconds: 30
  resources:
    requests: {cpu: 100m, memory: 64Mi}
