{{- with .Values.metrics }}
{{- if or .service .serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "kubepkg.metadata" (list $ dict) | nindent 2 }}
spec:
  selector:
    {{- include "kubepkg.selector" $ | nindent 4 }}
  ports:
  - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kubepkg.metadata" (list $ .serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "kubepkg.selector" $ | nindent 6 }}
  endpoints:
  - {port: metrics, interval: {{ .serviceMonitor.interval | quote }}}
{{- end }}
{{- if .prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kubepkg.metadata" (list $ .prometheusRule.labels) | nindent 2 }}
spec:
  groups:
  - name: kubepkg
    rules:
    - alert: KubepkgPackageNotReady
      expr: max by (package) (kubepkg_package_ready) == 0
      for: 15m
      labels: {severity: warning}
      annotations: {summary: "{{`{{ $labels.package }}`}} is not ready; see kubepkg status"}
    - alert: KubepkgUpgradeFailed
      expr: sum by (package) (increase(kubepkg_revisions_total{outcome=~"failed|rolled_back"}[30m])) > 0
      labels: {severity: warning}
      annotations: {summary: "A change to {{`{{ $labels.package }}`}} failed; see kubepkg history"}
    - alert: KubepkgRepositoryNotReady
      expr: max by (repository) (kubepkg_repository_ready) == 0
      for: 30m
      labels: {severity: warning}
      annotations: {summary: "The index of {{`{{ $labels.repository }}`}} cannot be fetched or is refused; see kubepkg repo list"}
    - alert: KubepkgIndexOld
      expr: time() - max by (repository) (kubepkg_repository_index_generated_timestamp_seconds) > {{ include "kubepkg.seconds" .prometheusRule.indexMaxAge }}
      labels: {severity: info}
      annotations: {summary: "The index of {{`{{ $labels.repository }}`}} is older than {{ .prometheusRule.indexMaxAge }}"}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubepkg.metadata" (list $ .dashboard.labels) | nindent 2 }}
data:
  kubepkg.json: {{ $.Files.Get "dashboard.json" | quote }}
{{- end }}
{{- end }}
