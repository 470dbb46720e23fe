{{- with include "kubepkg.imagePolicy" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ print $.Release.Name "-webhook" | quote }}
  namespace: {{ $.Release.Namespace | quote }}
spec:
  selector:
    {{- include "kubepkg.selector" $ | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ print $.Release.Name "-images" | quote }}
webhooks:
{{- $mode := . }}
{{- /* Updates have a webhook of their own, since its condition would slow down every new pod. */}}
{{- range $name, $operation := dict "pods" "CREATE" "updates" "UPDATE" }}
- name: {{ $name }}.images.kubepkg.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 10
  reinvocationPolicy: IfNeeded
  failurePolicy: {{ eq $mode "enforce" | ternary "Fail" "Ignore" }}
  clientConfig:
    service: {namespace: {{ $.Release.Namespace | quote }}, name: {{ print $.Release.Name "-webhook" | quote }}, path: /mutate-pods, port: 443}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/ephemeralcontainers], operations: [{{ $operation }}], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubepkg.dev/image-policy, operator: In, values: [warn, enforce]}
    {{- /* Whatever their labels say, so that the operator can start while no webhook answers. */}}
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ concat (list $.Release.Namespace "kubepkg-system") ($.Values.imagePolicyExclude | default list) | uniq | toJson }}}
  {{- if eq $operation "UPDATE" }}
  matchConditions:
  {{- /* Other updates, such as that of a finalizer, must not depend on the webhook. */}}
  - name: images-change
    expression: >-
      object.spec.containers.map(c, c.image) != oldObject.spec.containers.map(c, c.image)
      || object.spec.?initContainers.orValue([]).map(c, c.image) != oldObject.spec.?initContainers.orValue([]).map(c, c.image)
      || size(object.spec.?ephemeralContainers.orValue([])) != size(oldObject.spec.?ephemeralContainers.orValue([]))
  {{- end }}
{{- end }}
{{- end }}
