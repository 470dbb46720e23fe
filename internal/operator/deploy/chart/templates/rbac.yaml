{{- $name := printf "%s:%s" .Release.Namespace .Release.Name }}
{{- $role := ternary "cluster-admin" $name .Values.clusterAdmin }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kubepkg.metadata" (list . dict) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- /* A binding cannot change its role, so each role has its own. */}}
  name: {{ printf "%s:%s" $name (ternary "admin" "own" .Values.clusterAdmin) | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role | quote }}}
subjects:
- {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
{{- if not .Values.clusterAdmin }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
rules:
- {apiGroups: [{{ .Values.apiGroup | quote }}], resources: ["*"], verbs: ["*"]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: ["*"]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch, create, update, patch]}
# Helm keeps its releases in Secrets.
- {apiGroups: [""], resources: [secrets, configmaps], verbs: ["*"]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch, create, update, patch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
- {apiGroups: [""], resources: [nodes, serviceaccounts], verbs: [get, list]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [list, create, patch]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, delete]}
{{- if eq .Values.backend "flux" }}
- {apiGroups: [helm.toolkit.fluxcd.io, source.toolkit.fluxcd.io, source.extensions.fluxcd.io], resources: ["*"], verbs: ["*"]}
{{- end }}
{{- if include "kubepkg.imagePolicy" . }}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [get, list, watch]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [{{ print .Release.Name "-images" | quote }}], verbs: [update]}
{{- end }}
{{- end }}
