package repo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/Masterminds/semver/v3"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/bigyaml"
	"github.com/kubepkg/kubepkg/internal/repo/candidate"
	"github.com/kubepkg/kubepkg/internal/repo/notice"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// InvalidIndexError is an index that breaks the format.
type InvalidIndexError struct{ Cause error }

func (e *InvalidIndexError) Error() string { return "invalid index: " + e.Cause.Error() }
func (e *InvalidIndexError) Unwrap() error { return e.Cause }

// Hint is the next step.
func (e *InvalidIndexError) Hint() string {
	return "check that this is the index that `kubepkg repo index` wrote, unchanged"
}

// readPackage is one package, decoded and checked.
type readPackage struct {
	name, description, home string
	bulletin                notice.Bulletin
	versions                []readVersion
	// unknown are the entries with fields that this kubepkg does not know.
	unknown []Entry
}

type readVersion struct {
	Entry
	order     *semver.Version // nil if unversioned
	candidate resolve.Candidate
	// annotations are all that a directory's file has, or the few that an index carries.
	annotations map[string]string
	// file is known only in a directory.
	file string
}

// walkIndex calls visit for each package, concurrently, and may do so twice for one.
func walkIndex(text []byte, visit func(*readPackage) error) (dates trust.Dates, err error) {
	var failed error
	err = bigyaml.Walk(text, func(root bigyaml.Piece) error {
		var packages []bigyaml.Member
		if dates, packages, err = readTop(root); err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(context.Background())
		group.SetLimit(runtime.GOMAXPROCS(0))
		for _, member := range packages {
			if ctx.Err() != nil {
				break
			}
			group.Go(func() error {
				pkg, err := decodePackage(member)
				if err != nil {
					return fmt.Errorf("package %q: %w", member.Key, err)
				}
				if err := visit(pkg); err != nil {
					return visitError{err}
				}
				return nil
			})
		}
		err := group.Wait()
		if ours, ok := errors.AsType[visitError](err); ok {
			failed = ours.error
			return nil
		}
		return err
	})
	if err != nil {
		return dates, &InvalidIndexError{Cause: err}
	}
	return dates, failed
}

// visitError is a failure that is not the index's fault.
type visitError struct{ error }

func readTop(root bigyaml.Piece) (dates trust.Dates, packages []bigyaml.Member, err error) {
	members, err := root.Members()
	if err != nil {
		return dates, nil, err
	}
	var kind string
	for _, member := range members {
		switch member.Key {
		case "kind":
			err = member.Value.Decode(&kind)
		case "generated":
			err = member.Value.Decode(&dates.Generated)
		case "expires":
			err = member.Value.Decode(&dates.Expires)
		case "packages":
			packages, err = member.Value.Members()
		case "entries":
			if !slices.ContainsFunc(members, func(m bigyaml.Member) bool { return m.Key == "kind" }) {
				return dates, nil, errors.New("this is a Helm repository's index; add it with `helm repo add`, and install its charts as REPOSITORY/CHART")
			}
		default:
			_, err = member.Value.JSON(nil)
		}
		if err != nil {
			return dates, nil, fmt.Errorf("%s: %w", member.Key, err)
		}
	}
	if kind != indexKind {
		return dates, nil, fmt.Errorf("its kind is %q, not %s", kind, indexKind)
	}
	// A cluster remembers whole seconds.
	dates.Generated = dates.Generated.UTC().Truncate(1e9)
	return dates, packages, nil
}

func decodePackage(member bigyaml.Member) (*readPackage, error) {
	fields, err := member.Value.Members()
	if err != nil {
		return nil, err
	}
	pkg := &readPackage{name: member.Key}
	for _, field := range fields {
		switch field.Key {
		case "description":
			err = field.Value.Decode(&pkg.description)
		case "home":
			err = field.Value.Decode(&pkg.home)
		case "deprecated":
			err = field.Value.Decode(&pkg.bulletin.Deprecated)
		case "advisories":
			err = field.Value.Decode(&pkg.bulletin.Advisories)
		case "versions":
			err = pkg.decodeVersions(field.Value)
		}
		if err != nil {
			return nil, err
		}
	}
	return pkg, pkg.sort()
}

func (p *readPackage) decodeVersions(list bigyaml.Piece) error {
	items, err := list.Items()
	if err != nil {
		return err
	}
	p.versions = make([]readVersion, 0, len(items))
	scratch := make([]byte, 0, 4<<10)
	for _, item := range items {
		text, err := item.JSON(scratch)
		if err != nil {
			return err
		}
		if err := p.decodeVersion(text); err != nil {
			return err
		}
	}
	return nil
}

func (p *readPackage) decodeVersion(text []byte) error {
	var decoded struct {
		Entry
		Spec api.PackageSourceSpec `json:"spec"`
	}
	if err := json.Unmarshal(text, &decoded); err != nil {
		return err
	}
	entry, spec := decoded.Entry, &decoded.Spec
	order, err := api.ParseVersion(entry.Version)
	if err != nil {
		return err
	}
	if spec.Version != entry.Version || spec.Build != entry.Build {
		return fmt.Errorf("the entry %s holds the spec of %s", Label(entry.Version, entry.Build), Label(spec.Version, spec.Build))
	}
	if entry.Spec, err = json.Marshal(spec); err != nil {
		return err
	}
	if api.Digest(entry.Spec) != entry.Digest {
		return p.decodeMismatch(text)
	}
	p.versions = append(p.versions, readVersion{Entry: entry, order: order, candidate: candidate.FromSpec(spec, entry.Digest), annotations: entry.Annotations()})
	return nil
}

// decodeMismatch finds out why an entry does not have its digest.
func (p *readPackage) decodeMismatch(text []byte) error {
	// An index in JSON may have its values' keys in any order.
	if sorted, err := yaml.YAMLToJSON(text); err == nil && !bytes.Equal(sorted, text) {
		if again, err := yaml.YAMLToJSON(sorted); err == nil && bytes.Equal(again, sorted) {
			return p.decodeVersion(sorted)
		}
	}
	var entry Entry
	if err := json.Unmarshal(text, &entry); err != nil {
		return err
	}
	strict := json.NewDecoder(bytes.NewReader(entry.Spec))
	strict.DisallowUnknownFields()
	if strict.Decode(&api.PackageSourceSpec{}) == nil {
		return fmt.Errorf("version %s does not match its digest, so it was changed after it was indexed", Label(entry.Version, entry.Build))
	}
	p.unknown = append(p.unknown, entry)
	return nil
}

// sort puts the newest first, drops exact repeats, and refuses two specs for one version and build.
func (p *readPackage) sort() error {
	slices.SortStableFunc(p.versions, func(a, b readVersion) int {
		if a.order == nil || b.order == nil {
			return resolve.Compare(b.candidate, a.candidate)
		}
		return cmp.Or(b.order.Compare(a.order), cmp.Compare(b.Build, a.Build), cmp.Compare(b.Version, a.Version))
	})
	for i := 1; i < len(p.versions); i++ {
		if a, b := &p.versions[i-1], &p.versions[i]; a.Version == b.Version && a.Build == b.Build && a.Digest != b.Digest {
			if a.file != "" {
				return fmt.Errorf("%s %s is defined twice, differently: in %s and in %s", p.name, Label(a.Version, a.Build), a.file, b.file)
			}
			return fmt.Errorf("version %s is listed twice, with different specs", Label(a.Version, a.Build))
		}
	}
	p.versions = slices.CompactFunc(p.versions, func(a, b readVersion) bool { return a.Digest == b.Digest })
	return nil
}
