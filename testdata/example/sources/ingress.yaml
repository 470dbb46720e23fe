apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata:
  name: nginx
  annotations: {kubepkg.dev/description: An ingress controller}
spec:
  version: 1.27.0
  # Providing and conflicting with one capability makes it the only ingress.
  provides: [ingress]
  conflicts: [ingress]
  rollback: {safe: true}
  variants:
  - name: default
    components:
    - name: nginx
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: ingress}
---
apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata:
  name: traefik
  annotations: {kubepkg.dev/description: An ingress controller}
spec:
  version: 3.1.0
  provides: [ingress]
  conflicts: [ingress]
  rollback: {safe: true}
  variants:
  - name: default
    components:
    - name: traefik
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: ingress}
