apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  greeting: {{ .Values.greeting | quote }}
{{- with .Values.password }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $.Release.Name }}
stringData:
  password: {{ . | quote }}
{{- end }}
