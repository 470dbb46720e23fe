package rollout

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
)

// fleet simulates a hub and its members.
type fleet struct {
	set      *api.PackageSet
	clusters []*api.Cluster
	views    []View
	jobs     map[string]Job
	now      time.Time
	last     Decision
}

// newFleet makes clusters c0, c1 and so on, which all have the label env=prod, and c0 ring=canary too.
func newFleet(size int, rollout api.Rollout) *fleet {
	f := &fleet{jobs: map[string]Job{}, now: time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC), set: &api.PackageSet{
		ObjectMeta: metav1.ObjectMeta{Name: "base"},
		Spec:       api.PackageSetSpec{ClusterSelector: selector("env", "prod"), Rollout: &rollout},
	}}
	for i := range size {
		name := fmt.Sprintf("c%0*d", len(fmt.Sprint(size-1)), i)
		f.clusters = append(f.clusters, &api.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"env": "prod"}}})
		f.views = append(f.views, View{Link: Up, Packages: map[string]*api.Package{}})
	}
	f.clusters[0].Labels["ring"] = "canary"
	f.change("1")
	return f
}

func selector(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func (f *fleet) change(version string) {
	f.set.Spec.Packages = []api.SetPackage{{Name: "app", Spec: api.PackageSpec{Version: version}}}
	f.set.Generation++
}

func (f *fleet) input() Input {
	desired, err := Desire(f.set)
	if err != nil {
		panic(err)
	}
	var clusters []api.Cluster
	views := map[string]View{}
	for i, cluster := range f.clusters {
		clusters, views[cluster.Name] = append(clusters, *cluster), f.views[i]
	}
	observed := desired.Survey(f.set, clusters, func(cluster *api.Cluster) View { return views[cluster.Name] })
	return Input{Set: f.set, Change: desired.Change, Course: desired.Course, Clusters: observed, Jobs: f.jobs, Now: f.now}
}

// step is one reconcile. The status goes through JSON, as nothing else survives a restart.
func (f *fleet) step() {
	in := f.input()
	f.last = Decide(in)
	stored, _ := json.Marshal(f.last.Status)
	f.set.Status, f.set.Annotations = api.PackageSetStatus{}, nil
	_ = json.Unmarshal(stored, &f.set.Status)
	for i, o := range in.Clusters {
		if !f.last.Converge[o.Name] {
			continue
		}
		f.views[i].Packages = maps.Clone(f.views[i].Packages)
		for _, put := range o.Puts {
			put.SetGeneration(put.GetGeneration() + 1)
			f.views[i].Packages[put.GetName()] = put.(*api.Package)
		}
		for _, extra := range o.Extras {
			delete(f.views[i].Packages, extra.GetName())
		}
	}
}

// report is the member's operator setting the Ready condition.
func (f *fleet) report(i int, reason string) {
	if app := f.views[i].Packages["app"]; app != nil {
		status := metav1.ConditionFalse
		if reason == api.ReasonSucceeded {
			status = metav1.ConditionTrue
		}
		app.Status.Conditions = []metav1.Condition{{Type: api.ConditionReady, Status: status, Reason: reason, ObservedGeneration: app.Generation}}
	}
}

// settle lets every member succeed until nothing moves.
func (f *fleet) settle() {
	for range 2*len(f.clusters) + 2 {
		f.step()
		for i := range f.clusters {
			f.report(i, api.ReasonSucceeded)
		}
	}
}

func (f *fleet) approve() {
	f.set.Annotations = map[string]string{api.AnnotationApproved: f.set.Status.PendingApproval}
}

// running gives the version that each member is asked for, or "-".
func (f *fleet) running() string {
	var text strings.Builder
	for _, view := range f.views {
		if app := view.Packages["app"]; app != nil {
			text.WriteString(app.Spec.Version)
		} else {
			text.WriteString("-")
		}
	}
	return text.String()
}
