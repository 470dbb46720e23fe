record:
  chartName: web
  chartVersion: 1.0.0
  kubeVersion: '>=1.29'
  objects:
  - apiVersion: source.toolkit.fluxcd.io/v1
    kind: OCIRepository
    metadata:
      annotations:
        kubepkg.dev/release: shop/web.v2
      labels:
        example.test/privileged: "true"
        kubepkg.dev/group: example.test
        kubepkg.dev/package: shop
      name: web-v2-df2df198c2
      namespace: shop
    spec:
      insecure: true
      interval: 10m
      layerSelector:
        mediaType: application/vnd.cncf.helm.chart.content.v1.tar+gzip
        operation: copy
      ref:
        digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      url: oci://registry.test/charts/web
  - apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      annotations:
        kubepkg.dev/release: shop/web.v2
      labels:
        example.test/privileged: "true"
        kubepkg.dev/group: example.test
        kubepkg.dev/package: shop
      name: web.v2
      namespace: shop
    spec:
      chartRef:
        kind: OCIRepository
        name: web-v2-df2df198c2
      healthCheckExprs:
      - apiVersion: example.test/v1
        current: has(status.up)
        kind: Widget
      - apiVersion: example.test/v1
        current: spec.a && spec.b
        failed: spec.d
        inProgress: spec.c < 1
        kind: Gadget
      install:
        crds: CreateReplace
      interval: 10m
      maxHistory: 20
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
      releaseName: web.v2
      timeout: 5m0s
      upgrade:
        crds: CreateReplace
      values:
        big: 9007199254740993
        empty: {}
        float: 1
        interval: 10m0s
        list: []
        status: {}
        text: <a&b>
      waitStrategy:
        name: legacy
warnings:
- Flux ignores the healthCheckExprs of component web under waitStrategy legacy
