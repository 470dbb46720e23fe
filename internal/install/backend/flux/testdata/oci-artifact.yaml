record:
  objects:
  - apiVersion: source.toolkit.fluxcd.io/v1
    kind: OCIRepository
    metadata:
      annotations:
        kubepkg.dev/release: shop/web.v2
      labels:
        kubepkg.dev/group: example.test
        kubepkg.dev/package: shop
      name: web-v2-ca162d7515
      namespace: shop
    spec:
      ignore: '!*'
      interval: 10m
      layerSelector:
        mediaType: application/vnd.cncf.flux.content.v1.tar+gzip
        operation: extract
      ref:
        digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      url: oci://registry.test/charts/web
  - apiVersion: source.extensions.fluxcd.io/v1beta1
    kind: ArtifactGenerator
    metadata:
      annotations:
        kubepkg.dev/release: shop/web.v2
      labels:
        kubepkg.dev/group: example.test
        kubepkg.dev/package: shop
      name: web-v2-58b67e22e2
      namespace: shop
    spec:
      artifacts:
      - copy:
        - from: '@tree/web/**'
          to: '@artifact/chart/'
        name: web-v2-58b67e22e2
      sources:
      - alias: tree
        kind: OCIRepository
        name: web-v2-ca162d7515
  - apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      annotations:
        kubepkg.dev/release: shop/web.v2
      labels:
        kubepkg.dev/group: example.test
        kubepkg.dev/package: shop
      name: web.v2
      namespace: shop
    spec:
      chartRef:
        kind: ExternalArtifact
        name: web-v2-58b67e22e2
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
