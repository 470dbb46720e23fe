apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata:
  name: shop
  annotations: {kubepkg.dev/description: A web shop}
spec:
  version: 1.0.0
  rollback: {safe: true}
  variants:
  - name: default
    requires:
    - {package: postgres, version: ">=15 <17"}
    - &ingress {capability: ingress}
    - &certs {capability: api:certs.example.org/v1}
    components: &components
    - name: shop
      chart: {repository: oci://registry.example.org/charts, name: shop, version: 1.0.0}
      install: {namespace: shop}
  - name: ha
    requires:
    - package: postgres
      version: ">=15 <17"
      variant: ha
      components:
        postgres:
          values: {replicas: 3}
    - *ingress
    - *certs
    components: *components
---
apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata:
  name: shop
  annotations: {kubepkg.dev/description: A web shop}
spec:
  version: 1.1.0
  rollback: {safe: true}
  variants:
  - name: default
    requires:
    - {package: postgres, version: ">=15 <17"}
    - &ingress {capability: ingress}
    - &certs {capability: api:certs.example.org/v1}
    components: &components
    - name: shop
      chart: {repository: oci://registry.example.org/charts, name: shop, version: 1.0.0}
      install: {namespace: shop}
  - name: ha
    requires:
    - package: postgres
      version: ">=15 <17"
      variant: ha
      components:
        postgres:
          values: {replicas: 3}
    - *ingress
    - *certs
    components: *components
---
apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata:
  name: shop
  annotations: {kubepkg.dev/description: A web shop}
spec:
  version: 2.0.0
  rollback: {safe: true}
  variants:
  - name: default
    requires:
    - {package: postgres, version: ">=17"}
    - &ingress {capability: ingress}
    - &certs {capability: api:certs.example.org/v1}
    components: &components
    - name: shop
      chart: {repository: oci://registry.example.org/charts, name: shop, version: 1.0.0}
      install: {namespace: shop}
  - name: ha
    requires:
    - package: postgres
      version: ">=17"
      variant: ha
      components:
        postgres:
          values: {replicas: 3}
    - *ingress
    - *certs
    components: *components
