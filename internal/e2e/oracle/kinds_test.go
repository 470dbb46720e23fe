package oracle

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// customGroup has the one custom kind, and also names the storage class. All histories share both.
	customGroup = "oracle.example.test"
	// claimTemplate starts the names of the claims that StatefulSets make.
	claimTemplate = "store"
)

// kind is a kind of object that the charts render.
type kind struct {
	apiVersion, name, plural string
	// body gives what follows the metadata.
	body func(r resource) string
	// weight is how often it is chosen, and hookChance how often in a hundred it is a hook.
	weight, hookChance int
}

var (
	configMapKind = &kind{"v1", "ConfigMap", "configmaps", configMapBody, 5, 25}
	secretKind    = &kind{"v1", "Secret", "secrets", secretBody, 4, 20}
	serviceKind   = &kind{"v1", "Service", "services", serviceBody, 2, 5}
	claimKind     = &kind{"v1", "PersistentVolumeClaim", "persistentvolumeclaims", claimBody, 2, 15}
	jobKind       = &kind{"batch/v1", "Job", "jobs", jobBody, 3, 65}
	podKind       = &kind{"v1", "Pod", "pods", podBody, 2, 60}
	deployKind    = &kind{"apps/v1", "Deployment", "deployments", deploymentBody, 3, 0}
	scalerKind    = &kind{"autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", autoscalerBody, 0, 0}
	widgetKind    = &kind{customGroup + "/v1", "Widget", "widgets", widgetBody, 4, 10}

	kinds = []*kind{
		configMapKind, secretKind, serviceKind, claimKind, jobKind, podKind, deployKind, scalerKind, widgetKind,
		{"apps/v1", "StatefulSet", "statefulsets", statefulSetBody, 2, 0},
		{"apps/v1", "DaemonSet", "daemonsets", daemonSetBody, 2, 0},
		{"apps/v1", "ReplicaSet", "replicasets", replicaSetBody, 1, 0},
		{"batch/v1", "CronJob", "cronjobs", cronJobBody, 1, 0},
		{"v1", "ServiceAccount", "serviceaccounts", accountBody, 1, 40},
		{"rbac.authorization.k8s.io/v1", "Role", "roles", roleBody, 1, 30},
		{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", budgetBody, 1, 0},
	}
)

func kindNamed(name string) *kind {
	return kinds[slices.IndexFunc(kinds, func(k *kind) bool { return k.name == name })]
}

func (k *kind) resource() schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(k.apiVersion, k.name).GroupVersion().WithResource(k.plural)
}

// runsOnce reports whether Helm waits for the end of a hook of this kind.
func (k *kind) runsOnce() bool { return k == jobKind || k == podKind }

// keepsPods reports whether the kind has a controller that keeps pods running.
func (k *kind) keepsPods() bool { return k.apiVersion == "apps/v1" }

// fields writes a map in YAML's flow style, without the entries that are empty.
func fields(entries ...string) string { return "{ " + joined(entries) + " }" }

func items(entries ...string) string { return "[" + joined(entries) + "]" }

func joined(entries []string) string {
	return strings.Join(slices.DeleteFunc(entries, func(entry string) bool { return entry == "" }), ", ")
}

// probes are keys of a ConfigMap that show how a template was rendered. SELF stands for the object's name.
var probes = []string{
	`version: {{ .Chart.Version | quote }}`,
	`release: "{{ .Release.Name }} {{ .Release.Namespace }} {{ .Release.Service }} {{ .Release.Revision }}"`,
	`install: "{{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"`,
	`seen: {{ lookup "v1" "ConfigMap" .Release.Namespace "SELF" | dig "data" "seen" "0" | add1 | quote }}`,
	`first: {{ lookup "v1" "ConfigMap" .Release.Namespace "configmap-1" | dig "data" "plain" "none" | quote }}`,
	`served: {{ .Capabilities.APIVersions.Has "` + customGroup + `/v1/Widget" | quote }}`,
	`text: "{{ .Values.text }} is a {{ kindOf .Values.text }}"`,
	`tree: {{ toJson .Values.tree | quote }}`,
	`yaml: {{ pick .Values "tree" "ratio" "count" | toYaml | quote }}`,
	`has: "{{ hasKey .Values.tree "a" }} {{ hasKey .Values.tree "absent" }} {{ .Values.tree.a | default "none" }}"`,
	`size: {{ .Values.size | quote }}`,
	`rounded: {{ printf "%.0f" .Values.size | quote }}`,
	`sum: "{{ add .Values.size 1 }} {{ int64 .Values.size }} {{ mulf .Values.ratio 3 }} {{ .Values.ratio }}"`,
	`count: "{{ with .Values.count }}{{ printf "%d" . }} {{ gt . 5 }} {{ . }}{{ end }}"`,
	`blank: ""`,
	`nothing: null`,
}

