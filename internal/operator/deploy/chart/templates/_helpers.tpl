{{- define "kubepkg.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context and more labels. */}}
{{- define "kubepkg.metadata" -}}
{{- $root := first . -}}
name: {{ $root.Release.Name | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "kubepkg.selector" $root | nindent 2 }}
  {{- range $key, $value := last . }}
  {{ $key | quote }}: {{ $value | quote }}
  {{- end }}
{{- end }}

{{- define "kubepkg.seconds" -}}
{{- $seconds := 0 -}}
{{- range regexFindAll "[0-9]+[smhd]" . -1 -}}
{{- $seconds = add $seconds (mul (regexFind "^[0-9]+" . | atoi) (get (dict "s" 1 "m" 60 "h" 3600 "d" 86400) (regexFind ".$" .))) -}}
{{- end -}}
{{ $seconds }}
{{- end }}

{{/* It is empty if the policy is off, which YAML reads as false unless it is quoted. */}}
{{- define "kubepkg.imagePolicy" -}}
{{- if has .Values.imagePolicy (list "warn" "enforce") }}{{ .Values.imagePolicy }}{{ end }}
{{- end }}
