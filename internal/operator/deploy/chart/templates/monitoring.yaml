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
    {{- /* Each of these has its name in kubepkg 1.3 too, so that the routes for either go on working. */}}
    {{- range list "KubepkgRepositoryNotReady" "KubepkgRepositoryNotLoaded" }}
    - alert: {{ . }}
      expr: max by (repository) (kubepkg_repository_ready) == 0
      for: 30m
      labels: {severity: warning}
      annotations: {summary: "The index of {{`{{ $labels.repository }}`}} cannot be fetched or is refused; see kubepkg repo list"}
    {{- end }}
    {{- range $name, $default := dict "KubepkgIndexOld" "30d" "KubepkgRepositoryStale" "168h" }}
    {{- $age := $.Values.metrics.prometheusRule.indexMaxAge | default $default }}
    - alert: {{ $name }}
      expr: time() - max by (repository) (kubepkg_repository_index_generated_timestamp_seconds) > {{ include "kubepkg.seconds" $age }}
      labels: {severity: info}
      annotations: {summary: "The index of {{`{{ $labels.repository }}`}} is older than {{ $age }}"}
    {{- end }}
    - alert: KubepkgPackageUnhealthy
      expr: max by (package) (kubepkg_package_healthy) == 0
      for: 10m
      labels: {severity: warning}
      annotations: {summary: "Objects of {{`{{ $labels.package }}`}} are not healthy; see kubepkg status"}
    - alert: KubepkgPackageDrifted
      expr: max by (package) (kubepkg_package_drifted) == 1
      for: 1h
      labels: {severity: info}
      annotations: {summary: "Objects of {{`{{ $labels.package }}`}} were changed by hand; see kubepkg drift"}
    - alert: KubepkgPackageAdvisory
      expr: max by (package) (kubepkg_package_advisory{reason!="Deprecated"}) == 1
      labels: {severity: warning}
      annotations: {summary: "The version of {{`{{ $labels.package }}`}} is withdrawn or under an advisory; see kubepkg audit"}
    - alert: KubepkgUpgradeAvailable
      expr: max by (package, version, reason) (kubepkg_package_upgrade_available{reason!="AttemptsExhausted"}) == 1
      for: 7d
      labels: {severity: info}
      annotations: {summary: "{{`{{ $labels.package }}`}} {{`{{ $labels.version }}`}} has waited for a week; see kubepkg status"}
    - alert: KubepkgUpgradeGivenUp
      expr: max by (package, version) (kubepkg_package_upgrade_available{reason="AttemptsExhausted"}) == 1
      labels: {severity: warning}
      annotations: {summary: "The upgrade of {{`{{ $labels.package }}`}} to {{`{{ $labels.version }}`}} is not tried again; see kubepkg history"}
    - alert: KubepkgTrustExpiring
      expr: >-
        min by (repository, role) (kubepkg_repository_expiry_timestamp_seconds{role="timestamp"}) - time() < 3600
        or min by (repository, role) (kubepkg_repository_expiry_timestamp_seconds{role!="timestamp"}) - time() < 3 * 86400
      labels: {severity: warning}
      annotations: {summary: "The {{`{{ $labels.role }}`}} of {{`{{ $labels.repository }}`}} expires soon, or has; its publisher must sign it again"}
    - alert: KubepkgReconcileErrors
      expr: sum(increase(kubepkg_failed_passes_total[5m])) > 0
      for: 15m
      labels: {severity: warning}
      annotations: {summary: "The operator's passes keep failing; see its log"}
    - alert: KubepkgRolloutFailed
      expr: max by (set) (kubepkg_set_clusters{phase="Failed"}) > 0
      for: 2m
      labels: {severity: warning}
      annotations: {summary: "The change of {{`{{ $labels.set }}`}} has failed on a cluster; see kubepkg set status"}
    - alert: KubepkgRolloutStalled
      expr: sum by (set) (max by (set, phase) (kubepkg_set_clusters{phase=~"Updating|Blocked|Unreachable"})) > 0
      for: 6h
      labels: {severity: info}
      annotations: {summary: "Clusters of {{`{{ $labels.set }}`}} have not been done for hours; see kubepkg set status"}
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