func configMapBody(r resource) string {
	if r.percent("no data", 8) {
		return ""
	}
	data := []string{pick(r.dice, "plain", "plain: one", "plain: two", "")}
	for _, probe := range probes {
		name, _, _ := strings.Cut(probe, ":")
		if r.fixed().percent(name, 30) && r.percent(name, 85) {
			data = append(data, strings.ReplaceAll(probe, "SELF", r.name))
		}
	}
	return "data: " + fields(data...)
}

// generated is a password that a template makes.
const generated = `(print "` + randomPrefix + `" (randAlpha 8))`

func secretBody(r resource) string {
	password := pick(r.fixed(), "password", "", "",
		`password: {{ `+generated+` }}`,
		`{{ if .Release.IsInstall }}password: {{ `+generated+` }}{{ end }}`,
		`password: {{ lookup "v1" "Secret" .Release.Namespace "`+r.name+`" | dig "data" "password" "" | b64dec | default `+generated+` }}`)
	texts := joined([]string{pick(r.dice, "user", "user: admin", "user: root", ""), password})
	data := joined([]string{pick(r.dice, "plain", "plain: b25l", "plain: dHdv", ""), r.maybe("blank", 20, `blank: ""`)})
	return when(texts != "", "stringData: "+fields(texts)+"\n") + when(data != "", "data: "+fields(data))
}

func serviceBody(r resource) string {
	exposure := pick(r.dice, "type", "", "", "type: ClusterIP", "type: NodePort", "type: LoadBalancer")
	if r.fixed().percent("headless", 20) {
		exposure = "clusterIP: None"
	}
	return "spec: " + fields(exposure, "selector: {app: none}", "ports: "+items(
		pick(r.dice, "web", "{name: web, port: 80}", "{name: web, port: 80, targetPort: 8080}", "{name: web, port: 81}"),
		r.maybe("tcp", 60, "{name: dns-tcp, port: 53, protocol: TCP}"),
		when(r.fixed().percent("repeats", 40), r.maybe("udp", 60, "{name: dns-udp, port: 53, protocol: UDP}"))))
}

func claimBody(r resource) string {
	return "spec: " + fields("storageClassName: "+customGroup, "accessModes: [ReadWriteOnce]",
		"resources: {requests: {storage: "+pick(r.dice, "size", "1Gi", "1Gi", "1Gi", "1024Mi", "2Gi")+"}}")
}

// podSpec takes its image from the resource's dice, and all else from rest.
func podSpec(r resource, rest dice, restartPolicy string) string {
	repeats := rest.fixed().percent("repeats", 20)
	env := items(
		pick(rest, "mode", "{name: MODE, value: a}", "{name: MODE, value: b}", ""),
		rest.maybe("level", 50, "{name: LEVEL, value: '1'}"),
		when(repeats, rest.maybe("mode again", 50, "{name: MODE, value: last}")))
	ports := items(rest.maybe("tcp", 50, "{containerPort: 53, protocol: TCP}"), when(repeats, rest.maybe("udp", 50, "{containerPort: 53, protocol: UDP}")))
	main := fields("name: main", "image: example.test/main:"+pick(r.dice, "image", "v1", "v2", "v3"),
		when(env != "[]", "env: "+env), when(ports != "[]", "ports: "+ports),
		pick(rest, "resources", "", "resources: null", "resources: {}", "resources: {requests: {cpu: 0.1}}", "resources: {requests: {cpu: 1000m}}"),
		pick(rest, "args", "", "args: [one]", "args: [one, two]"))
	// The volume of a token has a random name.
	return fields("automountServiceAccountToken: false", "restartPolicy: "+restartPolicy,
		"containers: "+items(main, rest.maybe("helper", 25, "{name: helper, image: example.test/helper}")))
}

