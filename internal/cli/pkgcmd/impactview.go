package pkgcmd

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/prune"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
	"github.com/kubepkg/kubepkg/internal/install/replace"
)

// impactView is the JSON of what a change deletes, leaves behind, restarts and runs. Its keys are a contract.
type impactView struct {
	Deletes []objectView `json:"deletes,omitempty"`
	Leaves  []objectView `json:"leaves,omitempty"`
	// Replaces are deleted and made anew, and DeletesFirst go before their successors are written.
	Replaces     []string `json:"replaces,omitempty"`
	DeletesFirst []string `json:"deletesFirst,omitempty"`
	// Grows are the claims that a replaced StatefulSet makes larger.
	Grows      []string   `json:"grows,omitempty"`
	Restarts   []string   `json:"restarts,omitempty"`
	Alters     []string   `json:"alters,omitempty"`
	ChartHooks []hookView `json:"chartHooks,omitempty"`
	SkipsHooks bool       `json:"skipsHooks,omitempty"`
	// KeepsReleases are those that a removal leaves running.
	KeepsReleases []string `json:"keepsReleases,omitempty"`
}

type objectView struct {
	Object string    `json:"object"`
	UID    types.UID `json:"uid,omitempty"`
	Data   bool      `json:"data"`
	// Takes is the data that would be deleted with it.
	Takes []string `json:"takes,omitempty"`

	isCRD bool
}

type hookView struct {
	Object string `json:"object"`
	Event  string `json:"event"`
}

// shownKey blanks secrets in an object's name. Its kind is no secret, even if a secret value holds the same word.
func shownKey(key object.Key, redactor *values.Redactor) string {
	key.Namespace, key.Name = redactor.Text(key.Namespace), redactor.Text(key.Name)
	return key.String()
}

func objectViewOf(c prune.Candidate, redactor *values.Redactor) objectView {
	view := objectView{Object: shownKey(c.Key(), redactor), UID: c.Live.GetUID(), Data: c.IsData(), isCRD: object.IsCRD(c.Live)}
	for _, taken := range c.Takes {
		view.Takes = append(view.Takes, shownKey(taken, redactor))
	}
	return view
}

func impactOf(change *plan.Change, redactor *values.Redactor) impactView {
	view := impactView{SkipsHooks: change.RunsWith().NoHooks && !change.KeepsReleases()}
	for _, entry := range change.Fates {
		switch entry.Fate {
		case prune.Delete:
			view.Deletes = append(view.Deletes, objectViewOf(entry.Candidate, redactor))
		case prune.Leave, prune.Keep:
			entry.Takes = slices.DeleteFunc(slices.Clone(entry.Takes), func(data object.Key) bool {
				listed := change.Fates.Find(data)
				return listed != nil && listed.Fate == prune.Delete
			})
			view.Leaves = append(view.Leaves, objectViewOf(entry.Candidate, redactor))
		}
		for _, claim := range entry.Strands {
			if !change.Fates.Takes(claim) {
				view.Leaves = append(view.Leaves, objectView{Object: shownKey(claim, redactor), Data: true})
			}
		}
	}
	for _, claim := range change.ScaledAway {
		view.Deletes = append(view.Deletes, objectViewOf(prune.Candidate{Live: claim}, redactor))
	}
	view.addReplacements(change.Replaces, redactor)
	for _, workload := range change.Restarts {
		view.Restarts = append(view.Restarts, shownKey(workload, redactor))
	}
	for _, altered := range change.Alters {
		view.Alters = append(view.Alters, shownKey(altered, redactor))
	}
	for _, run := range change.ChartHooks {
		key := object.KeyOf(run.Object)
		key.Name = cmp.Or(key.Name, run.Object.GetGenerateName()+"*")
		view.ChartHooks = append(view.ChartHooks, hookView{Object: shownKey(key, redactor), Event: run.Event})
	}
	for _, drop := range change.Drops {
		if change.Op == intent.Remove && !change.Uninstalls() {
			view.KeepsReleases = append(view.KeepsReleases, drop.String())
		}
	}
	return view
}

func (v *impactView) addReplacements(obstacles []*replace.Obstacle, redactor *values.Redactor) {
	for _, obstacle := range obstacles {
		if obstacle.InPlace() {
			v.Replaces = append(v.Replaces, shownKey(obstacle.Key(), redactor))
		}
		for _, predecessor := range obstacle.Predecessors {
			v.DeletesFirst = append(v.DeletesFirst, shownKey(predecessor.Key(), redactor))
		}
		for _, patched := range obstacle.First {
			if object.IsData(patched) {
				v.Grows = append(v.Grows, shownKey(object.KeyOf(patched), redactor))
			}
		}
	}
	slices.Sort(v.DeletesFirst)
	v.DeletesFirst = slices.Compact(v.DeletesFirst)
}

// splitData describes the objects that hold data, and names the others. CRDs have lines of their own.
func splitData(objects []objectView) (data, others []string) {
	for _, obj := range objects {
		switch {
		case len(obj.Takes) > 0:
			data = append(data, obj.Object+", with "+strings.Join(obj.Takes, ", "))
		case obj.Data:
			data = append(data, obj.Object)
		case !obj.isCRD:
			others = append(others, obj.Object)
		}
	}
	return data, others
}
