# warning: the helmfile output leaves out PreUpgrade hooks: distro/migrate
# warning: the helmfile output leaves out healthCheckExprs: network/controller
# warning: the helmfile output leaves out privileged: network/agent
# warning: the helmfile output leaves out readyWhen: network/controller
# warning: the helmfile output leaves out upgradeCRDs: network/controller
helmDefaults:
  createNamespace: true
  wait: true
  waitForJobs: true
releases:
- chart: oci://registry.example.org/charts/controller
  labels:
    package: network
  name: network-controller
  namespace: network
  values:
  - limits:
      cpu: null
  version: 1.0.0+2
- chart: kubepkg-4d5d5d5c/agent
  labels:
    package: network
  name: agent
  namespace: network
  needs:
  - network/network-controller
  values:
  - mode: "on"
    mtu: 9007199254740993
  version: 1.0.0
- chart: kubepkg-4d5d5d5c/portal
  labels:
    package: distro
  name: portal
  namespace: portal
  needs:
  - network/agent
  version: 2.0.0
repositories:
- name: kubepkg-4d5d5d5c
  url: https://charts.example.org
