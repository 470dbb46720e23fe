apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    pod-security.kubernetes.io/enforce: privileged
  name: base
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: shop
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  labels:
    app.kubernetes.io/part-of: base
  name: crds
  namespace: base
spec:
  insecure: true
  interval: 10m
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
  ref:
    tag: 1.0.0_build
  url: oci://plain.test/charts/crds
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  labels:
    app.kubernetes.io/part-of: base
  name: crds
  namespace: base
spec:
  chartRef:
    kind: OCIRepository
    name: crds
  install:
    crds: CreateReplace
  interval: 10m
  postRenderers:
  - kustomize:
      patches:
      - patch: |
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata:
            name: any
            annotations:
              helm.sh/resource-policy: keep
        target:
          kind: CustomResourceDefinition
  releaseName: crds
  timeout: 10m0s
  upgrade:
    crds: CreateReplace
  values:
    big: 18446744073709551615
    empty: {}
    float: 1
    interval: 10m0s
    list:
    - null
    text: <a&b>
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata:
  labels:
    app.kubernetes.io/part-of: base
  name: base-operator
  namespace: base
spec:
  interval: 10m
  url: https://charts.test/stable
---
apiVersion: v1
data:
  values.yaml: |
    limits:
      cpu: null
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/part-of: base
  name: base-operator-kubepkg-values
  namespace: base
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  labels:
    app.kubernetes.io/part-of: base
  name: base-operator
  namespace: base
spec:
  chart:
    spec:
      chart: operator
      sourceRef:
        kind: HelmRepository
        name: base-operator
      version: 2.0.0
  dependsOn:
  - name: crds
    namespace: base
  healthCheckExprs:
  - apiVersion: example.test/v1
    current: has(status.up)
    kind: Widget
  - apiVersion: example.test/v1
    current: spec.a && spec.b
    failed: spec.d
    inProgress: spec.c < 1
    kind: Gadget
  interval: 10m
  postRenderers:
  - kustomize:
      patches:
      - patch: |
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata:
            name: any
            annotations:
              helm.sh/resource-policy: keep
        target:
          kind: CustomResourceDefinition
  releaseName: base-operator
  timeout: 10m0s
  valuesFrom:
  - kind: ConfigMap
    name: base-operator-kubepkg-values
  waitStrategy:
    name: poller
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  labels:
    app.kubernetes.io/part-of: pinned
  name: db
  namespace: default
spec:
  interval: 10m
  layerSelector:
    mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
    operation: copy
  ref:
    digest: sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
    tag: 3.0.0
  url: oci://registry.test/charts/db
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  labels:
    app.kubernetes.io/part-of: pinned
  name: db
  namespace: default
spec:
  chartRef:
    kind: OCIRepository
    name: db
  dependsOn:
  - name: base-operator
    namespace: base
  interval: 10m
  postRenderers:
  - kustomize:
      patches:
      - patch: |
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata:
            name: any
            annotations:
              helm.sh/resource-policy: keep
        target:
          kind: CustomResourceDefinition
  releaseName: db
  timeout: 10m0s
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  labels:
    app.kubernetes.io/part-of: shop
  name: web
  namespace: shop
spec:
  chart:
    spec:
      chart: ./packages/web
      reconcileStrategy: Revision
      sourceRef:
        kind: GitRepository
        name: platform
        namespace: flux-system
      valuesFiles:
      - ./packages/web/base.yaml
      - ./packages/web/env/prod.yaml
  dependsOn:
  - name: base-operator
    namespace: base
  - name: db
    namespace: default
  interval: 10m
  postRenderers:
  - kustomize:
      patches:
      - patch: |
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata:
            name: any
            annotations:
              helm.sh/resource-policy: keep
        target:
          kind: CustomResourceDefinition
  releaseName: web
  timeout: 10m0s
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  labels:
    app.kubernetes.io/part-of: shop
  name: worker
  namespace: shop
spec:
  chart:
    spec:
      chart: ./packages/jobs/worker
      reconcileStrategy: Revision
      sourceRef:
        kind: GitRepository
        name: platform
        namespace: flux-system
  dependsOn:
  - name: base-operator
    namespace: base
  - name: db
    namespace: default
  interval: 10m
  postRenderers:
  - kustomize:
      patches:
      - patch: |
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata:
            name: any
            annotations:
              helm.sh/resource-policy: keep
        target:
          kind: CustomResourceDefinition
  releaseName: worker
  timeout: 10m0s
