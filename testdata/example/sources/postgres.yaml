apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata:
  name: postgres
  annotations: {kubepkg.dev/description: A database}
spec:
  version: 14.9.0
  variants:
  - name: default
    components:
    - name: postgres
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: data}
  - name: ha
    components:
    - name: postgres
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: data}
    - name: pooler
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: data, dependsOn: [postgres]}
---
apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata:
  name: postgres
  annotations: {kubepkg.dev/description: A database}
spec:
  version: 16.2.0
  variants:
  - name: default
    components:
    - name: postgres
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: data}
  - name: ha
    components:
    - name: postgres
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: data}
    - name: pooler
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: data, dependsOn: [postgres]}
---
apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata:
  name: postgres
  annotations: {kubepkg.dev/description: A database}
spec:
  version: 17.0.0
  variants:
  - name: default
    components:
    - name: postgres
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: data}
  - name: ha
    components:
    - name: postgres
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: data}
    - name: pooler
      chart: {repository: oci://registry.example.org/charts, name: app, version: 1.0.0}
      install: {namespace: data, dependsOn: [postgres]}
