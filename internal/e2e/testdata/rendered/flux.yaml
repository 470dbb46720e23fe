# warning: the flux output leaves out PreUpgrade hooks: distro/migrate
# warning: the flux output leaves out readyWhen: network/controller
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    pod-security.kubernetes.io/enforce: privileged
  name: network
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: portal
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  labels:
    app.kubernetes.io/part-of: network
  name: network-controller
  namespace: network
spec:
  interval: 10m
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
  ref:
    tag: 1.0.0_2
  url: oci://registry.example.org/charts/controller
---
apiVersion: v1
data:
  values.yaml: |
    limits:
      cpu: null
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/part-of: network
  name: network-controller-kubepkg-values
  namespace: network
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  labels:
    app.kubernetes.io/part-of: network
  name: network-controller
  namespace: network
spec:
  chartRef:
    kind: OCIRepository
    name: network-controller
  healthCheckExprs:
  - apiVersion: example.org/v1
    current: status.ready
    kind: Pool
  interval: 10m
  releaseName: network-controller
  upgrade:
    crds: CreateReplace
  valuesFrom:
  - kind: ConfigMap
    name: network-controller-kubepkg-values
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  labels:
    app.kubernetes.io/part-of: network
  name: agent
  namespace: network
spec:
  interval: 10m
  url: https://charts.example.org
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  labels:
    app.kubernetes.io/part-of: network
  name: agent
  namespace: network
spec:
  chart:
    spec:
      chart: agent
      sourceRef:
        kind: HelmRepository
        name: agent
      version: 1.0.0
  dependsOn:
  - name: network-controller
    namespace: network
  interval: 10m
  releaseName: agent
  values:
    mode: "on"
    mtu: 9007199254740993
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  labels:
    app.kubernetes.io/part-of: distro
  name: portal
  namespace: portal
spec:
  interval: 10m
  url: https://charts.example.org
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  labels:
    app.kubernetes.io/part-of: distro
  name: portal
  namespace: portal
spec:
  chart:
    spec:
      chart: portal
      sourceRef:
        kind: HelmRepository
        name: portal
      version: 2.0.0
  dependsOn:
  - name: agent
    namespace: network
  interval: 10m
  releaseName: portal
