package bundlecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/sbom"
	"github.com/kubepkg/kubepkg/internal/scan"
)

// scanReport is what scan prints.
type scanReport struct {
	Images []scannedImage `json:"images"`
	// Unpinned are the packages that pin no image.
	Unpinned []string `json:"unpinned"`
}

type scannedImage struct {
	Package string `json:"package"`
	// Image is as it was scanned, which may be in a mirror.
	Image           string      `json:"image"`
	Vulnerabilities scan.Counts `json:"vulnerabilities,omitempty"`
	Error           string      `json:"error,omitempty"`
}

func newScanCmd(env *app.Env) *cobra.Command {
	var flags requestFlags
	var scanner scan.Scanner
	var cluster bool
	var failOn string
	var format app.Format
	cmd := &cobra.Command{
		Use:     "scan (REQUEST... | --cluster)",
		Short:   "Count the vulnerabilities in pinned images, with Trivy",
		GroupID: app.GroupInspect,
		Example: "  kubepkg scan platform --fail-on high\n  kubepkg scan --cluster -o json",
		RunE: func(cmd *cobra.Command, requests []string) error {
			if failOn = strings.ToUpper(failOn); failOn != "" && !slices.Contains(scan.Severities[:len(scan.Severities)-1], failOn) {
				return app.Usagef("--fail-on takes CRITICAL, HIGH, MEDIUM or LOW")
			}
			if err := flags.checkTarget(requests, cluster); err != nil {
				return err
			}
			_, packages, err := flags.describe(cmd.Context(), env, requests)
			if err != nil {
				return err
			}
			report, err := flags.scan(cmd.Context(), env, scanner, packages)
			if err != nil {
				return err
			}
			if cluster {
				defer env.Infof("Only pinned images are scanned; `kubepkg images --cluster --audit` lists the others that run.")
			}
			return cmp.Or(app.Report(env, format, report, func() { report.print(env) }), report.verdict(failOn))
		},
	}
	flags.add(cmd, env)
	app.AddOutput(cmd, &format)
	cmd.Flags().BoolVar(&cluster, "cluster", false, "scan what is installed")
	cmd.Flags().StringVar(&scanner.Program, "trivy", "trivy", "the `path` of the program")
	cmd.Flags().StringArrayVar(&scanner.Args, "trivy-arg", nil, "pass this `argument` to Trivy (repeatable)")
	cmd.Flags().StringVar(&failOn, "fail-on", "", "fail if an image has a vulnerability of this `severity` or worse: CRITICAL, HIGH, MEDIUM or LOW")
	return cmd
}

// scan looks at each image once, however many packages pin it.
func (f *requestFlags) scan(ctx context.Context, env *app.Env, scanner scan.Scanner, packages []sbom.Package) (*scanReport, error) {
	set, err := env.Sources(ctx, &f.sources, false)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	if scanner.Client, err = set.Registries(ctx); err != nil {
		return nil, err
	}
	report, distinct, resultOf := &scanReport{Images: []scannedImage{}, Unpinned: []string{}}, []artifact.Reference{}, []int{}
	for _, p := range packages {
		pins := images.ParsePins(p.Source.Name, p.Source.Spec.Images)
		if len(pins) == 0 {
			report.Unpinned = append(report.Unpinned, p.Source.Name)
		}
		for _, pin := range pins {
			image := scanner.Client.Locate(pin.Reference)
			at := slices.IndexFunc(distinct, func(other artifact.Reference) bool {
				return other.Name() == image.Name() && other.Digest == image.Digest
			})
			if at < 0 {
				at, distinct = len(distinct), append(distinct, image)
			}
			report.Images, resultOf = append(report.Images, scannedImage{Package: pin.Package, Image: image.String()}), append(resultOf, at)
		}
	}
	progress := ui.NewProgress(env.Err)
	defer progress.Close()
	scanner.OnStart, scanner.OnEnd = func(image string) { progress.Update(withoutDigest(image), "scanning") }, func(image string) { progress.Drop(withoutDigest(image)) }
	results, err := scanner.Scan(ctx, distinct)
	if err != nil {
		return nil, err
	}
	for i, at := range resultOf {
		if report.Images[i].Vulnerabilities = results[at].Counts; results[at].Err != nil {
			report.Images[i].Error = results[at].Err.Error()
		}
	}
	return report, nil
}

// withoutDigest keeps the digest of an image that has no tag.
func withoutDigest(image string) string {
	if name, _, _ := strings.Cut(image, "@"); strings.Contains(path.Base(name), ":") {
		return name
	}
	return image
}

func (r *scanReport) print(env *app.Env) {
	table := ui.NewTable(append([]string{"PACKAGE", "IMAGE"}, scan.Severities...)...)
	for _, scanned := range r.Images {
		row := []string{scanned.Package, withoutDigest(scanned.Image)}
		for _, severity := range scan.Severities {
			count := "?"
			if scanned.Error == "" {
				count = strconv.Itoa(scanned.Vulnerabilities[severity])
			}
			row = append(row, count)
		}
		table.Row(row...)
	}
	if len(r.Images) > 0 {
		table.Print(env.Out)
	}
	if len(r.Unpinned) > 0 {
		env.Out.Printf("Not scanned, since they pin no images: %s\n", ui.Line(strings.Join(r.Unpinned, ", ")))
	} else if len(r.Images) == 0 {
		env.Out.Printf("No package is installed.\n")
	}
}

// verdict also fails for an image that could not be scanned.
func (r *scanReport) verdict(failOn string) error {
	var problems []error
	vulnerable := map[string]bool{}
	for _, scanned := range r.Images {
		if scanned.Error != "" {
			problems = append(problems, fmt.Errorf("%s was not scanned: %s", scanned.Image, scanned.Error))
		} else if scanned.Vulnerabilities.Reaches(failOn) {
			vulnerable[scanned.Image] = true
		}
	}
	if len(vulnerable) > 0 {
		problems = append(problems, fmt.Errorf("vulnerabilities of the severity %s or worse were found in %s", failOn, ui.Count(len(vulnerable), "image")))
	}
	return errors.Join(problems...)
}
