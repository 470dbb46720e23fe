{{- if not (has .Values.backend (list "" "helm" "flux")) }}
{{- fail (printf "the %s backend is not supported; use helm or flux" .Values.backend) }}
{{- end }}
{{- $policy := include "kubepkg.imagePolicy" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubepkg.metadata" (list . dict) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas | int }}
  {{- if .Values.hostNetwork }}
  {{- /* A new pod cannot start beside one that has its ports. */}}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "kubepkg.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kubepkg.selector" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: operator
        {{- with .Values.image }}
        image: {{ printf "%s:%s%s" .repository (.tag | default $.Chart.AppVersion | replace "+" "_") (empty .digest | ternary "" (print "@" .digest)) | quote }}
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        args:
        - operator
        - run
        - --cache-dir=/cache
        - --metrics-bind-address=:{{ int .Values.ports.metrics }}
        - --health-probe-bind-address=:{{ int .Values.ports.probes }}
        {{- $flags := dict "api-group" .Values.apiGroup "backend" .Values.backend "values-secret" .Values.valuesSecret "mirror" .Values.mirror
            "plain-http" .Values.plainHTTP "package-workers" (int .Values.packageWorkers) "allow-unsafe-kubeconfigs" .Values.allowUnsafeKubeconfigs
            "rewrite-images" .Values.rewriteImages "image-pull-secret" .Values.imagePullSecret
            "strict-permissions" .Values.strictPermissions "retry-backoff" .Values.retry.backoff "retry-backoff-max" .Values.retry.maxBackoff }}
        {{- if $policy }}
        - --image-policy={{ $policy }}
        - {{ print "--image-policy-exclude=" (join "," .Values.imagePolicyExclude) | quote }}
        - --webhook-port={{ int .Values.ports.webhook }}
        - --webhook-service={{ .Release.Name }}-webhook
        - --webhook-secret={{ .Release.Name }}-webhook-tls
        - --webhook-config={{ .Release.Name }}-images
        {{- end }}
        {{- range $flag, $value := $flags }}
        {{- if $value }}
        - {{ printf "--%s=%v" $flag $value | quote }}
        {{- end }}
        {{- end }}
        {{- range $key, $value := .Values.namespaceLabels }}
        - {{ printf "--namespace-label=%s=%v" $key $value | quote }}
        {{- end }}
        {{- range .Values.registrySecrets }}
        - {{ print "--registry-secret=" (contains "/" . | ternary . (print $.Release.Namespace "/" .)) | quote }}
        {{- end }}
        {{- range .Values.plainHTTPRegistries }}
        - {{ print "--plain-http-registry=" . | quote }}
        {{- end }}
        env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        {{- with .Values.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: {{ int .Values.ports.metrics }} }
        - {name: probes, containerPort: {{ int .Values.ports.probes }} }
        {{- if $policy }}
        - {name: webhook, containerPort: {{ int .Values.ports.webhook }} }
        {{- end }}
        startupProbe: {httpGet: {path: /healthz, port: probes}, periodSeconds: 1, failureThreshold: 120}
        livenessProbe: {httpGet: {path: /healthz, port: probes}, timeoutSeconds: 5}
        readinessProbe: {httpGet: {path: /readyz, port: probes}, periodSeconds: 5, timeoutSeconds: 5}
        resources: {{ toJson .Values.resources }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: cache, mountPath: /cache}
        - {name: tmp, mountPath: /tmp}
      volumes:
      - {name: cache, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
      {{- $tolerations := .Values.tolerations | default list }}
      {{- if .Values.hostNetwork }}
      {{- range list "not-ready" "network-unavailable" }}
      {{- $tolerations = append $tolerations (dict "key" (print "node.kubernetes.io/" .) "operator" "Exists" "effect" "NoSchedule") }}
      {{- end }}
      {{- end }}
      {{- with $tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- range $field := list "hostNetwork" "priorityClassName" "imagePullSecrets" "nodeSelector" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "kubepkg.selector" . | nindent 18 }}
      {{- end }}
