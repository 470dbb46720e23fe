# Both kinds of chart repository, components in order, a meta package between two others, and passed values.
apiVersion: kubepkg.dev/v1
kind: PackageSource
metadata: {name: network}
spec:
  version: 1.0.0
  variants:
  - name: default
    components:
    - name: agent
      chart: {repository: https://charts.example.org, name: agent, version: 1.0.0}
      install: {namespace: network, privileged: true, dependsOn: [controller]}
    - name: controller
      chart: {repository: oci://registry.example.org/charts, name: controller, version: 1.0.0+2}
      install:
        namespace: network
        releaseName: network-controller
        upgradeCRDs: CreateReplace
        healthCheckExprs: [{apiVersion: example.org/v1, kind: Pool, current: status.ready}]
        readyWhen: [{apiVersion: example.org/v1, kind: Pool, name: main, condition: Available}]
---
apiVersion: kubepkg.dev/v1beta1
kind: PackageSource
metadata: {name: base}
spec:
  variants:
  - name: default
    requires:
    - package: network
      components:
        agent: {values: {mtu: 9007199254740993, mode: "on"}}
        controller: {values: {limits: {cpu: null}}}
---
apiVersion: kubepkg.dev/v1alpha1
kind: PackageSource
metadata: {name: distro}
spec:
  version: 2.0.0
  variants:
  - name: default
    dependsOn: [base]
    components:
    - name: migrate
      chart: {repository: https://charts.example.org, name: migrate, version: 2.0.0}
      install: {namespace: portal, phase: PreUpgrade}
    - name: portal
      chart: {repository: https://charts.example.org, name: portal, version: 2.0.0}
      install: {namespace: portal}
