apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata:
  name: reports
  annotations: {kubepkg.dev/description: Reports that need an old database}
spec:
  version: 0.9.0
  variants:
  - name: default
    requires:
    - {package: postgres, version: <15}
    components:
    - name: reports
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: shop}
