package operatorcmd

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/operator/imagepolicy"
)

func addPolicyFlags(flags *pflag.FlagSet, policy *imagepolicy.Options) {
	policy.Mode = imagepolicy.Off
	flags.Func("image-policy", "the `mode` for pods whose images no package pins: off (the default), warn or enforce", func(mode string) error {
		if policy.Mode = imagepolicy.Mode(mode); !slices.Contains([]imagepolicy.Mode{imagepolicy.Off, imagepolicy.Warn, imagepolicy.Enforce}, policy.Mode) {
			return errors.New("use off, warn or enforce")
		}
		return nil
	})
	flags.StringSliceVar(&policy.Exclude, "image-policy-exclude", []string{"kube-system", "kube-public", "kube-node-lease"},
		"the `namespaces` that the image policy leaves alone, besides the operator's own")
	flags.IntVar(&policy.Port, "webhook-port", 9443, "serve the image policy on this `port`")
	flags.StringVar(&policy.Namespace, "webhook-namespace", "", "the `namespace` of the webhook's Service and Secret (default $POD_NAMESPACE)")
	flags.StringVar(&policy.Service, "webhook-service", "kubepkg-webhook", "the `name` of the Service by which the API server reaches the webhook")
	flags.StringVar(&policy.Secret, "webhook-secret", "kubepkg-webhook-tls", "the `name` of the Secret that the webhook keeps its certificate in")
	flags.StringVar(&policy.Config, "webhook-config", "kubepkg-images", "the `name` of the MutatingWebhookConfiguration that gets the certificate's authority")
}

func checkPolicyFlags(policy *imagepolicy.Options) error {
	if policy.Namespace = cmp.Or(policy.Namespace, os.Getenv("POD_NAMESPACE")); policy.IsOn() && policy.Namespace == "" {
		return app.Usagef("--image-policy=%s needs --webhook-namespace, or the variable POD_NAMESPACE", policy.Mode)
	}
	return nil
}
