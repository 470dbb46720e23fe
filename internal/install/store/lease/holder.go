package lease

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube"
)

const (
	annotationKind = "kubepkg.dev/holder-kind"
	// annotationSchema reads "NUMBER IDENTITY". An older kubepkg that takes the Lease leaves it as it is.
	annotationSchema = "kubepkg.dev/holder-schema"
)

// Kind is the kind of program that holds a Lease.
type Kind string

// The kinds of holder.
const (
	CLI      Kind = "cli"
	Operator Kind = "operator"
)

// ApplyName is the Lease that guards a group's releases.
func ApplyName(group string) string { return "apply." + group }

// IntentName is the Lease that is held while a plan's Packages are written.
func IntentName(group string) string { return "intent." + group }

// Holder is a live holder of a Lease.
type Holder struct {
	Kind     Kind
	Identity string
	// Schema is the number of the CRD schema that the holder knows.
	Schema int
	// Left is how long the Lease lasts unless it is renewed.
	Left time.Duration
}

func (h *Holder) String() string {
	who, _, _ := strings.Cut(h.Identity, " #")
	if h.Kind == Operator {
		return "the operator " + who
	}
	return who
}

func read(ctx context.Context, cluster *kube.Cluster, name string) (*coordinationv1.Lease, *Holder, error) {
	stored, err := cluster.Typed.CoordinationV1().Leases(api.SystemNamespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read the Lease %s/%s: %w", api.SystemNamespace, name, err)
	}
	holder, err := holderOf(ctx, cluster, stored)
	return stored, holder, err
}

// Current returns the live holder of a Lease, or nil.
func Current(ctx context.Context, cluster *kube.Cluster, name string) (*Holder, error) {
	_, holder, err := read(ctx, cluster, name)
	return holder, err
}

// holderOf returns the live holder, or nil. It uses only the server's clock, since a client's may be wrong.
func holderOf(ctx context.Context, cluster *kube.Cluster, stored *coordinationv1.Lease) (*Holder, error) {
	identity := ptr.Deref(stored.Spec.HolderIdentity, "")
	if identity == "" {
		return nil, nil
	}
	now, err := serverTime(ctx, cluster)
	if err != nil {
		return nil, err
	}
	// Both times are cut to whole seconds, so allow one more.
	lasts := time.Duration(ptr.Deref(stored.Spec.LeaseDurationSeconds, 0)+1) * time.Second
	left := lastWritten(stored).Add(lasts).Sub(now)
	if left <= 0 {
		return nil, nil
	}
	holder := &Holder{Kind: Kind(stored.Annotations[annotationKind]), Identity: identity, Schema: 1, Left: min(left, lasts)}
	if schema, err := strconv.Atoi(strings.TrimSuffix(stored.Annotations[annotationSchema], " "+identity)); err == nil {
		holder.Schema = schema
	}
	return holder, nil
}

func lastWritten(stored *coordinationv1.Lease) time.Time {
	var last time.Time
	for _, entry := range stored.ManagedFields {
		if entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	if last.IsZero() && stored.Spec.RenewTime != nil {
		return stored.Spec.RenewTime.Time
	}
	return last
}

func serverTime(ctx context.Context, cluster *kube.Cluster) (time.Time, error) {
	address := cluster.Typed.CoordinationV1().RESTClient().Get().AbsPath("/version").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return time.Time{}, err
	}
	response, err := cluster.HTTP.Do(request)
	if err != nil {
		return time.Time{}, fmt.Errorf("read the cluster's clock: %w", err)
	}
	_ = response.Body.Close()
	if now, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		return now, nil
	}
	return time.Now(), nil
}

// RefuseOlderOperator returns an error if an operator leads that is too old for what is asked, and so would ignore it.
// A user who may not read the Lease is let through.
func RefuseOlderOperator(ctx context.Context, cluster *kube.Cluster, group string, schema int, what string) error {
	if holder, _ := Current(ctx, cluster, ApplyName(group)); holder != nil && holder.Kind == Operator && holder.Schema < schema {
		return hint.With(fmt.Errorf("%s is an older kubepkg, which would ignore %s", holder, what), "upgrade the operator to this version, and run the command again")
	}
	return nil
}
