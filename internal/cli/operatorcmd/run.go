package operatorcmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/operator"
	"github.com/kubepkg/kubepkg/internal/operator/fleet/member"
)

// NewRunCmd is also the whole of the program kubepkg-operator.
func NewRunCmd(env *app.Env) *cobra.Command {
	var options operator.Options
	var registries app.RegistryFlags
	var leaderElect bool
	var legacy legacyFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the operator here, inside or outside the cluster",
		Long: `Run the operator until it is stopped. It waits for the cluster's lock, so any
number can run and one leads. It logs JSON lines, or text on a terminal.`,
		Example: "  kubepkg operator run --values-secret kubepkg-system/platform",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Workers < 1 || options.RetryBackoff <= 0 || options.RetryBackoffMax <= 0 || options.DriftInterval <= 0 || options.ChartInterval <= 0 {
				return app.Usagef("--package-workers, --retry-backoff, --retry-backoff-max, --drift-interval and --chart-interval must be above zero")
			}
			if err := checkPolicyFlags(&options.ImagePolicy); err != nil {
				return err
			}
			options.Log = env.Log(legacy.log)
			legacy.warn(options.Log)
			if !leaderElect {
				options.Log.Warn("--leader-elect=false has no effect: the operator always takes the cluster's lock, which the CLI obeys too")
			}
			options.Settings.Mirror = registries.Mirror
			options.Artifacts = func(mirror string) (*artifact.Client, error) { return env.Artifacts(&registries, mirror) }
			if _, err := options.Artifacts(""); err != nil {
				return err
			}
			on, err := env.Store()
			if err != nil {
				return err
			}
			if _, err := on.Cluster.Version(cmd.Context()); err != nil {
				return err
			}
			return operator.Run(cmd.Context(), on, options)
		},
	}
	app.AddSettings(cmd, &options.Settings)
	app.AddStrictPermissions(cmd, &options.Settings, func(strict bool) { options.Settings.StrictPermissions = &strict },
		"refuse every package whose charts grant more than it declares; saved in the cluster, and =false clears it")
	registries.Add(cmd)
	registries.AddMirror(cmd, "fetch all charts from below `oci://HOST/PATH`; saved in the cluster, and \"\" clears it")
	flags := cmd.Flags()
	flags.Func("registry-secret", "log in to registries with the Secret `NS/NAME`, which is read again at each use (repeatable)", func(secret string) error {
		ref, err := app.ParseSecretReference(secret)
		options.RegistrySecrets = append(options.RegistrySecrets, ref)
		return err
	})
	flags.IntVar(&options.Workers, "package-workers", 4, "how many components to apply at a time, not counting those that wait for readiness")
	flags.DurationVar(&options.RetryBackoff, "retry-backoff", 30*time.Second, "the pause after a first failure, which doubles with each further one")
	flags.DurationVar(&options.RetryBackoffMax, "retry-backoff-max", 10*time.Minute, "the longest pause between tries")
	flags.DurationVar(&options.DriftInterval, "drift-interval", 5*time.Minute, "how often each package is compared with its live objects")
	flags.DurationVar(&options.ChartInterval, "chart-interval", time.Hour, "how often the repository of each own chart is asked for a newer version, which is only reported")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", ":8080", "serve /metrics at this `address`, or 0 for none")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", ":8081", "serve /healthz and /readyz at this `address`, or 0 for none")
	flags.BoolVar(&options.AllowUnsafeKubeconfigs, member.UnsafeFlag, false, "let a member cluster's kubeconfig run programs and read files here")
	flags.BoolVar(&leaderElect, "leader-elect", true, "accepted, and has no effect: the operator always takes the cluster's lock, and false only logs a warning")
	addPolicyFlags(flags, &options.ImagePolicy)
	legacy.add(flags)
	return cmd
}
