# warning: the argo output leaves out PreUpgrade hooks: distro/migrate
# warning: the argo output leaves out healthCheckExprs: network/controller
# warning: the argo output leaves out readyWhen: network/controller
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "0"
  labels:
    app.kubernetes.io/part-of: network
  name: network-network-controller
  namespace: argocd
spec:
  destination:
    namespace: network
    server: https://kubernetes.default.svc
  project: default
  source:
    chart: controller
    helm:
      releaseName: network-controller
      values: |
        limits:
          cpu: null
    repoURL: registry.example.org/charts
    targetRevision: 1.0.0+2
  syncPolicy:
    automated: {}
    managedNamespaceMetadata:
      labels:
        pod-security.kubernetes.io/enforce: privileged
    syncOptions:
    - CreateNamespace=true
    - ServerSideApply=true
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "1"
  labels:
    app.kubernetes.io/part-of: network
  name: network-agent
  namespace: argocd
spec:
  destination:
    namespace: network
    server: https://kubernetes.default.svc
  project: default
  source:
    chart: agent
    helm:
      releaseName: agent
      values: |
        mode: "on"
        mtu: 9007199254740993
    repoURL: https://charts.example.org
    targetRevision: 1.0.0
  syncPolicy:
    automated: {}
    managedNamespaceMetadata:
      labels:
        pod-security.kubernetes.io/enforce: privileged
    syncOptions:
    - CreateNamespace=true
    - ServerSideApply=true
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  annotations:
    argocd.argoproj.io/sync-wave: "2"
  labels:
    app.kubernetes.io/part-of: distro
  name: portal-portal
  namespace: argocd
spec:
  destination:
    namespace: portal
    server: https://kubernetes.default.svc
  project: default
  source:
    chart: portal
    helm:
      releaseName: portal
    repoURL: https://charts.example.org
    targetRevision: 2.0.0
  syncPolicy:
    automated: {}
    syncOptions:
    - CreateNamespace=true
    - ServerSideApply=true
