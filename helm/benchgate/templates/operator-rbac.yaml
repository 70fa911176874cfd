{{- include "benchgate.grant" (list . "operator-keys" .Release.Namespace "benchgate.rules.keys") }}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- include "benchgate.grant" (list $ "operator" $namespace "benchgate.rules.runs") }}
{{- end }}
{{- if .Values.rbac.readNodes }}
{{- include "benchgate.grant" (list . "operator-nodes" "" "benchgate.rules.nodes") }}
{{- end }}
