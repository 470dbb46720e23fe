package cli

import (
	"runtime"

	"github.com/spf13/cobra"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/version"
)

func newVersionCmd(env *app.Env) *cobra.Command {
	var format app.Format
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print kubepkg's version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			about := struct {
				Version  string `json:"version"`
				Helm     string `json:"helm"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version.String(), version.Of("helm.sh/helm/v3"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return app.Report(env, format, about, func() {
				env.Out.Printf("kubepkg %s (Helm %s, %s, %s)\n", about.Version, about.Helm, about.Go, about.Platform)
			})
		},
	}
	app.AddOutput(cmd, &format)
	return cmd
}

func newCRDsCmd(env *app.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "crds",
		Short:   "Print kubepkg's CustomResourceDefinitions",
		Long:    "Print kubepkg's CustomResourceDefinitions. The first command that writes to a cluster installs them itself.",
		Example: "  kubepkg crds | kubectl apply --server-side -f -",
		GroupID: app.GroupClusters,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			crds, err := api.CRDs(env.Group)
			if err != nil {
				return err
			}
			for _, crd := range crds {
				manifest, err := k8sruntime.DefaultUnstructuredConverter.ToUnstructured(crd)
				if err != nil {
					return err
				}
				delete(manifest, "status")
				text, err := yaml.Marshal(manifest)
				if err != nil {
					return err
				}
				env.Out.Printf("---\n%s", text)
			}
			return nil
		},
	}
}
