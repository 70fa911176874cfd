{{/* Helpers that serve one component take (list $ "component"). */}}

{{- define "benchgate.name" -}}
{{- $release := (first .).Release.Name -}}
{{- $base := contains "benchgate" $release | ternary $release (printf "%s-benchgate" $release) -}}
{{ $base | trunc 53 | trimSuffix "-" }}-{{ last . }}
{{- end -}}

{{- define "benchgate.host" -}}
{{ include "benchgate.name" . }}.{{ (first .).Release.Namespace }}.svc
{{- end -}}

{{- define "benchgate.selector" -}}
app.kubernetes.io/name: benchgate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "benchgate.labels" -}}
{{- $root := first . -}}
{{ include "benchgate.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "benchgate.metadata" -}}
name: {{ include "benchgate.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "benchgate.labels" . | nindent 2 }}
{{- end -}}

{{/* The chart's labels win: selectors and network policies rest on them. */}}
{{- define "benchgate.podLabels" -}}
{{- $own := get (first .).Values (last .) -}}
{{ merge (include "benchgate.labels" . | fromYaml) ($own.podLabels | default dict) | toYaml }}
{{- end -}}

{{- define "benchgate.image" -}}
{{- $root := first . -}}
{{- $image := $root.Values.image -}}
{{- $tag := $image.tag | default $root.Chart.AppVersion -}}
{{ get $image.overrides (last .) | default (printf "%s/benchgate/%s:%s" $image.registry (last .) $tag) }}
{{- end -}}

{{- define "benchgate.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "benchgate.metadata" . | nindent 2 }}
  {{- with (get (first .).Values (last .)).serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- end -}}

{{- define "benchgate.podSpec" -}}
{{- $own := get (first .).Values (last .) -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "topologySpreadConstraints" }}
{{- with get $own $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "benchgate.container" -}}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ (get (first .).Values (last .)).resources | default dict | toJson }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* Takes (list port readinessPath). A busy node must not get a working process killed. */}}
{{- define "benchgate.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: {{ first . }}}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 300
readinessProbe:
  httpGet: {path: {{ last . }}, port: {{ first . }}}
  periodSeconds: 3
  timeoutSeconds: 10
  failureThreshold: 6
livenessProbe:
  httpGet: {path: /healthz, port: {{ first . }}}
  periodSeconds: 20
  timeoutSeconds: 15
  failureThreshold: 6
{{- end -}}
