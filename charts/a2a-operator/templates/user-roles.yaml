{{- /* Extends the built-in roles: whoever may edit Deployments in a namespace may edit its A2AAgents. */ -}}
{{- if not .Values.watchNamespaces }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "a2a.name" . }}-view
  labels:
    {{- include "a2a.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [a2a-operator.dev], resources: [a2aagents, a2aagents/scale], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "a2a.name" . }}-edit
  labels:
    {{- include "a2a.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [a2a-operator.dev]
    resources: [a2aagents, a2aagents/scale]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
