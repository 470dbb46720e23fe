package repocmd

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

type addOptions struct {
	trust    app.TrustFlags
	registry app.RegistryFlags
	priority int32
	interval app.Span
	secret   string
}

func newAddCmd(env *app.Env) *cobra.Command {
	var o addOptions
	cmd := &cobra.Command{
		Use:   "add NAME URL",
		Short: "Verify a repository and add it to the cluster",
		Long: `Add fetches and verifies the index, and only then stores the Repository.
Adding a name again replaces its settings, and keeps the memory of what it accepted.`,
		Example: `  kubepkg repo add main https://packages.example.org/index.yaml --public-key release.pub
  kubepkg repo add corp oci://registry.corp/kubepkg/index --root-key a.pub --root-key b.pub \
      --root-threshold 2 --priority 10 --secret kubepkg-system/corp-login`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			wanted, err := o.repository(env, args[0], args[1])
			if err != nil {
				return err
			}
			return o.add(cmd.Context(), env, wanted)
		},
	}
	o.trust.Add(cmd)
	o.registry.Add(cmd)
	cmd.Flags().Int32Var(&o.priority, "priority", 0, "of the repositories that have a package, the highest is used")
	cmd.Flags().Var(&o.interval, "interval", "how often the operator refreshes the index (default 10m)")
	cmd.Flags().StringVar(&o.secret, "secret", "", "the Secret, as `NAMESPACE/NAME`, with username and password, token, ca.crt or .dockerconfigjson")
	app.AcceptYes(cmd)
	return cmd
}

func (o *addOptions) repository(env *app.Env, name, location string) (*api.Repository, error) {
	if err := api.ValidateName(name); err != nil {
		return nil, &app.UsageError{Err: err}
	}
	if u, err := url.Parse(location); err == nil && u.User != nil {
		return nil, hint.With(app.Usagef("the URL holds credentials, which everyone who can list Repositories would see"),
			"put username and password in a Secret, and name it with --secret")
	}
	if path, local := artifact.LocalPath(location); local {
		var err error
		if location, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		env.Warn(fmt.Sprintf("%s is a path, so the operator and other machines cannot read this repository", location))
	}
	policy, err := o.trust.Policy()
	if err != nil {
		return nil, err
	}
	r := &api.Repository{ObjectMeta: metav1.ObjectMeta{Name: name}}
	r.Spec = api.RepositorySpec{URL: location, Priority: o.priority, PlainHTTPRegistries: o.registry.PlainHTTP}
	switch policy.Mode() {
	case trust.ModeUnsigned:
		r.Spec.AllowUnsigned = true
	case trust.ModeKeys:
		r.Spec.PublicKeys = policy.PublicKeys
	default:
		r.Spec.Trust = &api.Trust{RootKeys: policy.RootKeys, RootThreshold: int32(policy.RootThreshold)}
		if policy.TUF {
			r.Spec.Trust.Format = api.TrustFormatTUF
		}
	}
	if o.interval.Value > 0 {
		r.Spec.Interval = &metav1.Duration{Duration: o.interval.Value}
	}
	if policy.AllowExpired > 0 {
		r.Spec.AllowExpired = &metav1.Duration{Duration: policy.AllowExpired}
	}
	if o.secret != "" {
		secret, err := app.ParseSecretReference(o.secret)
		if err != nil {
			return nil, app.Usagef("--secret %q is not NAMESPACE/NAME", o.secret)
		}
		r.Spec.SecretRef = &secret
	}
	return r, nil
}

func (o *addOptions) add(ctx context.Context, env *app.Env, wanted *api.Repository) error {
	client, err := env.Artifacts(&o.registry, "")
	if err != nil {
		return err
	}
	if slices.Contains(client.PlainHTTP(), "*") {
		return app.Usagef("a Repository names each registry that has no TLS: use --plain-http-registry HOST[:PORT]")
	}
	if o.registry.RegistryConfig != "" && wanted.Spec.SecretRef == nil {
		env.Warn("--registry-config serves this run only; --secret keeps a login with the repository")
	}
	s, stored, err := openForWriting(ctx, env, nil)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(stored, func(r api.Repository) bool { return r.Name == wanted.Name })
	if at >= 0 {
		wanted.UID, wanted.Status = stored[at].UID, stored[at].Status
	}
	set, err := sources.Open(sources.Options{Store: s, Artifacts: client, Fresh: true, Warn: env.Warn})
	if err != nil {
		return err
	}
	status, err := set.Refresh(ctx, wanted)
	if err != nil {
		err = fmt.Errorf("repository %s: %w", wanted.Name, err)
		if _, refused := errors.AsType[*trust.Refusal](err); refused && at >= 0 && stored[at].Spec.URL != wanted.Spec.URL {
			err = hint.With(err, "if this is another repository under the old name, run `kubepkg repo remove %s` first", wanted.Name)
		}
		return err
	}
	if err := s.EnsureCRDs(ctx); err != nil {
		return err
	}
	verb, written := "Added", &api.Repository{ObjectMeta: metav1.ObjectMeta{Name: wanted.Name}, Spec: wanted.Spec}
	if at < 0 {
		err = s.Create(ctx, written)
	} else {
		verb = "Updated"
		written, err = store.Update(ctx, s, &stored[at], func(r *api.Repository) { r.Spec = wanted.Spec })
	}
	if err != nil {
		return err
	}
	for i := range status.Conditions {
		status.Conditions[i].ObservedGeneration = written.Generation
	}
	if _, err := store.UpdateStatus(ctx, s, written, func(r *api.Repository) { r.Status = status }); err != nil {
		return err
	}
	env.Out.Printf("%s repository %s: %s, %s\n", verb, wanted.Name, ui.Count(int(status.Packages), "package"), describeTrust(sources.Policy(&wanted.Spec)))
	return nil
}

func describeTrust(policy trust.Policy) string {
	switch policy.Mode() {
	case trust.ModeKeys:
		return "trusted by " + ui.Count(len(policy.PublicKeys), "key")
	case trust.ModeChain:
		return "trusted by a chain of roots"
	case trust.ModeTUF:
		return "trusted by TUF"
	}
	return "unsigned"
}
