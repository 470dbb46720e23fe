image:
  # The name that `make image` gives it. Push it to a registry that the cluster reaches, and name that here.
  repository: kubepkg
  # The chart's appVersion by default.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 2
# The limit has room for four charts that each reach the 512 MiB at which a rendering is stopped.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 2560Mi}
priorityClassName: ""
# For an operator that starts before the cluster's network. It then also tolerates nodes that are not ready.
hostNetwork: false
# Under hostNetwork these are ports of the node.
ports: {metrics: 8080, probes: 8081, webhook: 9443}
nodeSelector: {}
tolerations: []
# By default the replicas prefer different nodes.
affinity: {}
# More variables for the container, such as HTTPS_PROXY.
env: []

# Packages can hold any object. Without this, grant the ServiceAccount what yours need.
clusterAdmin: true
apiGroup: kubepkg.dev

# These change the cluster's settings, which the CLI shares. Empty leaves them as they are.
backend: ""
valuesSecret: ""
namespaceLabels: {}
mirror: ""
rewriteImages: false
imagePullSecret: ""
strictPermissions: false

# What becomes of a pod in a package's namespace whose image no package pins: off, warn or enforce.
imagePolicy: "off"
# The namespaces that the policy leaves alone, besides the release's own.
imagePolicyExclude: [kube-system, kube-public, kube-node-lease]

# Secrets with registry logins, each as NAMESPACE/NAME, or as a name in the release's namespace.
registrySecrets: []
plainHTTPRegistries: []
# Reach every registry without TLS. Deprecated: list them instead.
plainHTTP: false
# The operator's own default if it is 0.
packageWorkers: 0
retry:
  backoff: 30s
  maxBackoff: 10m
# Let the kubeconfigs of a fleet's members run programs and read files.
allowUnsafeKubeconfigs: false

# Repository objects, each as a name and the fields of its spec. They outlive the release.
repositories: []

metrics:
  service: true
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  prometheusRule:
    enabled: false
    labels: {}
    # Alert on an index that was made longer ago than this, in s, m, h or d.
    # By default KubepkgRepositoryStale fires after 168h, and KubepkgIndexOld after 30d.
    indexMaxAge: ""
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
