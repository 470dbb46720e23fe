package intent

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// addNews gives the intents what their publishers say of them. The notes of a step are those of the whole way.
func (d *demand) addNews(ctx context.Context, intents []Intent, goal *resolve.Solution) {
	if d.Publication == nil || !d.solves() {
		return
	}
	for i := range intents {
		next := &intents[i]
		// The solver has reported a repository that it needed and could not read.
		published, _ := d.Publication(ctx, next.Source())
		next.Notices = published.About(VersionOf(next.Source()))
		if choice, isChosen := goal.Choice(next.Package); isChosen && next.Op == Apply && next.Record.LastGood() != nil {
			next.Notes = published.NotesBetween(VersionOf(next.Record.SourceOf(next.Record.LastGood())), choice.Candidate)
		}
	}
}

// Audited is an installed package of which its publisher warns.
type Audited struct {
	Package string          `json:"package"`
	Version string          `json:"version"`
	Build   int32           `json:"build,omitempty"`
	Notices []notice.Notice `json:"notices"`
	// Command, if set, leads to a version that is free of the notices which have a way out. Otherwise Obstacle may say why none does.
	Command  string `json:"command,omitempty"`
	Obstacle string `json:"obstacle,omitempty"`
}

// NoticesOf are about the version that a package last ran well or, without one, about what it is trying to run.
func NoticesOf(ctx context.Context, in Input, record *state.Record) (runs *api.PackageSource, _ []notice.Notice, _ error) {
	if runs = record.Running(); runs == nil {
		return nil, nil, nil
	}
	if good := record.LastGood(); good != nil {
		runs = record.SourceOf(good)
	}
	published, err := in.Publication(ctx, runs)
	return runs, published.About(VersionOf(runs)), err
}

// Audit also returns why it could not tell, by package.
func Audit(ctx context.Context, in Input) (audited []Audited, unknown map[string]error) {
	audited, unknown = []Audited{}, map[string]error{}
	for _, record := range in.State.Installed() {
		runs, notices, err := NoticesOf(ctx, in, record)
		if err != nil {
			unknown[record.Name] = err
		} else if len(notices) > 0 {
			a := Audited{Package: record.Name, Version: runs.Spec.Version, Build: runs.Spec.Build, Notices: notices}
			a.findWayOut(ctx, in, runs)
			audited = append(audited, a)
		}
	}
	return audited, unknown
}

// findWayOut solves each command before it names it, mildest first.
func (a *Audited) findWayOut(ctx context.Context, in Input, runs *api.PackageSource) {
	mendable := slices.DeleteFunc(slices.Clone(a.Notices), func(n notice.Notice) bool { return n.FreeIn == "" })
	if len(mendable) == 0 {
		return
	}
	published, _ := in.Publication(ctx, runs) // The notices have come from it.
	for _, wants := range a.requests(in.State, mendable) {
		d, err := newDemand(ctx, in, Request{Wants: wants})
		var way reached
		if err == nil {
			way, _, err = d.reach(ctx, nil)
		}
		if err != nil {
			a.Obstacle = cmp.Or(a.Obstacle, strings.Join(append([]string{strings.ReplaceAll(err.Error(), "\n ", ";")}, hint.Of(err)...), "; "))
			continue
		}
		choice, _ := way.goal.Choice(a.Package)
		stays := func(n notice.Notice) bool { return slices.ContainsFunc(published.About(choice.Candidate), n.Same) }
		if !slices.ContainsFunc(mendable, stays) {
			a.Command, a.Obstacle = commandFor(wants), ""
			return
		}
	}
}

func (a *Audited) requests(observed *state.State, notices []notice.Notice) [][]Want {
	own := Want{Name: a.Package, Mode: resolve.Newest}
	requests := [][]Want{{own}}
	var requirers []Want
	if graph, err := Graph(observed); err == nil {
		choice, _ := graph.Choice(a.Package)
		for _, by := range choice.RequiredBy {
			requirers = append(requirers, Want{Name: by.Name, Mode: resolve.Newest})
		}
	}
	if requirers = slices.CompactFunc(requirers, func(a, b Want) bool { return a.Name == b.Name }); len(requirers) > 0 {
		requests = append(requests, append(slices.Clone(requirers), own))
	}
	for _, n := range notices {
		// A range lets later patches in, which an exact version would not.
		requests = append(requests, []Want{{Name: a.Package, Constraint: "~" + n.FreeIn}}, []Want{{Name: a.Package, Constraint: n.FreeIn}})
	}
	all := append(requirers, own)
	for i := range all {
		all[i].Mode = resolve.Latest
	}
	return append(requests, all)
}

func commandFor(wants []Want) string {
	if wants[0].Mode == resolve.Keep {
		return "kubepkg install " + wants[0].Name + "@" + wants[0].Constraint
	}
	words := []string{"kubepkg", "upgrade"}
	for _, want := range wants {
		words = append(words, want.Name)
	}
	if wants[0].Mode == resolve.Latest {
		words = append(words, "--latest")
	}
	return strings.Join(words, " ")
}
