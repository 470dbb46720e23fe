package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/artifact"
)

const (
	// name is that of the chart, the package and the release.
	name     = "app"
	versions = 4
)

// resource is one object of one version of a chart.
type resource struct {
	dice
	kind *kind
	name string
	hook *hook
	// policy is its resource policy, and condition what it takes for the chart to render it.
	policy, condition string
	// fails makes its pods fail.
	fails bool
}

type hook struct {
	events, policies []string
	weight           string
}

var hookEvents = []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback", "pre-delete", "post-delete"}

func newHook(d dice, k *kind) *hook {
	h := &hook{weight: pick(d, "weight", "", "", "-5", "0", "2", "10")}
	h.policies = pick(d, "policies", nil, nil, nil, []string{"before-hook-creation"}, []string{"hook-succeeded"}, []string{"hook-succeeded"}, []string{"hook-failed"},

		[]string{"hook-succeeded", "hook-failed"}, []string{"before-hook-creation", "hook-succeeded"}, []string{"before-hook-creation", "hook-failed"})
	h.events = slices.DeleteFunc(append(slices.Clone(hookEvents), "test"), func(event string) bool { return !d.percent(event, 30) })
	// A Job that is in its own way within one command could not be cleared away for Helm beforehand.
	if len(h.events) == 0 || k.runsOnce() && h.policies != nil && h.policies[0] != "before-hook-creation" {
		h.events = pick(d, "one event", []string{"pre-install", "pre-upgrade"}, []string{"post-install", "post-upgrade"}, []string{pick(d, "event", hookEvents...)})
	}
	return h
}

func (r resource) annotations() string {
	entries := []string{
		pick(r.dice, "note", "", "", "note: one", "note: two"),
		when(r.policy != "", "helm.sh/resource-policy: "+r.policy), when(r.fails && r.kind == podKind, failAnnotation),
	}
	if h := r.hook; h != nil {
		entries = append(entries, "helm.sh/hook: '"+strings.Join(h.events, ",")+"'", when(h.weight != "", "helm.sh/hook-weight: '"+h.weight+"'"),
			when(h.policies != nil, "helm.sh/hook-delete-policy: '"+strings.Join(h.policies, ",")+"'"))
	}
	return joined(entries)
}

