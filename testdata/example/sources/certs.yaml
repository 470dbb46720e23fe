apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata:
  name: certs
  annotations: {kubepkg.dev/description: Issues certificates}
spec:
  version: 1.4.0
  provides: [api:certs.example.org/v1]
  crds: [certificates.certs.example.org]
  rollback: {safe: true}
  variants:
  - name: default
    components:
    - name: certs
      chart: {repository: oci://registry.example.org/charts, name: certs, version: 1.0.0}
      install: {namespace: certs, upgradeCRDs: CreateReplace}
