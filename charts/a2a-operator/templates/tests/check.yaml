apiVersion: v1
kind: Pod
metadata:
  name: {{ include "a2a.name" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  {{- include "a2a.pod" . | nindent 2 }}
  restartPolicy: Never
  initContainers:
    # Shows that the sidecar's image can be pulled and runs on this cluster.
    - name: sidecar
      {{- set (include "a2a.container" . | fromYaml) "image" (include "a2a.image" (list . "a2a-sidecar")) | toYaml | nindent 6 }}
      args: [--help]
  containers:
    - name: check
      {{- include "a2a.container" . | nindent 6 }}
      args:
        - check
        - --lease={{ include "a2a.name" . }}
        {{- range .Values.watchNamespaces }}
        - --watch-namespace={{ . }}
        {{- end }}
