package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/plan"
	"github.com/kubepkg/kubepkg/internal/install/pullsecret"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

const (
	labelPodSecurity = "pod-security.kubernetes.io/enforce"
	privileged       = "privileged"
)

// namespaceState is what is known of a namespace beforehand.
type namespaceState int

const (
	namespaceUnknown namespaceState = iota
	// namespaceExists is not even read, if there is no label to give.
	namespaceExists
	// namespaceMissing is created without being read first. It is no error if it exists after all.
	namespaceMissing
)

// namespaces makes and labels the namespaces of components.
type namespaces struct {
	client corev1client.NamespaceInterface
	// labels are the platform's, for every namespace.
	labels map[string]string
	// prepare adds to the metadata of one that is about to be made, and furnish puts into one what its pods need.
	prepare func(*metav1.ObjectMeta)
	furnish func(ctx context.Context, name string) error
}

func newNamespaces(runner *Runner, settings state.Settings, change *plan.Change) namespaces {
	return namespaces{
		client: runner.store.Cluster.Typed.CoreV1().Namespaces(), labels: settings.NamespaceLabels,
		prepare: func(metadata *metav1.ObjectMeta) {
			if prepare := runner.options.PrepareNamespace; prepare != nil {
				prepare(metadata, change.Source())
			}
		},
		furnish: func(ctx context.Context, name string) error {
			return pullsecret.Copy(ctx, runner.store, settings.ImagePullSecret, name)
		},
	}
}

// ensure makes a component's namespace, and gives it its labels and the image pull Secret.
func (n namespaces) ensure(ctx context.Context, install *api.Install, known namespaceState) error {
	if err := n.makeAndLabel(ctx, install, known); err != nil {
		return err
	}
	return n.furnish(ctx, install.Namespace)
}

func (n namespaces) makeAndLabel(ctx context.Context, install *api.Install, known namespaceState) error {
	wanted := map[string]string{}
	maps.Copy(wanted, n.labels)
	if install.Privileged {
		wanted[labelPodSecurity] = privileged
	}
	if len(wanted) == 0 && known == namespaceExists {
		return nil
	}
	live, err := n.getOrCreate(ctx, install, wanted, known)
	if apierrors.IsForbidden(err) && len(wanted) == 0 && known == namespaceUnknown {
		// Rights inside a namespace need not include reading it. If it is missing, the first write says so.
		return nil
	}
	if err != nil {
		return fmt.Errorf("prepare the namespace %s: %w", install.Namespace, err)
	}
	missing, annotations := map[string]*string{}, map[string]*string{}
	for key, value := range wanted {
		if current, has := live.Labels[key]; !has || current != value {
			missing[key] = &value
		}
	}
	switch {
	case install.Privileged && missing[labelPodSecurity] != nil:
		// The annotation says that the label is ours to take away again.
		annotations[api.AnnotationPodSecurity] = new(privileged)
	case !install.Privileged && live.Annotations[api.AnnotationPodSecurity] != "":
		// The platform's label must not take away what a privileged component in the same namespace needs.
		delete(missing, labelPodSecurity)
	}
	return n.patch(ctx, install.Namespace, missing, annotations)
}

func (n namespaces) getOrCreate(ctx context.Context, install *api.Install, labels map[string]string, known namespaceState) (*corev1.Namespace, error) {
	if known != namespaceMissing {
		if live, err := n.client.Get(ctx, install.Namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return live, err
		}
	}
	// Helm gives the namespaces that it creates this label, and charts' network policies select by it.
	all := map[string]string{"name": install.Namespace}
	maps.Copy(all, labels)
	wanted := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: install.Namespace, Labels: all, Annotations: map[string]string{release.AnnotationResourcePolicy: release.PolicyKeep},
	}}
	if install.Privileged {
		wanted.Annotations[api.AnnotationPodSecurity] = privileged
	}
	n.prepare(&wanted.ObjectMeta)
	live, err := n.client.Create(ctx, wanted, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return n.client.Get(ctx, install.Namespace, metav1.GetOptions{})
	}
	return live, err
}

// unprivilege takes our pod security label from namespaces, and puts the platform's back.
func (n namespaces) unprivilege(ctx context.Context, names []string) error {
	var usual *string
	if level, set := n.labels[labelPodSecurity]; set {
		usual = &level
	}
	return kube.Each(names, func(_ int, name string) error {
		live, err := n.client.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && live.Annotations[api.AnnotationPodSecurity] != privileged {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read the namespace %s: %w", name, err)
		}
		return n.patch(ctx, name, map[string]*string{labelPodSecurity: usual}, map[string]*string{api.AnnotationPodSecurity: nil})
	})
}

// patch sets labels and annotations, where nil removes one. Without labels it does nothing.
func (n namespaces) patch(ctx context.Context, name string, labels, annotations map[string]*string) error {
	if len(labels) == 0 {
		return nil
	}
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": labels, "annotations": annotations}})
	if err == nil {
		_, err = n.client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("label the namespace %s: %w", name, err)
	}
	return nil
}
