package merge

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

// keyedList is a list with a merge key, and entries for it of which many share that key.
type keyedList struct {
	// object has %s where the list goes.
	object string
	path   []string
	// charts are the entries that a chart draws from. others are added by someone else.
	charts, others []string
	// allocated is the field that the server fills in.
	allocated string
}

const (
	podSpec   = "{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {%s}}}}"
	container = "containers: [{name: first}, {name: app, %s}]"
)

func inPod(field string, charts []string, others ...string) keyedList {
	return keyedList{object: fmt.Sprintf(podSpec, field+": %s"), path: []string{"spec", "template", "spec", field}, charts: charts, others: others}
}

func inContainer(field string, charts []string, others ...string) keyedList {
	list := inPod("containers", charts, others...)
	list.object, list.path = fmt.Sprintf(podSpec, fmt.Sprintf(container, field+": %s")), append(list.path, "1", field)
	return list
}

var keyedLists = map[string]keyedList{
	"a Service's ports": {
		object: "{apiVersion: v1, kind: Service, spec: {ports: %s}}", path: []string{"spec", "ports"}, allocated: "nodePort",
		charts: []string{"{name: a, port: 443, protocol: TCP}", "{name: b, port: 443, protocol: UDP}", "{name: c, port: 53, protocol: TCP}", "{name: d, port: 53, protocol: UDP}"},
		others: []string{"{name: x, port: 443, protocol: SCTP}", "{name: z, port: 9, protocol: TCP}"},
	},
	"a container's ports": inContainer("ports",
		[]string{"{containerPort: 53, protocol: TCP}", "{containerPort: 53, protocol: UDP}", "{containerPort: 53, protocol: UDP, name: again}", "{containerPort: 80, protocol: TCP}"},
		"{containerPort: 53, protocol: SCTP}", "{containerPort: 9, protocol: TCP}"),
	"env": inContainer("env",
		[]string{"{name: A, value: one}", "{name: A, value: two}", "{name: A, valueFrom: {fieldRef: {fieldPath: p}}}", "{name: B, value: one}", "{name: B}"},
		"{name: X, value: one}", "{name: X, value: two}"),
	"volumeMounts": inContainer("volumeMounts", []string{"{mountPath: /a, name: a}", "{mountPath: /a, name: b}", "{mountPath: /b, name: a}"}, "{mountPath: /x, name: x}"),
	"hostAliases":  inPod("hostAliases", []string{"{ip: a, hostnames: [one]}", "{ip: a, hostnames: [two, three]}", "{ip: b, hostnames: [one]}"}, "{ip: x, hostnames: [x]}"),
	"topologySpreadConstraints": inPod("topologySpreadConstraints",
		[]string{"{topologyKey: zone, whenUnsatisfiable: DoNotSchedule, maxSkew: 3}", "{topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, maxSkew: 1}"},
		"{topologyKey: rack, whenUnsatisfiable: DoNotSchedule, maxSkew: 1}"),
	"imagePullSecrets": inPod("imagePullSecrets", []string{"{name: a}", "{name: a}", "{name: b}", "{}"}, "{name: x}"),
}

func (l keyedList) with(t *testing.T, entries []string) *unstructured.Unstructured {
	return Parse(t, fmt.Sprintf(l.object, "["+strings.Join(entries, ", ")+"]"))[0]
}

func (l keyedList) of(obj *unstructured.Unstructured) []fields {
	list, _ := Lookup(obj, l.path...)
	return entriesOf(list)
}

func someOf(random *rand.Rand, all []string) []string {
	drawn := slices.Clone(all)
	random.Shuffle(len(drawn), func(i, j int) { drawn[i], drawn[j] = drawn[j], drawn[i] })
	return drawn[:random.IntN(len(drawn)+1)]
}

