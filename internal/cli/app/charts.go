package app

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/intent"
	"github.com/kubepkg/kubepkg/internal/install/sources"
	"github.com/kubepkg/kubepkg/internal/platform"
)

// ChartFlags say how the charts that a command names become packages.
type ChartFlags struct {
	// Name is that of the one chart's package, or "".
	Name string
	// ReadsOnly takes an unsigned chart without consent, for a command that runs none of its templates.
	ReadsOnly bool

	requests           []chartRequest
	needs              *[]api.Requirement
	rollbackSafe       *bool
	keyring, cosignKey string
	digest             string
}

type chartRequest struct {
	text string
	want intent.Want
}

// AddKeys declares the flags that verify a chart.
func (f *ChartFlags) AddKeys(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.keyring, "keyring", "", "take a chart only if an OpenPGP key in this `file` has signed its provenance; remembered for its upgrades")
	cmd.Flags().StringVar(&f.cosignKey, "cosign-key", "", "take a chart from a registry only if the cosign key in this `file` has signed it; remembered for its upgrades")
}

// Add declares all flags.
func (f *ChartFlags) Add(cmd *cobra.Command) {
	f.AddKeys(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.Name, "name", "", "the `name` of a chart's package and release (default the chart's or the folder's)")
	flags.StringVar(&f.digest, "digest", "", "take a chart only if its archive has this `sha256:DIGEST`, even if its version had another before")
	flags.Func("needs", "a package that the chart requires, and that is installed first: `NAME[@CONSTRAINT]` (repeatable); saved, and \"\" clears them", func(text string) error {
		if f.needs == nil {
			f.needs = &[]api.Requirement{}
		}
		if text == "" {
			return nil
		}
		need, err := api.ParseNeed(text)
		*f.needs = append(*f.needs, need)
		return err
	})
	flags.BoolFunc("rollback-safe", "mark the chart as safe to roll back, so that a failed upgrade is rolled back; saved, and =false clears it", func(text string) error {
		safe, err := strconv.ParseBool(text)
		f.rollbackSafe = &safe
		return err
	})
}

// Ask adds a chart to those that the command names. The want says what is asked of its package.
func (f *ChartFlags) Ask(request string, want intent.Want) {
	want.Name = f.Name
	f.requests = append(f.requests, chartRequest{request, want})
}

// Charts makes packages of the charts that the flags name, and of those that were installed that way. flags may be nil.
func (e *Env) Charts(set *sources.Set, from *SourceFlags, flags *ChartFlags) (*platform.Charts, error) {
	if flags == nil {
		flags = &ChartFlags{}
	}
	options := platform.Options{Namespace: e.Namespace, Needs: flags.needs, RollbackSafe: flags.rollbackSafe, Digest: flags.digest}
	switch {
	case len(flags.requests) != 1 && flags.Name+flags.digest != "":
		return nil, Usagef("--name and --digest go with one chart, and %d are named", len(flags.requests))
	case flags.digest != "" && !artifact.IsDigest(flags.digest):
		return nil, Usagef("--digest must be sha256: and 64 lowercase hex digits")
	}
	for _, request := range flags.requests {
		ref, err := platform.ParseReference(request.text, set.Artifacts().HelmRepositories())
		if err != nil {
			return nil, err
		}
		options.Named = append(options.Named, platform.Named{Reference: ref, Want: request.want})
	}
	var err error
	if options.Trust.Keys, err = flags.keys(); err != nil {
		return nil, err
	}
	if options.Trust.AllowUnsigned = from.Trust.allowUnsigned || flags.ReadsOnly; from.Trust.allowUnsigned && !from.AdHoc() {
		options.WithoutCharts = errIdleTrust
	}
	if e.interactive {
		options.Trust.Ask = e.askConsent
	}
	return platform.New(set, options), nil
}

func (e *Env) askConsent(ctx context.Context, origin string) (bool, error) {
	return e.ask(ctx, fmt.Sprintf("No signature is checked for charts from %s. Use them anyway?", ui.Line(origin)))
}

func (f *ChartFlags) keys() (keys platform.Keys, err error) {
	if f.keyring != "" {
		if keys.Keyring, err = artifact.ReadFile(f.keyring, artifact.MaxArchiveSize); err != nil {
			return keys, fmt.Errorf("--keyring: %w", err)
		}
	}
	if f.cosignKey != "" {
		text, err := yamlfile.Read(f.cosignKey)
		if err != nil {
			return keys, fmt.Errorf("--cosign-key: %w", err)
		}
		keys.Cosign = string(yamlfile.Text(text))
		if keys.Cosign == "" {
			return keys, fmt.Errorf("--cosign-key: %s is empty", f.cosignKey)
		}
	}
	return keys, keys.Check("--keyring: "+f.keyring, "--cosign-key: "+f.cosignKey)
}