const failAnnotation = `sim.test/fail: "true"`

func podTemplate(r resource, restartPolicy string) string {
	metadata := fields("labels: {app: "+r.name+"}", when(r.fails, "annotations: "+fields(failAnnotation)))
	return "template: " + fields("metadata: "+metadata, "spec: "+podSpec(r, r.dice, restartPolicy))
}

func workloadSpec(r resource, more ...string) string {
	return "spec: " + fields(append(more, "selector: {matchLabels: {app: "+r.name+"}}", podTemplate(r, "Always"))...)
}

func replicas(r resource) string {
	return pick(r.dice, "replicas", "", "replicas: 1", "replicas: 2", "replicas: {{ .Values.replicas }}")
}

func deploymentBody(r resource) string {
	return workloadSpec(r, replicas(r), pick(r.dice, "strategy", "", "", "strategy: {type: Recreate}", "strategy: {type: RollingUpdate}",
		"strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"))
}

func statefulSetBody(r resource) string {
	claims := "volumeClaimTemplates: " + items(fields("metadata: {name: "+claimTemplate+"}", claimBody(resource{dice: r.fixed()})))
	return workloadSpec(r, replicas(r), "serviceName: none", r.fixed().maybe("claims", 30, claims),
		r.fixed().maybe("parallel", 30, "podManagementPolicy: Parallel"),
		pick(r.dice, "strategy", "", "updateStrategy: {type: OnDelete}", "updateStrategy: {type: RollingUpdate}",
			"updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}", "updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 5}}"))
}

func daemonSetBody(r resource) string {
	return workloadSpec(r, pick(r.dice, "strategy", "", "updateStrategy: {type: OnDelete}",
		"updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"))
}

func replicaSetBody(r resource) string { return workloadSpec(r, replicas(r)) }

func jobBody(r resource) string {
	return "spec: " + fields("backoffLimit: 0", podTemplate(r, "Never"))
}

func cronJobBody(r resource) string {
	// February has no 30th, so no Job is ever made.
	return "spec: " + fields("schedule: "+pick(r.dice, "schedule", "'0 0 30 2 *'", "'5 5 30 2 *'"), r.maybe("suspend", 30, "suspend: true"),
		"jobTemplate: "+fields(jobBody(r)))
}

// podBody changes only the image, as the server allows no more.
func podBody(r resource) string {
	if r.hook != nil {
		return "spec: " + podSpec(r, r.dice, "Never")
	}
	return "spec: " + podSpec(r, r.fixed(), "Always")
}

// autoscalerBody has bounds that hold every number of replicas. With no metrics, the real controller then never scales.
func autoscalerBody(r resource) string {
	return fmt.Sprintf("spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}, minReplicas: 1, maxReplicas: %d}", r.name, pick(r.dice, "most", 5, 9))
}

func widgetBody(r resource) string {
	return "spec: " + fields(
		pick(r.dice, "plain", "plain: one", "plain: two", "plain: null", ""),
		pick(r.dice, "number", "", "number: 1", "number: 1.5", "number: {{ int64 .Values.size }}"),
		pick(r.dice, "nested", "", "nested: {a: 1}", "nested: {a: 2, b: [x, z]}", "nested: {}"),
		"parts: "+items(pick(r.dice, "first", "{name: first, size: 1}", "{name: first, size: 2}", "{name: first}"),
			r.maybe("second", 50, "{name: second, size: 1}"), r.maybe("first again", 15, "{name: first, size: 9}")))
}

func accountBody(r resource) string {
	return pick(r.dice, "body", "", "automountServiceAccountToken: false", "imagePullSecrets: [{name: one}]", "imagePullSecrets: [{name: one}, {name: two}]")
}

func roleBody(r resource) string {
	return "rules: " + items("{apiGroups: [''], resources: [pods], verbs: "+pick(r.dice, "verbs", "[get]", "[get, list]")+"}",
		r.maybe("second", 50, "{apiGroups: [apps], resources: [deployments], verbs: [get]}"))
}

func budgetBody(r resource) string {
	return "spec: " + fields("selector: {matchLabels: {app: none}}", pick(r.dice, "budget", "minAvailable: 1", "maxUnavailable: 1", "maxUnavailable: 50%"))
}