func TestListsComeOutAsTheChartHasThem(t *testing.T) {
	for name, list := range keyedLists {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(100) {
				random := rand.New(rand.NewPCG(seed, 0))
				old, failed, wanted, others := someOf(random, list.charts), someOf(random, list.charts), someOf(random, list.charts), someOf(random, list.others)
				previous, applied := []*unstructured.Unstructured{list.with(t, old)}, old
				switch random.IntN(3) {
				case 0:
					previous = append(previous, list.with(t, failed))
				case 1:
					previous, applied = append(previous, list.with(t, failed)), failed
				}
				live := list.with(t, slices.Concat(applied, others))
				allocations := map[string]any{}
				for i, entry := range list.of(live) {
					if list.allocated != "" {
						entry[list.allocated], allocations[nameOf(entry)] = int64(30000+i), int64(30000+i)
					}
				}
				desired := list.with(t, wanted)
				result, err := Change{Previous: previous, Desired: desired, Live: live}.Predict()
				Must(t, err)
				story := fmt.Sprintf("seed %d: from %v and %v, with %v live, to %v gave %v", seed, old, failed, list.of(live), wanted, list.of(result))

				var ours, theirs []string
				for _, entry := range list.of(result.DeepCopy()) {
					if was := allocations[nameOf(entry)]; was != nil && entry[list.allocated] != was {
						t.Fatalf("%s lost its %s; %s", entry, list.allocated, story)
					}
					delete(entry, list.allocated)
					if strings.Contains(fmt.Sprint(list.of(list.with(t, others))), fmt.Sprint(entry)) {
						theirs = append(theirs, fmt.Sprint(entry))
					} else {
						ours = append(ours, fmt.Sprint(entry))
					}
				}
				if fmt.Sprint(ours, theirs) != fmt.Sprint(list.of(desired), list.of(list.with(t, others))) {
					t.Fatal(story)
				}
				// Drift merges without the earlier manifests, and must find nothing.
				again, err := Change{Desired: desired, Live: result}.Predict()
				if Must(t, err); fmt.Sprint(list.of(again)) != fmt.Sprint(list.of(result)) {
					t.Fatalf("a second merge gave %v; %s", list.of(again), story)
				}
			}
		})
	}
}

func TestWhatOthersAddUnderTheChartsKeyStays(t *testing.T) {
	list := keyedLists["hostAliases"]
	const one, two, theirs = "{ip: a, hostnames: [one]}", "{ip: a, hostnames: [two]}", "{ip: a, hostnames: [x]}"
	for _, wanted := range [][]string{{}, {one}, {two}, {one, two}} {
		result, err := Change{
			Previous: []*unstructured.Unstructured{list.with(t, []string{one})}, Desired: list.with(t, wanted), Live: list.with(t, []string{theirs, one}),
		}.Predict()
		Must(t, err)
		Is(t, len(list.of(result)), fmt.Sprint(len(wanted)+1))
		Says(t, list.of(result), "hostnames:[x]")
	}
}

func TestPortsThatShareANumberReachTheServer(t *testing.T) {
	c := NewCorner(t)
	service := func(ports string) *unstructured.Unstructured {
		return c.Objects("{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {type: NodePort, ports: [" + ports + "]}}")[0]
	}
	tcp, both := service("{port: 443}"), service("{name: quic, port: 443, protocol: UDP}, {name: https, port: 443}")
	stale, err := Apply(t.Context(), c.Cluster, Change{Desired: tcp})
	Must(t, err)
	nodePort := c.Field("v1 Service edge", "spec", "ports", "0", "nodePort")
	c.Patch("v1 Service edge", "person", "spec: {ports: [{port: 443, name: renamed}, {port: 9, name: theirs}]}")

	live, err := Apply(t.Context(), c.Cluster, Change{Previous: []*unstructured.Unstructured{tcp}, Desired: both, Live: stale})
	Must(t, err)
	ports := keyedLists["a Service's ports"].of
	Is(t, len(ports(live)), "3")
	Is(t, fmt.Sprint(ports(live)[0]["protocol"], " ", ports(live)[1]["nodePort"], " ", ports(live)[2]["name"]), "UDP "+nodePort+" theirs")
}
