{{- if .Values.seaweedfs.enabled }}
{{- $server := list . "seaweedfs" }}
{{- $name := include "benchgate.name" $server }}
{{- $persistence := .Values.seaweedfs.persistence }}
apiVersion: v1
kind: Secret
metadata: {{- include "benchgate.metadata" $server | nindent 2 }}
data:
  AWS_ACCESS_KEY_ID: {{ b64enc .Values.seaweedfs.accessKeyId | quote }}
  AWS_SECRET_ACCESS_KEY: {{ b64enc .Values.seaweedfs.secretAccessKey | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "benchgate.metadata" $server | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "benchgate.selector" $server | nindent 6 }}
  template:
    metadata:
      labels: {{- include "benchgate.podLabels" $server | nindent 8 }}
      annotations: {{- include "benchgate.podAnnotations" $server | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- include "benchgate.podSpec" $server | nindent 6 }}
      containers:
        - name: seaweedfs
          image: {{ quote .Values.seaweedfs.image }}
          command:
            - weed
            - server
            - -dir=/data
            # The master, the volume server and the filer ask for no keys: keep them inside the pod.
            - -ip=127.0.0.1
            - -ip.bind=127.0.0.1
            - -master.telemetry=false
            - -master.electionTimeout=1s
            - -master.volumeSizeLimitMB=256
            - -volume.max=0
            - -volume.preStopSeconds=0
            - -filer
            - -s3
            - -s3.ip.bind=0.0.0.0
            - -s3.port=8333
            - -s3.port.iceberg=0
            - -s3.iam=false
          env:
            # One volume at a time: seven, the default, may not fit on a small disk.
            - {name: WEED_MASTER_VOLUME_GROWTH_COPY_1, value: "1"}
          # With these set, the S3 port refuses unsigned requests.
          envFrom:
            - secretRef: {name: {{ $name }}}
          ports:
            - {name: s3, containerPort: 8333}
          {{- include "benchgate.container" $server | nindent 10 }}
          {{- include "benchgate.probes" (list "s3" "/healthz") | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: data
          {{- if or $persistence.enabled $persistence.existingClaim }}
          persistentVolumeClaim: {claimName: {{ $persistence.existingClaim | default $name | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "benchgate.metadata" $server | nindent 2 }}
spec:
  selector: {{- include "benchgate.selector" $server | nindent 4 }}
  ports:
    - {name: s3, port: 8333}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "benchgate.metadata" $server | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "benchgate.selector" $server | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8333, protocol: TCP}]
      from:
        {{- range $client := list "operator" "gateway" }}
        - podSelector:
            matchLabels: {{- include "benchgate.selector" (list $ $client) | nindent 14 }}
        {{- end }}
{{- if and $persistence.enabled (not $persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "benchgate.metadata" $server | nindent 2 }}
  # Receipts outlive the release.
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ toJson $persistence.size }}}
{{- end }}
{{- end }}
