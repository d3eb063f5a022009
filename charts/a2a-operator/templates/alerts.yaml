{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
{{- $off := .disabled | default list }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "a2a.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml (merge (include "a2a.labels" $ | fromYaml) (.labels | default dict)) | nindent 4 }}
spec:
  groups:
    {{- range ($.Files.Get "files/alerts.yaml" | fromYaml).groups }}
    {{- $rules := list }}
    {{- range .rules }}
    {{- if not (has .alert $off) }}
    {{- $rules = append $rules . }}
    {{- end }}
    {{- end }}
    - name: {{ .name }}
      rules: {{- toYaml $rules | nindent 8 }}
    {{- end }}
{{- end }}
{{- end }}
