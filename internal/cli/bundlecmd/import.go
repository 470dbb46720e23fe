package bundlecmd

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/bundle"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// trustFlags are those that each mode needs, for hints.
var trustFlags = map[trust.Mode][]string{
	trust.ModeUnsigned: {"allow-unsigned"}, trust.ModeKeys: {"public-key=FILE"}, trust.ModeChain: {"root-key=FILE"}, trust.ModeTUF: {"root-key=FILE", "tuf"},
}

// checkFlags are what verify and import share.
type checkFlags struct {
	trust    app.NamedTrustFlags
	registry app.RegistryFlags
	format   app.Format
}

// with opens a bundle, and has the meter gone before the caller prints.
func (f *checkFlags) with(env *app.Env, file, verb string, run func(*bundle.Bundle, bundle.VerifyOptions) error) (err error) {
	o := bundle.VerifyOptions{Warn: env.Warn}
	if o.Trust, err = f.trust.Policies(); err != nil {
		return err
	}
	if o.Client, err = env.Artifacts(&f.registry, ""); err != nil {
		return err
	}
	opened, err := bundle.Open(file)
	if err != nil {
		return err
	}
	defer opened.Close()
	meter := newMeter(env.Err, verb)
	defer meter.Close()
	o.Meter = meter
	return run(opened, o)
}

func newVerifyCmd(env *app.Env) *cobra.Command {
	var flags checkFlags
	cmd := &cobra.Command{
		Use:     "verify FILE",
		Short:   "Check a bundle against your keys, down to every layer",
		Example: "  kubepkg bundle verify platform.tar --public-key release.pub",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var report *bundle.Report
			err := flags.with(env, args[0], "checking", func(b *bundle.Bundle, o bundle.VerifyOptions) (err error) {
				report, err = b.Verify(cmd.Context(), o)
				return err
			})
			if err != nil {
				return err
			}
			return app.Report(env, flags.format, report, func() {
				if printReport(env, report); report.Absent > 0 {
					env.Out.Printf("Omitted by --since, and checked in the mirror at import: %s\n", ui.Count(report.Absent, "blob"))
				}
				noteUnpinned(env, len(report.Unauthenticated.Images))
			})
		},
	}
	flags.trust.Add(cmd)
	app.AddOutput(cmd, &flags.format)
	return cmd
}

func printReport(env *app.Env, r *bundle.Report) {
	for _, repository := range r.Repositories {
		state := "signature verified (" + string(repository.Trust) + ")"
		if repository.Trust == trust.ModeUnsigned {
			state = "unsigned, so its content is checked by hash alone"
		}
		if repository.Expired != "" {
			state += "; accepted although " + repository.Expired
		}
		env.Out.Printf("Repository %s: %s\n", ui.Line(repository.Name), state)
	}
	env.Out.Printf("Verified against the index: %s, %s, %s\n", ui.Count(len(r.Packages), "package"), ui.Count(r.Charts+r.Trees, "chart"), ui.Count(r.Images, "image"))
	printPlatforms(env, r.Platforms)
	if images, referrers := r.Unauthenticated.Images, r.Unauthenticated.Referrers; len(images)+len(referrers) > 0 {
		env.Out.Printf("%s, and checked by hash alone:\n", env.Out.Paint(ui.Yellow, "Unauthenticated"))
		for _, image := range images {
			env.Out.Printf("  unpinned image %s\n", ui.Line(image))
		}
		if len(referrers) > 0 {
			env.Out.Printf("  %s, such as signatures, attached to the images\n", ui.Count(len(referrers), "referrer"))
		}
	}
}

// noteUnpinned names the flag that an import will need, while there is still time to make another bundle.
func noteUnpinned(env *app.Env, images int) {
	if images > 0 {
		env.Infof("The bundle has %s, so its import needs --allow-unpinned-images.", ui.Count(images, "unpinned image"))
	}
}

func isMirror(prefix string) bool {
	_, err := artifact.New(artifact.Options{Mirror: prefix})
	return err == nil && prefix != ""
}

func newImportCmd(env *app.Env) *cobra.Command {
	var flags checkFlags
	var o bundle.ImportOptions
	cmd := &cobra.Command{
		Use:   "import FILE --mirror oci://REGISTRY/PATH",
		Short: "Verify a bundle and copy it into a registry",
		Long: `Import reads straight from the tar and skips what the mirror has, so after an interruption
it is simply run again. Tags and the site appear only once everything has passed.`,
		Example: `  kubepkg bundle import platform.tar --public-key release.pub --mirror oci://registry.inside/mirror \
      --site /srv/www --node-config nodes`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !isMirror(o.Mirror) {
				return app.Usagef("the import needs --mirror, written as oci://HOST[:PORT][/PATH]")
			}
			if cmd.Flags().Changed("work-dir") {
				env.Infof("--work-dir is not needed: the import reads straight from the tar, and unpacks nothing.")
			}
			var imported *bundle.Imported
			err := flags.with(env, args[0], "importing", func(b *bundle.Bundle, verify bundle.VerifyOptions) (err error) {
				o.VerifyOptions = verify
				imported, err = b.Import(cmd.Context(), o)
				return err
			})
			if err != nil {
				return err
			}
			return app.Report(env, flags.format, imported, func() { printImported(env, o, imported) })
		},
	}
	flags.trust.Add(cmd)
	flags.registry.Add(cmd)
	app.AddOutput(cmd, &flags.format)
	cmd.Flags().StringVar(&o.Mirror, "mirror", "", "the `oci://` prefix to copy charts and images below")
	cmd.Flags().StringVar(&o.Site, "site", "", "write the repositories' files to this `directory`, for a web server")
	cmd.Flags().StringVar(&o.NodeConfig, "node-config", "", "write the mirror's settings and CA for containerd, CRI-O and Talos to this `directory`")
	cmd.Flags().String("work-dir", "", "accepted for the scripts of kubepkg 1.3, which unpacks into this `directory`, and not needed")
	cmd.Flags().BoolVar(&o.AllowUnpinnedImages, "allow-unpinned-images", false, "also import the images that no signed package pins")
	return cmd
}

func printImported(env *app.Env, o bundle.ImportOptions, imported *bundle.Imported) {
	printReport(env, &imported.Report)
	env.Out.Printf("Imported into %s: uploaded %s (%s), %d there already\n", o.Mirror,
		ui.Count(int(imported.UploadedBlobs), "blob"), size(imported.UploadedBytes), imported.SkippedBlobs)
	if o.NodeConfig != "" {
		env.Out.Printf("Wrote the nodes' settings to %s\n", ui.Line(o.NodeConfig))
	}
	if o.Site == "" {
		env.Infof("Install with `kubepkg install NAME --bundle FILE` and the same trust flags, or a platform with `kubepkg apply --bundle FILE`.")
		return
	}
	for _, r := range imported.Repositories {
		env.Out.Printf("Wrote repository %s to %s\n", ui.Line(r.Name), ui.Line(filepath.Join(o.Site, r.Name)))
	}
	env.Infof("Serve %s. The first time, add it to the cluster with the same keys and registry flags, and install with --mirror %s:", o.Site, o.Mirror)
	for i, r := range imported.Repositories {
		priority := ""
		if lower := len(imported.Repositories) - 1 - i; lower > 0 {
			priority = fmt.Sprint(" --priority ", lower)
		}
		env.Infof("  kubepkg repo add %s https://SERVER/%s%s --%s", r.Name, path.Join(r.Name, r.Index), priority, strings.Join(trustFlags[r.Trust], " --"))
	}
}
