package app

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/release"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

// AddSettings declares the flags that change a cluster's platform settings, but for --mirror.
func AddSettings(cmd *cobra.Command, change *state.SettingsChange) {
	flags := cmd.Flags()
	flags.Func("backend", "the `name` of the backend that installs releases, helm or flux; saved in the cluster", func(name string) error {
		switch name {
		case release.BackendHelm, release.BackendFlux:
			change.Backend = &name
			return nil
		case "werf", "argo":
			return fmt.Errorf("the %s backend is not supported; use helm or flux", name)
		}
		return errors.New("use helm or flux")
	})
	flags.Func("values-secret", "give every chart the values.yaml in the Secret `NS/NAME`; saved in the cluster, and \"\" clears it", secretSetter(&change.ValuesSecret))
	flags.BoolFunc("require-signed", "refuse every chart and source that no signature covers; saved in the cluster, and =false clears it", SwitchSetter(&change.RequireSigned))
	flags.BoolFunc("rewrite-images", "point the images of all packages at the mirror, by digest where they are pinned; saved in the cluster, and =false clears it",
		SwitchSetter(&change.RewriteImages))
	flags.Func("image-pull-secret", "give the pods of all packages a copy of the registry login in the Secret `NS/NAME`; saved in the cluster, and \"\" clears it",
		secretSetter(&change.ImagePullSecret))
	flags.Func("namespace-label", "put the label `K=V` on every package's namespaces (repeatable); saved in the cluster, and \"\" clears them", func(label string) error {
		if change.NamespaceLabels == nil {
			change.NamespaceLabels = map[string]string{}
		}
		if label == "" {
			return nil
		}
		key, value, err := ParseLabel(label)
		change.NamespaceLabels[key] = value
		return err
	})
}

// ParseSecretReference reads NAMESPACE/NAME.
func ParseSecretReference(text string) (api.SecretReference, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return api.SecretReference{}, errors.New("write NAMESPACE/NAME")
	}
	return api.SecretReference{Namespace: namespace, Name: name}, nil
}

func secretSetter(field **string) func(string) error {
	return func(secret string) error {
		if _, err := ParseSecretReference(secret); secret != "" && err != nil {
			return err
		}
		*field = &secret
		return nil
	}
}

// SwitchSetter is for a flag that leaves its field nil unless it is given.
func SwitchSetter(field **bool) func(string) error {
	return func(text string) error {
		on, err := strconv.ParseBool(text)
		*field = &on
		return err
	}
}

// AddStrictPermissions declares a flag that is a setting with the values always and never. True and false go to plain.
func AddStrictPermissions(cmd *cobra.Command, change *state.SettingsChange, plain func(bool), usage string) {
	flag := &strictFlag{change: change, plain: plain}
	cmd.Flags().VarPF(flag, "strict-permissions", "", usage).NoOptDefVal = "true"
}

type strictFlag struct {
	change *state.SettingsChange
	plain  func(bool)
}

func (*strictFlag) String() string   { return "false" }
func (*strictFlag) Type() string     { return "bool" }
func (*strictFlag) IsBoolFlag() bool { return true }

func (f *strictFlag) Set(value string) error {
	if value == "always" || value == "never" {
		f.change.StrictPermissions = new(value == "always")
		return nil
	}
	strict, err := strconv.ParseBool(value)
	if err != nil {
		return errors.New("give it alone, or as =always or =never")
	}
	f.plain(strict)
	return nil
}

// ParseLabel reads K=V.
func ParseLabel(label string) (key, value string, err error) {
	key, value, found := strings.Cut(label, "=")
	if !found {
		return "", "", errors.New("write KEY=VALUE")
	}
	if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(faults) > 0 {
		return "", "", errors.New(faults[0])
	}
	return key, value, nil
}
