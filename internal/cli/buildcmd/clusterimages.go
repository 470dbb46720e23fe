package buildcmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/build"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/images"
	"github.com/kubepkg/kubepkg/internal/install/state"
)

func (o *imagesOptions) ofCluster(ctx context.Context, env *app.Env) error {
	pods, err := listPods(ctx, env, o.namespaces)
	if err != nil {
		return err
	}
	findings, err := audit(ctx, env, pods)
	if !o.audit {
		// The list needs no right to kubepkg's own objects, so a failed audit does not stop it.
		if len(findings) > 0 {
			env.Warn(fmt.Sprintf("the packages' namespaces run %s; kubepkg 1.3 would fail here, as `kubepkg images --cluster --audit` does", countFindings(findings)))
		}
		return o.print(env, build.RunningImages(pods))
	}
	if err != nil {
		return err
	}
	if err := app.Report(env, o.format, findings, func() { printFindings(env, findings) }); err != nil || len(findings) == 0 {
		return err
	}
	return hint.With(fmt.Errorf("the packages' namespaces run %s", countFindings(findings)), "pin them in each recipe with `kubepkg images DIR --cluster --write`, and publish a new build")
}

func audit(ctx context.Context, env *app.Env, pods []corev1.Pod) ([]images.Finding, error) {
	from, err := env.Store()
	if err != nil {
		return nil, err
	}
	objects, objectsErr := from.Objects(ctx)
	settings, settingsErr := from.Settings(ctx)
	if err := errors.Join(objectsErr, settingsErr); err != nil {
		return nil, err
	}
	return images.TakeSurvey(state.New(objects), settings.Mirror).Audit(pods), nil
}

func countFindings(findings []images.Finding) string {
	distinct := map[string]bool{}
	for _, finding := range findings {
		distinct[finding.Image] = true
	}
	return ui.Count(len(distinct), "image") + " that no package pins"
}

func printFindings(env *app.Env, findings []images.Finding) {
	if len(findings) == 0 {
		env.Out.Printf("Every image in the packages' namespaces is pinned.\n")
		return
	}
	table := ui.NewTable("NAMESPACE", "PACKAGES", "OWNER", "IMAGE")
	for _, finding := range findings {
		table.Row(finding.Namespace, strings.Join(finding.Packages, ","), finding.Owner, finding.Image)
	}
	table.Print(env.Out)
}

func listPods(ctx context.Context, env *app.Env, namespaces []string) ([]corev1.Pod, error) {
	s, err := env.Store()
	if err != nil {
		return nil, err
	}
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	var pods []corev1.Pod
	for _, namespace := range namespaces {
		list, err := s.Cluster.Typed.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("list pods: %w", err)
		}
		pods = append(pods, list.Items...)
	}
	return pods, nil
}
