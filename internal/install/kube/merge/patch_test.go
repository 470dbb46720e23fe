package merge

import (
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func TestPredict(t *testing.T) {
	const (
		widget = "apiVersion: a.test/v1\nkind: Widget\nbody: "
		secret = "apiVersion: v1\nkind: Secret\n"
		pod    = "apiVersion: v1\nkind: Pod\nspec: "
		marks  = "metadata: {annotations: {meta.helm.sh/release-name: r}}\n"
		held   = marks + widget
		config = "apiVersion: v1\nkind: ConfigMap\n"
		hooks  = "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nwebhooks: "
		role   = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\naggregationRule: {}\nrules: "
		final  = "apiVersion: a.test/v1\nkind: Widget\nmetadata: "
	)
	for name, test := range map[string]struct {
		previous                   []string
		desired, live, field, want string
	}{
		"others' fields stay": {
			[]string{widget + "{mine: 1, old: 1}"}, widget + "{mine: 2}", widget + "{mine: 1, old: 1, theirs: 1}", "body", `{"mine":2,"theirs":1}`},
		"an object that no release has written gets all fields": {
			[]string{widget + "{mine: 1}"}, widget + "{mine: 1}", widget + "{mine: 5}", "body", `{"mine":1}`},
		"neighbouring large numbers differ": {
			nil, widget + "{id: 9007199254740993}", widget + "{id: 9007199254740992}", "body", `{"id":9007199254740993}`},
		"a null that was always null leaves a default": {
			[]string{widget + "{size: null}"}, widget + "{size: null}", widget + "{size: 3}", "body", `{"size":3}`},
		"a new null removes a field": {
			[]string{held + "{}"}, held + "{size: null}", held + "{size: 3}", "body", `{}`},
		"so does the end of a null": {
			[]string{held + "{size: null}"}, held + "{}", held + "{size: 3}", "body", `{}`},
		"a null in only a failed revision removes nothing": {
			[]string{held + "{}", held + "{size: null}"}, held + "{}", held + "{size: 3}", "body", `{"size":3}`},
		"a field that the chart did not change stays": {
			[]string{held + "{size: 1, list: [a], new: 1}"}, held + "{size: 1, list: [a], new: 2}", held + "{size: 5, list: [a, b], new: 1}",
			"body", `{"list":["a","b"],"new":2,"size":5}`},
		"a field that a failed revision changed comes back": {
			[]string{held + "{size: 1}", held + "{size: 2}"}, held + "{size: 1}", held + "{size: 2}", "body", `{"size":1}`},
		"a field that a failed revision may not have written is written": {
			[]string{held + "{size: 1}", held + "{size: 2}"}, held + "{size: 2}", held + "{size: 1}", "body", `{"size":2}`},
		"a changed list keeps what others put into its entries": {
			[]string{held + "[{name: a, size: 1, old: 1}, {name: b}]"}, held + "[{name: c}, {name: a, size: 2}]",
			held + "[{name: a, size: 1, old: 1, id: 7}, {name: b, id: 8}]", "body", `[{"name":"c"},{"id":7,"name":"a","size":2}]`},
		"entries that share a name are not mixed": {
			[]string{held + "[{name: a, port: 1}]"}, held + "[{name: a, port: 1}, {name: a, port: 2}]", held + "[{name: a, port: 1, id: 7}]",
			"body", `[{"name":"a","port":1},{"name":"a","port":2}]`},
		"others' finalizers stay": {
			[]string{final + "{finalizers: [old]}"}, final + "{finalizers: [new]}", final + "{finalizers: [old, theirs]}", "metadata", `{"finalizers":["theirs","new"]}`},
		"others' finalizers outlast the chart's last": {
			[]string{final + "{finalizers: [old]}"}, final + "{}", final + "{finalizers: [old, theirs]}", "metadata", `{"finalizers":["theirs"]}`},
		"an entry that leaves stringData stays": {
			[]string{secret + "stringData: {a: x, b: z}"}, secret + "stringData: {a: x}", secret + "data: {a: eA==, b: eg==}", "data", `{"a":"eA==","b":"eg=="}`},
		"stringData that is rendered only once stays": {
			[]string{secret + "stringData: {a: x}"}, secret + "data:", secret + "data: {a: eA==, theirs: eg==}", "data", `{"a":"eA==","theirs":"eg=="}`},
		"data that goes takes only its own keys": {
			[]string{secret + "data: {a: eA==}"}, secret, secret + "data: {a: eA==, theirs: eg==}", "data", `{"theirs":"eg=="}`},
		"a blank that was filled in stays, and a new blank is written": {
			[]string{config + "data: {ca: '', mode: x}"}, config + "data: {ca: '', mode: ''}", config + "data: {ca: pem, mode: x}", "data", `{"ca":"pem","mode":""}`},
		"an injected CA stays": {
			[]string{hooks + "[{name: a, clientConfig: {caBundle: Cg==}}]"}, hooks + "[{name: a, clientConfig: {caBundle: Cg==}}]",
			hooks + "[{name: a, clientConfig: {caBundle: eA==}}]", "webhooks", `[{"clientConfig":{"caBundle":"eA=="},"name":"a"}]`},
		"aggregated rules stay": {
			[]string{role + "[]"}, role + "[]", role + "[{verbs: [get]}]", "rules", `[{"verbs":["get"]}]`},
		"every earlier manifest counts": {
			[]string{pod + "{containers: [{name: a}, {name: b}]}", pod + "{containers: [{name: a}, {name: c}]}"},
			pod + "{containers: [{name: a}]}", pod + "{containers: [{name: a}, {name: b}, {name: c}, {name: injected}]}",
			"spec", `{"containers":[{"name":"a"},{"name":"injected"}]}`},
	} {
		t.Run(name, func(t *testing.T) {
			var previous []*unstructured.Unstructured
			for _, text := range test.previous {
				previous = append(previous, Parse(t, text)...)
			}
			result, err := Change{Previous: previous, Desired: Parse(t, test.desired)[0], Live: Parse(t, test.live)[0]}.Predict()
			Must(t, err)
			got, err := json.Marshal(result.Object[test.field])
			Must(t, err)
			Is(t, string(got), test.want)
		})
	}
}

func TestARefusalShowsNoSecretData(t *testing.T) {
	c := NewCorner(t)
	live := c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {old: CANARY123}}")[0]
	for _, broken := range []string{"data: {a: CANARY123}", "stringData: {a: [CANARY123]}", "stringData: {a: 12345678}", "type: 3, stringData: {a: CANARY123}"} {
		desired := c.Objects("{apiVersion: v1, kind: Secret, metadata: {name: s}, " + broken + "}")[0]
		for _, change := range []Change{{Desired: desired}, {Desired: desired, Live: live}} {
			_, err := DryRun(t.Context(), c.Cluster, change)
			Says(t, err, "Secret "+c.Namespace+"/s")
			Omits(t, err, "CANARY123", "Q0FOQVJZMTIz", "12345678")
		}
	}
}

func TestAnObjectThatIsThereAlreadyIsPatched(t *testing.T) {
	c := NewCorner(t)
	uid := c.Apply(ConfigMap("a", "theirs: x"))[0].GetUID()
	result, err := Apply(t.Context(), c.Cluster, Change{Desired: c.Objects(ConfigMap("a", "mine: z"))[0]})
	Must(t, err)
	Is(t, result.GetUID(), string(uid))
	Is(t, result.Object["data"], "map[mine:z theirs:x]")
}

func TestAListIsMergedWithWhatAControllerHasJustWritten(t *testing.T) {
	c := NewCorner(t)
	c.Apply(WidgetCRD("disks: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}"))
	stale := c.Apply(Widget("disks: [{name: a, size: 1, id: first}]"))[0]
	c.Patch(WidgetRef, "controller", "spec: {disks: [{name: a, size: 1, id: second}]}")
	_, err := Apply(t.Context(), c.Cluster, Change{
		Previous: c.Objects(Widget("disks: [{name: a, size: 1}]")), Desired: c.Objects(Widget("disks: [{name: a, size: 2}]"))[0], Live: stale,
	})
	Must(t, err)
	Is(t, c.Field(WidgetRef, "spec", "disks"), "[map[id:second name:a size:2]]")
}
