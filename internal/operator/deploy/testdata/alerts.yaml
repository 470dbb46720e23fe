# Cases for `promtool test rules`. Each alert of the chart must fire in one of them.
rule_files: [rules.yaml]
evaluation_interval: 5m
tests:
- interval: 1m
  input_series:
  - {series: 'kubepkg_package_ready{package="db"}', values: 0x480}
  - {series: 'kubepkg_package_ready{package="fine"}', values: 1x480}
  - {series: 'kubepkg_package_healthy{package="db"}', values: 0x480}
  - {series: 'kubepkg_package_healthy{package="fine"}', values: 1x480}
  - {series: 'kubepkg_package_drifted{package="db"}', values: 1x480}
  - {series: 'kubepkg_package_drifted{package="fine"}', values: 0x480}
  - {series: 'kubepkg_revisions_total{package="db",outcome="failed"}', values: 0+1x480}
  - {series: 'kubepkg_revisions_total{package="fine",outcome="applied"}', values: 0+1x480}
  - {series: 'kubepkg_package_upgrade_available{package="db",version="1.0.1",reason="AttemptsExhausted"}', values: 1x480}
  - {series: 'kubepkg_package_advisory{package="db",reason="Withdrawn"}', values: 1x480}
  - {series: 'kubepkg_repository_ready{repository="main"}', values: 0x480}
  - {series: 'kubepkg_repository_expiry_timestamp_seconds{repository="main",role="index"}', values: 100000x480}
  - {series: 'kubepkg_repository_expiry_timestamp_seconds{repository="fine",role="timestamp"}', values: 100000x480}
  - {series: kubepkg_failed_passes_total, values: 0+1x480}
  - {series: 'kubepkg_set_clusters{set="base",phase="Failed"}', values: 1x480}
  - {series: 'kubepkg_set_clusters{set="base",phase="Unreachable"}', values: 1x480}
  - {series: 'kubepkg_set_clusters{set="fine",phase="Failed"}', values: 0x480}
  - {series: 'kubepkg_set_clusters{set="fine",phase="Done"}', values: 3x480}
  promql_expr_test:
  - eval_time: 7h
    expr: count by (alertname, package, repository, set) (ALERTS{alertstate="firing"})
    exp_samples:
    - {labels: '{alertname="KubepkgPackageNotReady",package="db"}', value: 1}
    - {labels: '{alertname="KubepkgPackageUnhealthy",package="db"}', value: 1}
    - {labels: '{alertname="KubepkgPackageDrifted",package="db"}', value: 1}
    - {labels: '{alertname="KubepkgPackageAdvisory",package="db"}', value: 1}
    - {labels: '{alertname="KubepkgUpgradeFailed",package="db"}', value: 1}
    - {labels: '{alertname="KubepkgUpgradeGivenUp",package="db"}', value: 1}
    - {labels: '{alertname="KubepkgRepositoryNotReady",repository="main"}', value: 1}
    - {labels: '{alertname="KubepkgRepositoryNotLoaded",repository="main"}', value: 1}
    - {labels: '{alertname="KubepkgTrustExpiring",repository="main"}', value: 1}
    - {labels: '{alertname="KubepkgReconcileErrors"}', value: 1}
    - {labels: '{alertname="KubepkgRolloutFailed",set="base"}', value: 1}
    - {labels: '{alertname="KubepkgRolloutStalled",set="base"}', value: 1}
- interval: 4m
  input_series:
  - {series: 'kubepkg_package_upgrade_available{package="db",version="1.0.1",reason="AwaitingApproval"}', values: 1x2600}
  - {series: 'kubepkg_repository_index_generated_timestamp_seconds{repository="main"}', values: -2592000x2600}
  promql_expr_test:
  - eval_time: 7d1h
    expr: count by (alertname) (ALERTS{alertstate="firing"})
    exp_samples:
    - {labels: '{alertname="KubepkgUpgradeAvailable"}', value: 1}
    - {labels: '{alertname="KubepkgIndexOld"}', value: 1}
    - {labels: '{alertname="KubepkgRepositoryStale"}', value: 1}
