{{- /* What publishing reads and writes in the operator's own namespace, and only as far as the values need it. */ -}}
{{- $publish := .Values.publish | default dict }}
{{- $rules := list }}
{{- range $publish.zones }}
{{- with .rfc2136 }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list .secretName) "verbs" (list "get")) }}
{{- end }}
{{- if hasKey . "externalDns" }}
{{- $rules = append $rules (dict "apiGroups" (list "externaldns.k8s.io") "resources" (list "dnsendpoints") "verbs" (list "get" "create" "update" "delete")) }}
{{- end }}
{{- end }}
{{- with $publish.caConfigMap }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list .) "verbs" (list "get")) }}
{{- end }}
{{- if $rules }}
{{- $name := include "a2a.name" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-publish
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "a2a.labels" . | nindent 4 }}
rules: {{- uniq $rules | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-publish
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "a2a.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-publish}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
