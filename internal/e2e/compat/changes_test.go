//go:build unix

package compat

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// story has a change of each kind, with the exit status that it ends with.
var story = []struct {
	line   string
	status int
}{
	{addRepo + withKey, 0},
	{"install cart@1 --diff --yes", 0},
	{"install shop@1 -f web:values.yaml --namespace-label team=core --diff --yes", 0},
	{"upgrade shop --latest --diff --yes", 0},
	{"install shop --set web:replicas=3 --unset web:big --diff --yes", 0},
	{"install cart@2 --diff --yes", 1},
	{"rollback shop --to 1", 0},
	{"adopt legacy --diff", 0},
	{"adopt legacy --diff --yes", 0},
	{"apply -f both.yaml --owner team --diff --yes", 0},
	{"apply -f one.yaml --owner team --prune --diff --yes", 0},
	{"remove shop --autoremove --diff", 1},
	{"remove shop --autoremove --diff --yes", 0},
}

// Each program has a cluster of its own here, with the same names, and goes through the same story.
func TestEachKindOfChangePlansAndStoresTheSame(t *testing.T) {
	releasedDir(t)
	t.Parallel()
	p := pairIn(t, world.Offline(t))
	p.publish(database("1.0.0"), ingress("nginx"), shop("1.0.0"), shop("2.0.0"), plain("cart", "1.0.0"), broken("cart", "2.0.0"),
		plain("legacy", "1.0.0"), plain("one", "1.0.0"), plain("two", "1.0.0"))
	p.Write("values.yaml", awkwardValues)
	p.Write("one.yaml", packageManifest("one", ""))
	p.Write("both.yaml", packageManifest("one", "")+packageManifest("two", ""))
	p.Write("chart/Chart.yaml", "{apiVersion: v2, name: legacy, version: 1.0.0, appVersion: 1.0.0}")
	p.Write("chart/templates/configmap.yaml", fixture.ConfigMap)

	released, today := p.tellStory(p.released), p.tellStory(p.today)
	for i, step := range story {
		for _, fact := range released[i].plan {
			if !slices.Contains(today[i].plan, fact) {
				reportBreaks(t, step.line, []difference{{"plan", fmt.Sprintf("%q is not among %q", fact, today[i].plan)}})
			}
		}
		reportBreaks(t, step.line, compareJSON("", released[i].stored, today[i].stored, varyingInStore))
		if len(today[i].stored) != len(released[i].stored) {
			t.Errorf("%s: %d objects are stored, and %d were", step.line, len(today[i].stored), len(released[i].stored))
		}
		if t.Failed() {
			return // The later steps would repeat the same differences.
		}
	}
}

// outcome is what one step of the story showed, and the objects after it by kind and name.
type outcome struct {
	plan   []string
	stored map[string]any
}

// varyingInStore has what is random or tells the time. A digest has a random salt, and a Helm record has both.
var varyingInStore = []string{
	"*.metadata.uid", "*.ownerReferences.*.uid", "*.resourceVersion", "*.creationTimestamp", "*.lastTransitionTime", "*.status.lastFetched",
	"*.labels.createdAt", "*.labels.modifiedAt", "*.data.release", "*.data.password",
	"*.annotations.kubepkg.dev_failed-at", "*.labels.kubepkg.dev_digest",
}

func (p *pair) tellStory(by program) []outcome {
	p.T.Helper()
	server := cluster.New(p.T, cluster.Options{APIServerOnly: true})
	defer server.Stop()
	p.Kubeconfig = server.Kubeconfig
	p.emptyCache()
	p.Tool("helm", "install", "legacy", "./chart", "-n", "%ID%", "--create-namespace", "--set", "size=3")
	var outcomes []outcome
	for _, step := range story {
		plan := planFacts(by.exits(step.status, step.line).Stdout)
		if len(plan) == 0 && !strings.HasPrefix(step.line, "repo") {
			p.T.Errorf("%s: found no plan in its output", step.line)
		}
		outcomes = append(outcomes, outcome{plan, p.storedObjects()})
	}
	return outcomes
}

func (p *pair) storedObjects() map[string]any {
	p.T.Helper()
	const ours = "packages.%GROUP%,packagesources.%GROUP%,packagerevisions.%GROUP%,repositories.%GROUP%"
	list := p.Tool("kubectl", "get", ours+",configmaps,secrets,roles", "--all-namespaces", "-o", "json").Stdout
	objects := map[string]any{}
	for _, item := range decodeJSON(p.T, list).(map[string]any)["items"].([]any) {
		object := item.(map[string]any)
		metadata := object["metadata"].(map[string]any)
		// A hold is JSON, and may gain keys like any other.
		if annotations, _ := metadata["annotations"].(map[string]any); annotations[api.AnnotationHold] != nil {
			annotations[api.AnnotationHold] = decodeJSON(p.T, annotations[api.AnnotationHold].(string))
		}
		if namespace := metadata["namespace"]; namespace != "kube-system" && namespace != "kube-public" {
			objects[fmt.Sprint(object["kind"], ":", metadata["name"])] = object
		}
	}
	return objects
}

// planFact matches what a plan says of a package or an object, and the lines of a diff. Its prose is free to change.
var planFact = regexp.MustCompile(`(?m)^  (?:install|upgrade|downgrade|reconfigure|remove) +\S+ +[\d.]+(?: → [\d.]+)?|^\S+: (?:create|update|delete) .*|^  [+-].*`)

func planFacts(output string) []string {
	// The first release called an adoption an install.
	facts := planFact.FindAllString(strings.ReplaceAll(output, "\n  adopt ", "\n  install "), -1)
	for i, fact := range facts {
		facts[i] = strings.Join(strings.Fields(fact), " ")
	}
	return facts
}
