package fleetcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/member"
)

type addOptions struct {
	kubeconfig, context, namespace string
	labels                         []string
}

func newAddCmd(env *app.Env) *cobra.Command {
	var o addOptions
	cmd := &cobra.Command{
		Use:   "add NAME --kubeconfig FILE",
		Short: "Register a member, or give one a new kubeconfig or more labels",
		Long: `Add stores one context of the member's kubeconfig in a Secret on the hub, with the files
that it names inlined, and makes a Cluster for it. The hub is the cluster of KUBECONFIG and
--context, or of --hub-kubeconfig.`,
		Example: "  kubepkg cluster add edge-1 --kubeconfig edge-1.yaml --label env=prod --label ring=canary",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), env, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "the member's kubeconfig `file`")
	flags.StringVar(&o.context, "member-context", "", "the `name` of the member's context in it (default its current one)")
	flags.StringVar(&env.Kubeconfig, "hub-kubeconfig", "", "the hub's kubeconfig `file` (default $KUBECONFIG, then ~/.kube/config)")
	flags.StringSliceVar(&o.labels, "label", nil, "a label for sets to select it by, as `KEY=VALUE` (repeatable)")
	flags.StringVarP(&o.namespace, "namespace", "n", store.Namespace, "the hub's `namespace` for the Secret with the kubeconfig")
	_ = cmd.MarkFlagRequired("kubeconfig")
	app.AcceptYes(cmd)
	return cmd
}

func secretFor(cluster, group, namespace string) api.SecretKeyReference {
	return api.SecretKeyReference{Namespace: namespace, Name: "cluster." + cluster + "." + group, Key: api.DefaultKubeconfigKey}
}

// deleteKubeconfig deletes a Cluster's Secret, unless a user has supplied it.
func deleteKubeconfig(ctx context.Context, s *store.Store, cluster *api.Cluster) error {
	ref := cluster.Spec.KubeconfigSecretRef
	if ref != secretFor(cluster.Name, s.Group, ref.Namespace) {
		return nil
	}
	if err := client.IgnoreNotFound(s.Cluster.Typed.CoreV1().Secrets(ref.Namespace).Delete(ctx, ref.Name, metav1.DeleteOptions{})); err != nil {
		return fmt.Errorf("delete the Secret %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	return nil
}

func (o *addOptions) run(ctx context.Context, env *app.Env, name string) error {
	if err := api.ValidateName(name); err != nil {
		return &app.UsageError{Err: err}
	}
	given := labels.Set{}
	for _, label := range o.labels {
		key, value, err := app.ParseLabel(label)
		if err != nil {
			return app.Usagef("--label %q is not a Kubernetes label such as env=prod: %w", label, err)
		}
		given[key] = value
	}
	kubeconfig, err := o.selfContained(env)
	if err != nil {
		return fmt.Errorf("read the member's kubeconfig %s: %w", o.kubeconfig, err)
	}
	s, err := env.Store()
	if err != nil {
		return err
	}
	if err := s.EnsureCRDs(ctx); err != nil {
		return err
	}
	ref := secretFor(name, env.Group, o.namespace)
	err = store.InNamespace(ctx, s.Cluster, func() error {
		secret := corev1ac.Secret(ref.Name, ref.Namespace).WithData(map[string][]byte{ref.Key: kubeconfig})
		_, err := s.Cluster.Typed.CoreV1().Secrets(ref.Namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true})
		return err
	})
	if err != nil {
		return fmt.Errorf("store the kubeconfig in the Secret %s/%s: %w", ref.Namespace, ref.Name, err)
	}
	cluster, verb := &api.Cluster{}, "Updated"
	if err = s.Client.Get(ctx, client.ObjectKey{Name: name}, cluster); apierrors.IsNotFound(err) {
		verb, err = "Added", s.Create(ctx, &api.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: given}, Spec: api.ClusterSpec{KubeconfigSecretRef: ref}})
	} else if err == nil {
		earlier := cluster.DeepCopy()
		_, err = store.Update(ctx, s, cluster, func(c *api.Cluster) { c.Labels, c.Spec.KubeconfigSecretRef = labels.Merge(c.Labels, given), ref })
		if err == nil && earlier.Spec.KubeconfigSecretRef.Namespace != ref.Namespace {
			err = deleteKubeconfig(ctx, s, earlier)
		}
	}
	if err == nil {
		env.Out.Printf("%s cluster %s; %s\n", verb, name, env.Out.Advice("`kubepkg cluster list` shows whether the hub reaches it"))
	}
	return err
}

// selfContained returns the member's context alone, so that no other cluster's credentials go to the hub.
func (o *addOptions) selfContained(env *app.Env) ([]byte, error) {
	config, err := clientcmd.LoadFromFile(o.kubeconfig)
	var unreadable *fs.PathError
	if errors.As(err, &unreadable) {
		return nil, unreadable.Err
	} else if err != nil {
		// The library's error may quote credentials.
		return nil, hint.With(errors.New("it is not a kubeconfig"), "`kubectl config view --kubeconfig %s` says what is wrong with it", o.kubeconfig)
	}
	if config.CurrentContext = cmp.Or(o.context, config.CurrentContext); config.Contexts[config.CurrentContext] == nil {
		return nil, hint.With(fmt.Errorf("there is no context %q", config.CurrentContext),
			"choose one with --member-context: %s", cmp.Or(strings.Join(slices.Sorted(maps.Keys(config.Contexts)), ", "), "the file has none"))
	}
	for _, step := range []func(*clientcmdapi.Config) error{clientcmdapi.MinifyConfig, clientcmdapi.FlattenConfig, inlineTokens} {
		if err := step(config); err != nil {
			return nil, err
		}
	}
	if fields := member.Unsafe(config); len(fields) > 0 {
		env.Warn(fmt.Sprintf("the kubeconfig has %s, which the hub's operator refuses unless it runs with --%s; a ServiceAccount's token needs no such flag",
			strings.Join(fields, " and "), member.UnsafeFlag))
	}
	return clientcmd.Write(*config)
}

func inlineTokens(config *clientcmdapi.Config) error {
	for _, user := range config.AuthInfos {
		if user.TokenFile == "" {
			continue
		}
		token, err := os.ReadFile(clientcmdapi.ResolvePath(user.TokenFile, filepath.Dir(user.LocationOfOrigin)))
		if err != nil {
			return err
		}
		user.Token, user.TokenFile = strings.TrimSpace(string(token)), ""
	}
	return nil
}
