{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "a2a.name" $ }}-dashboard
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels: {{- toYaml (merge (include "a2a.labels" $ | fromYaml) (.labels | default dict)) | nindent 4 }}
data:
  a2a-operator.json: {{ $.Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- end }}