func (r resource) manifest() string {
	annotations := r.annotations()
	metadata := fields("name: "+r.name, r.maybe("namespace", 20, "namespace: {{ .Release.Namespace }}"),
		pick(r.dice, "labels", "", "labels: {tier: front}", "labels: {tier: back}", "labels: {tier: front, chart: '{{ .Chart.Version }}'}"),
		when(annotations != "", "annotations: "+fields(annotations)))
	return strings.TrimSpace(fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: %s\n%s", r.kind.apiVersion, r.kind.name, metadata, r.kind.body(r))) + "\n"
}

// flaw is why a version fails.
type flaw string

const (
	flawless        flaw = ""
	failingHook     flaw = "a failing hook"
	refusedObject   flaw = "a refused object"
	failingTemplate flaw = "a failing template"
	crashingPod     flaw = "a crashing pod"
	failingJob      flaw = "a failing Job"
)

// takesTimeout reports whether a tool finds the flaw only by waiting in vain.
func (f flaw) takesTimeout() bool { return f == crashingPod || f == failingJob }

func newFlaw(d dice) flaw {
	switch n := d.roll("flaw", 100); {
	case n < 14:
		return failingHook
	case n < 18:
		return refusedObject
	case n < 21:
		return failingTemplate
	case n < 23:
		return crashingPod
	case n < 24:
		return failingJob
	}
	return flawless
}

// chart is one version of a seed's chart.
type chart struct {
	version   string
	flaw      flaw
	resources []resource
	files     artifact.Files
}

func newChart(d dice) chart {
	c := chart{version: fmt.Sprint(d.version, ".0.0"), resources: newResources(d)}
	own := d.of("version ", d.version).fixed()
	// A history learns little if it cannot even begin.
	if d.version > 1 || own.percent("may be flawed", 60) {
		c.addFlaw(own)
	}
	c.files = artifact.Files{
		"Chart.yaml":          fmt.Appendf(nil, "apiVersion: v2\nname: %s\nversion: %s\n", name, c.version),
		"values.yaml":         []byte(defaults(d.of("values"))),
		"templates/NOTES.txt": []byte("Version {{ .Chart.Version }} runs.\n" + when(c.flaw == failingTemplate, `{{ required "a value is missing" .Values.missing }}`)),
	}
	c.addTemplates(d)
	if d.fixed().percent("subcharts", 35) {
		c.addSubcharts(d.of("subcharts"))
	}
	return c
}

func newResources(d dice) (resources []resource) {
	var weighted []*kind
	for _, k := range kinds {
		weighted = append(weighted, slices.Repeat([]*kind{k}, k.weight)...)
	}
	count := map[*kind]int{}
	for i := range 4 + d.fixed().roll("resources", 4) {
		k := pick(d.fixed(), fmt.Sprint("kind ", i), weighted...)
		if i == 0 {
			k = configMapKind
		}
		count[k]++
		r := resource{dice: d.of("resource ", i), kind: k, name: fmt.Sprint(strings.ToLower(k.name), "-", count[k])}
		// The first is always there, since a release with no object proves little.
		if i > 0 && !r.percent("present", 75) {
			continue
		}
		if i > 0 {
			r.chooseRole()
		}
		resources = append(resources, r)
		if k == deployKind && r.fixed().percent("autoscaled", 40) && r.percent("autoscaled", 80) {
			resources = append(resources, resource{dice: r.of("autoscaler"), kind: scalerKind, name: r.name})
		}
	}
	return resources
}

// chooseRole makes the resource a hook, a kept object or a conditional one. Only some change sides between versions.
func (r *resource) chooseRole() {
	role := r.fixed()
	if role.percent("changes sides", 30) {
		role = r.dice
	}
	if role.percent("hook", r.kind.hookChance) {
		r.hook = newHook(r.of("hook"), r.kind)
	}
	if r.fixed().percent("may be kept", 25) {
		r.policy = pick(r.dice, "policy", "keep", "keep", "keep", "", "delete")
	}
	if r.fixed().percent("conditional", 20) {
		r.condition = pick(r.fixed(), "condition", ".Values.extra", ".Values.extra", ".Release.IsInstall", ".Release.IsUpgrade")
	}
}

func (c *chart) addFlaw(d dice) {
	flawed := resource{dice: d.of("flawed"), name: "flawed", fails: true}
	switch c.flaw = newFlaw(d); c.flaw {
	case failingHook:
		flawed.kind = pick(d, "kind", jobKind, podKind)
		flawed.hook = newHook(flawed.dice, flawed.kind)
		event := pick(d, "event", "install", "upgrade", "upgrade", "upgrade", "rollback", "delete")
		flawed.hook.events = []string{pick(d, "phase", "pre-", "post-") + event}
	case refusedObject:
		flawed.kind, flawed.name, flawed.fails = pick(d, "kind", configMapKind, serviceKind, widgetKind), "Not_A_Name", false
	case failingJob:
		flawed.kind = jobKind
	case crashingPod:
		if i := slices.IndexFunc(c.resources, func(r resource) bool { return r.kind.keepsPods() }); i >= 0 {
			c.resources[i].fails = true
			return
		}
		flawed.kind = deployKind
	default:
		return
	}
	c.resources = append(c.resources, flawed)
}

// addTemplates gives each resource a file of its own, a place in a shared file, or one in a List.
func (c *chart) addTemplates(d dice) {
	var listed string
	for _, r := range c.resources {
		text := r.manifest()
		if r.hook == nil && r.condition == "" && r.fixed().percent("may be listed", 25) && r.percent("listed", 80) {
			listed += "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
			continue
		}
		if r.condition != "" {
			text = "{{ if " + r.condition + " }}\n" + text + "{{ end }}\n"
		}
		file := "templates/" + cmp.Or(r.maybe("shares a file", 30, "shared"), r.name) + ".yaml"
		c.files[file] = append(c.files[file], "---\n"+text...)
	}
	if listed != "" {
		kept := d.maybe("kept List", 15, "metadata: {annotations: {helm.sh/resource-policy: keep}}\n")
		c.files["templates/list.yaml"] = []byte("apiVersion: v1\nkind: List\n" + kept + "items:\n" + listed)
	}
}

// addSubcharts adds one chart, which the parent may use twice. It shows all the values that reach it.
func (c *chart) addSubcharts(d dice) {
	dependencies := items(
		fields("name: sub", "version: 1.0.0", pick(d, "switch", "condition: sub.enabled", "condition: sub.enabled", "tags: [optional]", ""),
			d.maybe("imports", 40, "import-values: [{child: exported, parent: tree.imported}]")),
		d.maybe("alias", 60, "{name: sub, version: 1.0.0, alias: other, condition: other.enabled}"))
	c.files["Chart.yaml"] = append(c.files["Chart.yaml"], "dependencies: "+dependencies+"\n"...)
	c.files["charts/sub/Chart.yaml"] = []byte("apiVersion: v2\nname: sub\nversion: 1.0.0\n")
	c.files["charts/sub/values.yaml"] = []byte("enabled: true\ncolour: blue\nshape: round\nexported: {port: 80}\nglobal: {region: own, zone: own}\n")
	shown := resource{dice: d, name: "'{{ .Chart.Name }}-values'", kind: &kind{apiVersion: "v1", name: "ConfigMap", body: func(resource) string {
		return "data: {values: {{ toJson .Values | quote }} }"
	}}}
	if d.fixed().percent("hook", 25) {
		shown.hook = newHook(d.of("hook"), configMapKind)
	}
	c.files["charts/sub/templates/values.yaml"] = []byte(shown.manifest())
}

func (c chart) archive() string { return name + "-" + c.version + ".tgz" }

func (c chart) String() string {
	var text strings.Builder
	for _, file := range c.files.Names() {
		fmt.Fprintf(&text, "# %s/%s\n%s\n", c.version, file, strings.TrimSpace(string(c.files[file])))
	}
	return text.String()
}
