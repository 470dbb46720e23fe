package kubetest

import "fmt"

// References to the samples, for a Corner's methods.
const (
	WidgetCRDRef = "apiextensions.k8s.io/v1 CustomResourceDefinition widgets.$NS.test"
	WidgetRef    = "$NS.test/v1 Widget one"
	WebRef       = "apps/v1 Deployment web"
)

// WidgetCRD defines Widget in $NS.test/v1 with the given properties of its spec, and any status.
func WidgetCRD(properties string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.test}
spec:
  group: $NS.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: { %s }}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
`, properties)
}

// Widget is the Widget "one" with the given fields in its spec.
func Widget(spec string) string {
	return "\napiVersion: $NS.test/v1\nkind: Widget\nmetadata: {name: one}\nspec: { " + spec + " }\n"
}

// Web is the Deployment "web", with the given annotations on its pod and further fields in its container.
func Web(annotations, container string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {sample: web, %s }}
    spec:
      containers: [{name: app, image: "example.test/app:1", %s }]
`, annotations, container)
}

// Job is a Job that is not retried, with the given annotations on itself and on its pod.
func Job(name, annotations, podAnnotations string) string {
	return fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata: {name: %s, annotations: { %s }}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: { %s }}
    spec: {restartPolicy: Never, containers: [{name: job, image: "example.test/job:1"}]}
`, name, annotations, podAnnotations)
}

// ConfigMap has the given entries.
func ConfigMap(name, data string) string {
	return "\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: { " + data + " }\n"
}

// Failing is the annotation that keeps a pod unready, or fails it if it is a Job's.
const Failing = `sim.test/fail: "true"`
