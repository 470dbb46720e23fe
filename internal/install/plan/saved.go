package plan

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/install/store"
)

const savedKind = "Plan"

// Saved is a plan in a file. It holds no value that came from a Secret.
type Saved struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Cluster is the UID of the kube-system namespace.
	Cluster           string         `json:"cluster,omitempty"`
	Group             string         `json:"group"`
	Settings          state.Settings `json:"settings"`
	StrictPermissions bool           `json:"strictPermissions,omitempty"`
	// Basis has a fingerprint of each thing in the cluster that the plan was made from.
	Basis   state.Basis   `json:"basis"`
	Changes []SavedChange `json:"changes"`
}

// SavedChange is one package of a saved plan.
type SavedChange struct {
	Package string   `json:"package"`
	Action  Action   `json:"action"`
	Reason  string   `json:"reason,omitempty"`
	After   []string `json:"after,omitempty"`
	// Untouched says that its releases are left as they are.
	Untouched bool           `json:"untouched,omitempty"`
	Target    *intent.Target `json:"target"`
	// Components has a digest of each one's chart and effective values.
	Components map[string]string `json:"components,omitempty"`
	// Disposal is what the plan's flags said about data.
	Disposal api.Disposal `json:"disposal,omitempty"`
	// Options are those of the plan's flags.
	Options api.RunOptions `json:"options,omitzero"`
	// Deletes has the UIDs of all that the change deletes. It is nil in a plan from before they were listed.
	Deletes []types.UID `json:"deletes"`
}

// Save gives the form of the plan that can be applied later.
func (p *Plan) Save(ctx context.Context, on *store.Store) (*Saved, error) {
	cluster, err := clusterID(ctx, on)
	if err != nil {
		return nil, err
	}
	saved := &Saved{
		APIVersion: api.FileVersion, Kind: savedKind, Cluster: cluster, Group: on.Group, Settings: p.Settings,
		StrictPermissions: p.strictPermissions, Basis: p.State.Basis(p.Packages()),
	}
	for _, change := range p.Changes {
		entry := SavedChange{
			Package: change.Package, Action: change.Action, Reason: change.Reason, After: change.After,
			Untouched: change.Op == intent.Leave, Target: change.Target, Components: map[string]string{},
			Disposal: change.Disposal, Options: change.Options, Deletes: change.Deleted(),
		}
		for _, step := range change.AllSteps() {
			entry.Components[step.Name()] = p.savedDigest(step)
		}
		saved.Changes = append(saved.Changes, entry)
	}
	return saved, nil
}

// clusterID is "" for a caller who may not read the kube-system namespace.
func clusterID(ctx context.Context, on *store.Store) (string, error) {
	namespace, err := on.Cluster.Typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("identify the cluster: %w", err)
	}
	return string(namespace.UID), nil
}

// Check refuses a plan that was read from file and is not whole.
func (s *Saved) Check(file string) error {
	const madeBy = "kubepkg plan NAME --save FILE"
	if err := (api.FileHeader{APIVersion: s.APIVersion, Kind: s.Kind}).Check(file, savedKind, madeBy); err != nil {
		return err
	}
	seen := map[string]bool{}
	for i, change := range s.Changes {
		if seen[change.Package] || !change.whole() {
			return hint.With(fmt.Errorf("%s: changes[%d] is damaged", file, i), "save the plan again with `%s`", madeBy)
		}
		seen[change.Package] = true
	}
	return nil
}

func (c *SavedChange) whole() bool {
	target := c.Target
	if target == nil || target.Package == nil || target.Source == nil {
		return false
	}
	return target.Package.Name == c.Package && target.Source.Name == c.Package
}
