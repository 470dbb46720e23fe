image: {repository: registry.test/op, tag: v9, digest: "sha256:1", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
replicas: 3
resources: {limits: {memory: 1Gi}}
nodeSelector: {disk: ssd}
tolerations: [{key: system, operator: Exists}]
affinity: {nodeAffinity: {}}
env: [{name: HTTPS_PROXY, value: "http://proxy.test"}]
clusterAdmin: false
apiGroup: acme.test
backend: flux
valuesSecret: ops/platform
namespaceLabels: {team: core}
mirror: oci://mirror.test/m
registrySecrets: [ops/login]
plainHTTPRegistries: [mirror.test]
plainHTTP: true
packageWorkers: 8
retry: {backoff: 1s, maxBackoff: 1m}
allowUnsafeKubeconfigs: true
imagePolicy: off
repositories: [{name: main, url: "https://packages.test/index.yaml", priority: 5}]
metrics:
  serviceMonitor: {enabled: true, interval: 1m, labels: {scrape: "yes"}}
  prometheusRule: {enabled: true, indexMaxAge: 2h, labels: {rules: "on"}}
  dashboard: {enabled: true, labels: {folder: ops}}
