{{- range .Values.repositories }}
---
apiVersion: {{ print $.Values.apiGroup "/v1" | quote }}
kind: Repository
metadata:
  name: {{ .name | quote }}
  annotations:
    # Its status remembers what was accepted, and the CLI goes on using it.
    helm.sh/resource-policy: keep
spec: {{ omit . "name" | toJson }}
{{- end }}
