package operator

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"
)

func (o *operator) setUpImages(mgr manager.Manager) error {
	return errors.Join(mgr.Add(manager.RunnableFunc(o.keepPolicyLabels)), o.setUpPullSecret(mgr))
}

func (o *operator) keepPolicyLabels(ctx context.Context) error {
	if o.webhook != nil {
		return o.webhook.KeepLabels(ctx)
	}
	if err := o.ImagePolicy.RemoveLabels(ctx, o.store); err != nil && ctx.Err() == nil {
		o.Log.Warn("cannot take the image policy's label from namespaces", "cause", err)
	}
	return nil
}
