# How KWOK moves the node, the pods and the load balancers of a test cluster.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-up}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - {key: .status.phase, operator: NotIn, values: [Running]}
  next:
    statusTemplate: |
      phase: Running
      conditions: [{type: Ready, status: "True", reason: Simulated}]
      capacity: {cpu: "4000", memory: 8Ti, ephemeral-storage: 100Ti, pods: "50000"}
      allocatable: {cpu: "4000", memory: 8Ti, ephemeral-storage: 100Ti, pods: "50000"}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-settles}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - {key: .status.phase, operator: In, values: [Pending]}
  delay:
    durationMilliseconds: 0
    durationFrom: {expressionFrom: '.metadata.annotations["sim.test/ready-after"]'}
  next:
    statusTemplate: |
      {{ $now := Now }}
      {{ $fails := false }}
      {{ with .metadata.annotations }}{{ if eq (print (index . "sim.test/fail")) "true" }}{{ $fails = true }}{{ end }}{{ end }}
      {{ $service := eq .spec.restartPolicy "Always" }}
      {{ $ready := and $service (not $fails) }}
      phase: {{ if $service }}Running{{ else if $fails }}Failed{{ else }}Succeeded{{ end }}
      startTime: "{{ $now }}"
      conditions:
        - {type: Ready, status: "{{ if $ready }}True{{ else }}False{{ end }}", lastTransitionTime: "{{ $now }}"}
      containerStatuses:
      {{ range .spec.containers }}
        - name: "{{ .name }}"
          image: "{{ .image }}"
          ready: {{ $ready }}
          restartCount: 0
          {{ if eq .image "example.test/unpullable:1" }}
          state: {waiting: {reason: ErrImagePull, message: "simulated failure: not found"}}
          {{ else if $ready }}
          state: {running: {startedAt: "{{ $now }}"}}
          {{ else if $service }}
          state: {waiting: {reason: CrashLoopBackOff, message: simulated failure}}
          {{ else }}
          state: {terminated: {exitCode: {{ if $fails }}1{{ else }}0{{ end }}, finishedAt: "{{ $now }}"}}
          {{ end }}
      {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-goes}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - {key: .metadata.deletionTimestamp, operator: Exists}
      # KWOK deletes by name. A pod that waits for nothing goes by itself, and KWOK would hit its successor.
      - {key: '.metadata.deletionGracePeriodSeconds > 0 or .metadata.finalizers != null', operator: In, values: ["true"]}
  next:
    finalizers: {empty: true}
    delete: true
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: load-balancer-up}
spec:
  resourceRef: {apiGroup: v1, kind: Service}
  selector:
    matchExpressions:
      - {key: .spec.type, operator: In, values: [LoadBalancer]}
      - {key: .spec.loadBalancerClass, operator: DoesNotExist}
      - {key: .status.loadBalancer.ingress, operator: DoesNotExist}
  next:
    statusTemplate: |
      loadBalancer: {ingress: [{hostname: balancer.test}]}
