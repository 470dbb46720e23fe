package oracle

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// pair takes one history with both tools.
type pair struct {
	*world.World
	history
	helm         helmProgram
	theirs, ours *side
	proxy        *proxy.Proxy
	tally        *tally

	// kept are the values in the Package, and given has those of each Helm revision.
	kept  values
	given map[int]values
	// adopted is false while the release on kubepkg's side is Helm's.
	adopted bool
	// adoptionRefused has Helm make another upgrade before the next try.
	adoptionRefused bool
	// halfRemoved is set after a removal has failed. The next step then finishes it.
	halfRemoved bool
	// impatient is set once a version has been tried that takes a timeout to fail. What it left may take more.
	impatient bool
	// transcript has what was done so far.
	transcript []string
}

func newPair(t *testing.T, h history, helm helmProgram, tally *tally) *pair {
	w := world.Borrow(t)
	share(w)
	// The processes are short and many, so they had better not collect garbage or look for work on other processors.
	w.Env = []string{"GOGC=400", "GOMAXPROCS=1"}
	pair := &pair{World: w, history: h, helm: helm, tally: tally, given: map[int]values{}, adopted: h.steps[0].verb != byHelm, proxy: w.Proxy()}
	pair.proxy.NameCreated()
	w.Repo.Namespace = w.ID + "-ours"
	pair.theirs, pair.ours = newSide(w, w.ID+"-helm", h), newSide(w, w.Repo.Namespace, h)
	pair.publish()
	return pair
}

func (p *pair) publish() {
	var packages []fixture.Package
	for _, c := range p.charts {
		packed, err := artifact.Pack(c.files, name)
		p.Must(err)
		p.Must(os.WriteFile(p.Path(c.archive()), packed.Data, 0o600))
		packages = append(packages, fixture.Package{Name: name, Version: c.version, RollbackSafe: p.atomic, Components: []fixture.Component{{Archive: packed.Data}}})
	}
	p.Publish(packages...)
	spec, err := json.Marshal(p.Repo.Spec())
	p.Must(err)
	p.Apply(fmt.Sprintf("{apiVersion: %s, kind: Repository, metadata: {name: main}, spec: %s}", api.GroupVersion(p.Group), spec))
	for _, s := range p.steps {
		for _, setting := range s.settings {
			if setting.flag == "--values" {
				p.Write(setting.file(), setting.document())
			}
		}
	}
}

func (p *pair) note(format string, args ...any) {
	p.transcript = append(p.transcript, fmt.Sprintf(format, args...))
}

// follow takes the history's steps, and returns the first disagreement.
func (p *pair) follow() (disagreement string) {
	for _, s := range p.steps {
		if disagreement = p.take(p.suited(s)); disagreement != "" {
			return disagreement
		}
		if !p.together() {
			p.tally.add(totals, endedEarly)
			return ""
		}
	}
	return ""
}

func (p *pair) take(s step) (disagreement string) {
	t := &turn{step: s, helmSide: p.theirs}
	ourArgs := p.commands(t)
	p.note("%s", t.step)
	p.applyEdits(s.edits)
	if !p.together() {
		p.T.Fatalf("the same edits have left the sides apart: %s\n%s", p.apart(), strings.Join(p.transcript, "\n"))
	}
	if t.verb == byHelm {
		t.ours = p.run(p.ours, func() *world.Process { return p.startHelm(p.ours, ourArgs) })
	} else {
		t.ours = p.run(p.ours, func() *world.Process { return p.startKubepkg(ourArgs) })
	}
	p.prepareHelm(t)
	if t.helmArgs == nil {
		t.theirs = run{passage: passage{p.theirs.now, p.theirs.now}}
	} else {
		t.theirs = p.run(p.theirs, func() *world.Process { return p.startHelm(p.theirs, t.helmArgs) })
	}
	p.remember(t)
	p.tally.addTurn(t)
	if disagreement = p.judge(t); disagreement != "" || *trace {
		p.note("%s\n%s", t.ours.Result, t.theirs.Result)
	}
	return disagreement
}

func (p *pair) applyEdits(edits []edit) {
	for _, e := range edits {
		if theirs, ours := p.theirs.edit(e), p.ours.edit(e); theirs && ours {
			p.tally.add(editsMade, e.name)
			p.theirs.look()
			p.ours.look()
		}
	}
}

func (p *pair) run(s *side, start func() *world.Process) run {
	p.proxy.Reset()
	r := run{passage: passage{before: s.now}, Result: start().Wait()}
	r.writes = slices.DeleteFunc(p.proxy.Writes(), func(w proxy.Request) bool {
		isRecord := strings.Contains(w.Path+w.Created, "sh.helm.release") || path.Base(w.Path) == "secrets" && w.Created == ""
		return isRecord || !strings.Contains(w.Path, "/namespaces/"+s.namespace+"/")
	})
	s.look()
	r.after = s.now
	return r
}

// remember notes the values that kubepkg now keeps. A command that it refused has changed none.
func (p *pair) remember(t *turn) {
	before, after := t.ours.before.records, t.ours.after.records
	p.halfRemoved, p.adoptionRefused = t.verb == remove && len(after) > 0, t.verb == adopt && !t.ours.revised()
	switch {
	case len(after) == 0:
		p.kept, p.adopted = nil, true
		clear(p.given)
	case t.verb == rollback:
		p.given[after.newest().Version] = p.given[t.target]
	case t.verb != remove && t.ours.revised():
		p.kept, p.adopted = t.values, t.verb != byHelm
		p.given[before.newest().Version+1] = t.values
		if rolledBack := after.newest().Version > before.newest().Version+1; rolledBack {
			p.given[after.newest().Version] = p.given[before[before.lastGood()].Version]
		}
	case t.verb == install && t.ours.succeeded():
		p.kept = maps.Clone(t.values)
	}
}

// apart lists what differs between the two sides now.
func (p *pair) apart() []difference {
	return differences(passage{after: p.theirs.now}, passage{after: p.ours.now})
}

func (p *pair) together() bool {
	apart := p.apart()
	if len(apart) > 0 {
		p.note("the sides stay apart: %s", apart)
	}
	return len(apart) == 0
}
