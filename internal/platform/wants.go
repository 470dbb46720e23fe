package platform

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/adopt"
	"github.com/kubepkg/kubepkg/internal/install/content/values"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/state"
	"github.com/kubepkg/kubepkg/internal/platform/file"
	"github.com/kubepkg/kubepkg/internal/platform/sops"
	"github.com/kubepkg/kubepkg/internal/resolve"
)

// completeWant says what is asked of an entry's package. It returns its manifest, and the version that it is locked at, or nil.
func (p *Platform) completeWant(ctx context.Context, in intent.Input, want *intent.Want) (*api.Package, *intent.Locked, error) {
	e, o, record := p.Entries[want.Name], p.own[want.Name], in.State.Record(want.Name)
	running, manifest := record.Running(), e.Object.DeepCopy()
	var locked *intent.Locked
	if o != nil {
		source := p.sourceOf(o, *o.at)
		locked = &intent.Locked{Name: o.name, Version: source.Spec.Version, Variant: api.DefaultVariant, Digest: state.Fingerprint(&source.Spec)}
		want.Exact = &resolve.Exact{Version: source.Spec.Version, Chart: true}
		if running != nil && resolve.Compare(intent.VersionOf(running), intent.VersionOf(source)) == 0 {
			want.Redefined = source
		}
	} else if pin := p.pinOf(e); pin != nil {
		locked = lockedOf(want.Name, *pin)
	} else if p.Adopt {
		adopting, err := adopt.Want(ctx, in, p.Cluster, intent.Want{Name: want.Name, Constraint: e.Object.Spec.Version, Variant: e.Object.Spec.Variant, Namespace: e.Namespace}, nil)
		if want.Exact = adopting.Exact; err != nil {
			return nil, nil, e.Wrap(err)
		}
	}
	if running != nil && manifest.Spec.Suspend {
		locked, want.Exact, want.Redefined = nil, nil, nil
	}
	want.Complete = func(ctx context.Context, target *intent.Target) ([]string, error) {
		return p.completeTarget(ctx, e, record, target)
	}
	if p.Adopt && record.LastGood() == nil {
		want.TakeOver = func(ctx context.Context, target *intent.Target) ([]string, error) {
			return nil, p.takeSecrets(ctx, target, record.Latest() != nil)
		}
	}
	// Whether a rollback still holds a package depends on its whole spec, which is known only for the variant that runs.
	if running != nil && running.Spec.Variant(record.RunningVariant()) != nil {
		if spec, secrets, err := p.specOf(e, running.Spec.Variant(record.RunningVariant())); err == nil {
			manifest.Spec = spec
			for _, secret := range secrets {
				// This only starts the work here, where the packages are worked on at once.
				_, _ = p.missingSecret(ctx, record, secret)
			}
		}
	}
	if p.sources.IsBundle() {
		manifest.Spec.Repository = ""
	}
	return manifest, locked, nil
}

// secret is an encrypted file, with the way to its values.
type secret struct {
	file.Secret
	decrypt func(context.Context, *sops.File) (map[string]any, error)
}

// specOf is an entry's Spec, with the Secrets of its encrypted manifests too.
func (p *Platform) specOf(e *file.Entry, variant *api.Variant) (spec api.PackageSpec, secrets []secret, _ error) {
	spec, files, err := e.Spec(variant, p.Group)
	for _, encrypted := range files {
		secrets = append(secrets, secret{encrypted, decryptValues})
	}
	if o := p.own[e.Object.Name]; o != nil {
		for _, encrypted := range encryptedManifests(o.at) {
			stored := file.SecretOf(o.name, p.Group, encrypted)
			secrets = append(secrets, secret{stored, decryptManifest})
			spec.EditOverride(o.name, func(override *api.ComponentOverride) {
				override.ValuesFrom = append(slices.Clip(override.ValuesFrom), stored.Ref)
			})
		}
	}
	if p.sources.IsBundle() {
		spec.Repository = ""
	}
	return spec, secrets, err
}

func (p *Platform) completeTarget(ctx context.Context, e *file.Entry, record *state.Record, target *intent.Target) (warnings []string, _ error) {
	target.FromPlatform = true
	variant := target.Source.Spec.Variant(target.Variant)
	if variant == nil {
		return nil, nil // The plan reports that.
	}
	spec, secrets, err := p.specOf(e, variant)
	if target.Package.Spec = spec; err != nil {
		return nil, err
	}
	for _, needed := range secrets {
		missing, err := p.missingSecret(ctx, record, needed)
		if err != nil && !p.Shown {
			return nil, e.Wrap(err)
		} else if err != nil {
			warnings = append(warnings, fmt.Sprintf("%s: %v; its values are left out", e.Object.Name, err))
		}
		if missing != nil && !slices.ContainsFunc(target.Secrets, func(other intent.ValuesSecret) bool { return other.Name == missing.Name }) {
			target.Secrets = append(target.Secrets, *missing)
		}
	}
	return warnings, nil
}

// missingSecret returns nil if the cluster has the Secret. So a file is decrypted only when it has changed. Beside an error, the Secret has no document.
func (p *Platform) missingSecret(ctx context.Context, record *state.Record, needed secret) (*intent.ValuesSecret, error) {
	once, _ := p.secrets.LoadOrStore(needed.Ref, sync.OnceValues(func() (*intent.ValuesSecret, error) {
		if p.Cluster.Core != nil {
			_, err := p.Cluster.Core.Secrets(needed.Ref.Namespace).Get(ctx, needed.Ref.Name, metav1.GetOptions{})
			if err == nil || !apierrors.IsNotFound(err) && slices.Contains(record.StoredContent(), needed.Ref.StoredDigest(record.Name)) {
				return nil, nil
			}
		}
		missing := &intent.ValuesSecret{Namespace: needed.Ref.Namespace, Name: needed.Ref.Name}
		table, err := needed.decrypt(ctx, needed.File)
		if err == nil {
			missing.Document, err = values.Encode(table)
		}
		return missing, err
	}))
	return once.(func() (*intent.ValuesSecret, error))()
}

// EncryptedFiles gives the files behind the Secrets that a target of the last plan refers to, by the Secrets' names.
// It is false if one of them is a manifest.
func (p *Platform) EncryptedFiles(target *intent.Target) (files map[string]*sops.File, areValues bool) {
	files, name := map[string]*sops.File{}, target.Package.Name
	if e := p.Entries[name]; e != nil {
		_, secrets, _ := e.Spec(target.Source.Spec.Variant(target.Variant), p.Group) // The plan was made of it.
		for _, secret := range secrets {
			files[secret.Ref.Name] = secret.File
		}
	}
	return files, p.own[name] == nil || len(p.own[name].at.encrypted) == 0
}
