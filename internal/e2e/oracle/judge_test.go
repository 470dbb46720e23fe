package oracle

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
)

// prepareHelm lets the exceptions that can have Helm do as kubepkg did. All that follows is then compared in full.
func (p *pair) prepareHelm(t *turn) {
	for _, e := range exceptions {
		if e.prepares != nil && t.verb != byHelm && e.prepares(t) {
			p.except(e)
		}
	}
}

func (p *pair) except(e exception) {
	p.note("  exception: %s", e.row)
	p.tally.add(exceptionsMet, e.row)
}

// judge returns the differences that no exception covers. If there are none, it brings the sides together again.
func (p *pair) judge(t *turn) (disagreement string) {
	if t.ours.Status != 0 && t.ours.Status != 1 {
		return fmt.Sprintf("kubepkg ended with status %d", t.ours.Status)
	}
	var unexcused []string
	var met []int
	var discarded []key
	hooks, theirOrder, ourOrder := t.hookDifferences()
	for _, d := range slices.Concat(differences(t.theirs.passage, t.ours.passage), hooks, t.strayDeletions()) {
		i := slices.IndexFunc(exceptions, func(e exception) bool { return e.excuses != nil && e.excuses(t, d) })
		if i < 0 {
			unexcused = append(unexcused, d.String())
			continue
		}
		if met = append(met, i); exceptions[i].discards {
			discarded = append(discarded, d.key)
		}
	}
	t.objectsAgree = len(unexcused) == 0
	for _, aspect := range []struct{ name, theirs, ours string }{
		{"the order of the hooks", fmt.Sprint(theirOrder), fmt.Sprint(ourOrder)},
		{"the release", t.theirs.after.records.summary(), t.ours.after.records.summary()},
		{"the verdict", t.theirs.verdict(), t.ours.verdict()},
	} {
		if aspect.theirs != aspect.ours {
			unexcused = slices.Insert(unexcused, 0, fmt.Sprintf("%s\n    helm:    %s\n    kubepkg: %s", aspect.name, aspect.theirs, aspect.ours))
		}
	}
	if len(unexcused) == 0 {
		p.tally.add(totals, comparedInFull)
		for _, i := range slices.Compact(slices.Sorted(slices.Values(met))) {
			p.except(exceptions[i])
		}
		p.reunite(discarded, false)
		return ""
	}
	i := slices.IndexFunc(exceptions, func(e exception) bool { return e.explains != nil && e.explains(t) })
	if i < 0 {
		return strings.Join(unexcused, "\n")
	}
	p.tally.add(totals, endedOtherwise)
	p.except(exceptions[i])
	p.reunite(discarded, true)
	return ""
}

// reunite deletes some objects on kubepkg's side, and then makes Helm's objects like those that are there.
func (p *pair) reunite(discarded []key, withRecords bool) {
	for _, k := range discarded {
		p.ours.delete(k)
		delete(p.ours.now.objects, k)
	}
	keys := map[key]bool{}
	for _, d := range p.apart() {
		// A generated password is in a Secret and in the records, so those are copied together.
		keys[d.key], withRecords = true, withRecords || d.key.kind == secretKind.name
	}
	if withRecords {
		p.theirs.imitateRecords(p.ours.now.records)
		for k := range p.ours.now.objects {
			if k.kind == secretKind.name {
				keys[k] = true
			}
		}
	}
	for k := range keys {
		p.theirs.imitate(k, p.ours.now.objects[k])
	}
	if withRecords || len(keys) > 0 {
		p.theirs.look()
	}
}

// hooksMade lists the hooks that a run created, in order. Many are gone when it ends.
func (t *turn) hooksMade(r run) (made []key) {
	worked := slices.Concat(t.revisions(t.theirs), t.revisions(t.ours))
	for _, write := range r.writes {
		kind, name, _ := strings.Cut(write.Created, " ")
		k := key{kind, name}
		if len(worked.manifests(k)) == 0 && slices.ContainsFunc(worked, func(r record) bool { return r.hook(k) != nil }) {
			made = append(made, k)
		}
	}
	return made
}

const timesMade, deleted = "(times made)", "(deleted)"

// hookDifferences are the hooks that one side made more often, and the order of the others on each side.
func (t *turn) hookDifferences() (found []difference, theirs, ours []key) {
	theirs, ours = t.hooksMade(t.theirs), t.hooksMade(t.ours)
	for _, k := range slices.Concat(theirs, ours) {
		isIt := func(other key) bool { return other == k }
		theirRest, ourRest := slices.DeleteFunc(slices.Clone(theirs), isIt), slices.DeleteFunc(slices.Clone(ours), isIt)
		if d := (difference{k, []string{timesMade}, len(theirs) - len(theirRest), len(ours) - len(ourRest)}); d.theirs != d.ours {
			found, theirs, ours = append(found, d), theirRest, ourRest
		}
	}
	return found, theirs, ours
}

// strayDeletions are kubepkg's deletions of what no snapshot shows, such as the pods of a workload. Helm makes none.
func (t *turn) strayDeletions() (found []difference) {
	for _, write := range t.ours.writes {
		i := slices.IndexFunc(kinds, func(k *kind) bool { return k.plural == path.Base(path.Dir(write.Path)) })
		k := key{path.Base(path.Dir(write.Path)), path.Base(write.Path)}
		if i >= 0 {
			k.kind = kinds[i].name
		}
		rendered := func(r record) bool { return r.hook(k) != nil || r.objects[k] != nil }
		if write.Method == http.MethodDelete && t.ours.before.objects[k] == nil && !slices.ContainsFunc(slices.Concat(t.ours.before.records, t.ours.after.records), rendered) {
			found = append(found, difference{key: k, path: uidPath, theirs: kept, ours: deleted})
		}
	}
	return found
}
