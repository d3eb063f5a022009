{{- if .Values.monitoring.podMonitor.enabled }}
{{- $labels := merge (include "a2a.labels" . | fromYaml) (.Values.monitoring.podMonitor.labels | default dict) }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "a2a.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "a2a.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, interval: {{ .Values.monitoring.podMonitor.interval }}}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "a2a.name" . }}-agents
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  namespaceSelector:
    {{- with .Values.watchNamespaces }}
    matchNames: {{ toJson . }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/managed-by: a2a-operator}
  podMetricsEndpoints:
    - port: a2a-admin
      interval: {{ .Values.monitoring.podMonitor.interval }}
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_annotation_a2a_operator_dev_agent_name]
          targetLabel: agent
{{- end }}
