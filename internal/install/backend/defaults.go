package backend

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/install/kube/merge"
)

// Defaults is the part of a Supervisor for a release that has no plan and no flags.
type Defaults struct{}

// Policy is the default.
func (Defaults) Policy() Policy { return Policy{} }

// CheckObstacles knows of none.
func (Defaults) CheckObstacles(context.Context) error { return nil }

// Overcome lets the refusal stand.
func (Defaults) Overcome(_ context.Context, _ merge.Change, refusal error) (*unstructured.Unstructured, error) {
	return nil, refusal
}
