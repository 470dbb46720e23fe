package merge

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/release/object"
)

// attempts limits the retries of a write whose object was created, deleted or changed meanwhile.
const attempts = 10

// Apply makes the change and returns the object as the server has it. If nothing differs, it writes nothing.
func Apply(ctx context.Context, cluster *kube.Cluster, change Change) (*unstructured.Unstructured, error) {
	change.Desired = withName(change.Desired)
	return write(ctx, cluster, change, nil)
}

// withName names an object that has a generateName, as the server would. If the server chose the name,
// a request that is repeated after a lost reply would make a second object.
func withName(obj *unstructured.Unstructured) *unstructured.Unstructured {
	const randomLength = 5
	prefix := obj.GetGenerateName()
	if obj.GetName() != "" || prefix == "" {
		return obj
	}
	named := obj.DeepCopy()
	named.SetName(prefix[:min(len(prefix), validation.DNS1123LabelMaxLength-randomLength)] + rand.String(randomLength))
	return named
}

// DryRun returns what Apply would, and changes nothing.
func DryRun(ctx context.Context, cluster *kube.Cluster, change Change) (*unstructured.Unstructured, error) {
	return write(ctx, cluster, change, []string{metav1.DryRunAll})
}

// Validate has the server check obj as a new object, whether or not its name is taken.
func Validate(ctx context.Context, cluster *kube.Cluster, obj *unstructured.Unstructured, inNamespace string) error {
	resource, err := cluster.Resource(ctx, obj.GroupVersionKind(), inNamespace)
	if err != nil {
		return fmt.Errorf("%s: %w", object.KeyOf(obj), err)
	}
	moved := obj
	if inNamespace != obj.GetNamespace() {
		moved = obj.DeepCopy()
		moved.SetNamespace(inNamespace)
	}
	if _, err := writeOnce(ctx, resource, Change{Desired: moved}, []string{metav1.DryRunAll}); err != nil && !apierrors.IsAlreadyExists(err) {
		return refusal(obj, err)
	}
	return nil
}

func write(ctx context.Context, cluster *kube.Cluster, change Change, dryRun []string) (*unstructured.Unstructured, error) {
	desired := change.Desired
	resource, err := cluster.Resource(ctx, desired.GroupVersionKind(), desired.GetNamespace())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", object.KeyOf(desired), err)
	}
	for attempt := 1; ; attempt++ {
		result, err := writeOnce(ctx, resource, change, dryRun)
		if err == nil {
			return result, nil
		}
		if apierrors.IsInvalid(err) && change.shrinksClaim() && !change.keepsSize() {
			change.shrinkRefused = true
			continue
		}
		raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && change.Live != nil
		// The server checks quotas and ports before names, so Forbidden or Invalid can mean that the object exists.
		mayExist := change.Live == nil && dryRun == nil && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err))
		if attempt >= attempts || desired.GetName() == "" || !raced && !mayExist {
			return nil, refusal(desired, err)
		}
		live, readErr := cluster.Get(ctx, desired)
		if readErr != nil || live == nil && !raced {
			return nil, refusal(desired, err)
		}
		change.Live = live
	}
}

func writeOnce(ctx context.Context, resource dynamic.ResourceInterface, change Change, dryRun []string) (*unstructured.Unstructured, error) {
	manager, live := managerOf(change.Desired), change.Live
	if live == nil {
		return resource.Create(ctx, change.Desired, metav1.CreateOptions{FieldManager: manager, DryRun: dryRun})
	}
	patch, patchType, err := change.patch()
	if err != nil {
		return nil, fmt.Errorf("work out the patch: %w", err)
	}
	if patch != nil {
		live, err = resource.Patch(ctx, change.Desired.GetName(), patchType, patch, metav1.PatchOptions{FieldManager: manager, DryRun: dryRun})
	}
	if err != nil || dryRun != nil || manager != kube.ChartFieldManager {
		return live, err
	}
	return handFieldsToHelm(ctx, resource, live)
}

// RefusedError is the server's refusal of a write, with secrets redacted and long messages shortened.
type RefusedError struct {
	Object object.Key
	reason string
	cause  error
}

func (e *RefusedError) Error() string { return e.Object.String() + ": " + e.reason }
func (e *RefusedError) Unwrap() error { return e.cause }

func refusal(obj *unstructured.Unstructured, err error) error {
	reason := err.Error()
	var status apierrors.APIStatus
	if errors.As(err, &status) && apierrors.IsInvalid(err) && status.Status().Details != nil {
		var causes []string
		for _, cause := range status.Status().Details.Causes {
			causes = append(causes, strings.TrimPrefix(cause.Field+": "+withoutDump(cause.Message), ": "))
		}
		if len(causes) > 0 {
			reason = strings.Join(causes, "; ")
		}
	}
	if object.IsSecret(obj) {
		reason = withoutSecretData(obj, reason)
	}
	return &RefusedError{Object: object.KeyOf(obj), reason: reason, cause: err}
}

// withoutDump drops the copy of a whole structure or patch that the server puts into some messages.
func withoutDump(message string) string {
	const invalid = "Invalid value: "
	// The refusal of a change to a pod goes on with a diff of its whole spec.
	message, _, _ = strings.Cut(message, "\n")
	value, found := strings.CutPrefix(message, invalid)
	if !found {
		return message
	}
	for _, ends := range [][2]string{{`"{`, `}": `}, {"{", "}: "}, {"[", "]: "}} {
		if end := strings.LastIndex(value, ends[1]); end >= 0 && strings.HasPrefix(value, ends[0]) {
			return value[end+len(ends[1]):]
		}
	}
	return message
}

func withoutSecretData(secret *unstructured.Unstructured, text string) string {
	// Redacting shorter values would hide ordinary words.
	const shortest = 4
	for _, form := range []*unstructured.Unstructured{secret, object.WithSecretData(secret)} {
		for _, field := range []string{"data", "stringData"} {
			entries, _ := form.Object[field].(map[string]any)
			for _, value := range entries {
				if hidden := fmt.Sprint(value); len(hidden) >= shortest {
					text = strings.ReplaceAll(text, hidden, "(hidden)")
				}
			}
		}
	}
	return text
}
