package health_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/kube/health"
	. "github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

func start(t *testing.T) (*Corner, *health.Watcher) {
	t.Parallel()
	c := NewCorner(t)
	watcher := health.NewWatcher(c.Cluster)
	t.Cleanup(watcher.Close)
	return c, watcher
}

func widgetRules(t *testing.T, c *Corner, check api.HealthCheckExpr) *health.Rules {
	check.APIVersion, check.Kind = c.Expand("$NS.test/v1"), "Widget"
	rules, err := health.Compile(&api.Install{HealthCheckExprs: []api.HealthCheckExpr{check}})
	Must(t, err)
	return rules
}

// when returns an onWait that calls do the first time that the progress has the given text.
func when(text string, do func()) func(string) {
	return func(progress string) {
		if do != nil && strings.Contains(progress, text) {
			do()
			do = nil
		}
	}
}

func TestWorkloadsTurnReady(t *testing.T) {
	c, watcher := start(t)
	objects := c.Apply(Web("", "") + "---" + Job("a", "", "") + "---" + Job("b", "", "") + "---" + ConfigMap("c", ""))
	Must(t, watcher.AwaitReady(t.Context(), objects, nil, nil))
	Is(t, c.Field(WebRef, "status", "readyReplicas"), "1")
	Is(t, c.Field("batch/v1 Job b", "status", "succeeded"), "1")
}

func TestATimeoutNamesThePodAndItsReason(t *testing.T) {
	c, watcher := start(t)
	ctx, timeOut := EndingWith(t, context.DeadlineExceeded)
	objects := c.Apply(Web(Failing, ""))
	err := watcher.AwaitReady(ctx, objects, nil, when("CrashLoopBackOff", timeOut))
	Says(t, err, "timed out waiting for Deployment "+c.Namespace+"/web", "pod web-", "CrashLoopBackOff")
	Says(t, hint.Of(err), "kubectl describe deployment.apps web -n "+c.Namespace)
	Is(t, errors.Is(err, context.DeadlineExceeded), "true")

	findings, err := health.Check(t.Context(), c.Cluster, append(objects, c.Objects(ConfigMap("absent", ""))...), nil)
	Must(t, err)
	Says(t, findings, "CrashLoopBackOff", "absent: it does not exist")
}

func TestAFailedJobFailsAtOnce(t *testing.T) {
	c, watcher := start(t)
	err := watcher.AwaitReady(t.Context(), c.Apply(Web(Failing, "")+"---"+Job("migrate", "", Failing)), nil, nil)
	Says(t, err, "migrate failed: pod migrate-", "exited with status 1; BackoffLimitExceeded")
}

func TestExpressionsJudgeCustomResources(t *testing.T) {
	c, watcher := start(t)
	c.Apply(WidgetCRD("size: {type: integer}"))
	objects := c.Apply(Widget("size: 1"))
	Must(t, watcher.AwaitReady(t.Context(), objects, nil, func(string) { t.Error("an object without a status was waited for") }))

	rules := widgetRules(t, c, api.HealthCheckExpr{Current: "status.phase == 'Up'", Failed: "status.phase == 'Broken'", InProgress: "has(status.busy)"})
	setStatus := func(status string) func() {
		return func() { c.Patch(WidgetRef, "operator", "status: "+status, "status") }
	}
	Must(t, watcher.AwaitReady(t.Context(), objects, rules, when("not true yet", setStatus("{phase: Up, observedGeneration: 1}"))))

	err := watcher.AwaitReady(t.Context(), c.Apply(Widget("size: 2")), rules, when("not seen the latest change", setStatus("{phase: Broken, observedGeneration: 2}")))
	Says(t, err, "Widget", "failed expression `status.phase == 'Broken'` is true")

	setStatus("{phase: Up, busy: true}")()
	findings, err := health.Check(t.Context(), c.Cluster, objects, rules)
	Must(t, err)
	Says(t, findings, "inProgress expression")

	costly := widgetRules(t, c, api.HealthCheckExpr{Current: "lists.range(200).all(a, lists.range(200).all(b, lists.range(200).all(c, true)))"})
	Says(t, watcher.AwaitReady(t.Context(), objects, costly, nil), "costs more than the limit")
}

func TestBadExpressionsAreRefused(t *testing.T) {
	for current, want := range map[string]string{"staus.ready": "undeclared reference to 'staus'", "status.phase ==": "column", "'Up'": "gives a string", "": "current"} {
		_, err := health.Compile(&api.Install{HealthCheckExprs: []api.HealthCheckExpr{{APIVersion: "a.test/v1", Kind: "A", Current: current}}})
		Says(t, err, "healthCheckExprs for A", want)
	}
}

func TestReadyWhenWaitsForAKindAnObjectAndAFreshCondition(t *testing.T) {
	c, watcher := start(t)
	rules, err := health.Compile(&api.Install{Namespace: c.Namespace, ReadyWhen: []api.ReadyWhen{
		{APIVersion: c.Expand("$NS.test/v1"), Kind: "Widget", Name: "one", Condition: "Degraded", Status: "False"},
	}})
	Must(t, err)
	condition := func(fields string) {
		c.Patch(WidgetRef, "operator", "status: {conditions: [{type: Degraded, "+fields+"}]}", "status")
	}
	var seen []string
	stages := []func(string){
		when("does not serve", func() {
			c.Apply(WidgetCRD("size: {type: integer}") + "---" + Widget("size: 1") + "---" + Widget("size: 2"))
			condition("status: 'False', observedGeneration: 1")
		}),
		when("not seen", func() { condition("status: 'True', reason: Slow, observedGeneration: 2") }),
		when("Degraded is True", func() { condition("status: 'False', observedGeneration: 2") }),
	}
	Must(t, watcher.AwaitConditions(t.Context(), rules, func(progress string) {
		seen = append(seen, progress)
		for _, stage := range stages {
			stage(progress)
		}
	}))
	Says(t, seen, "not seen the latest change", "Degraded is True, not False (Slow)")
}

func TestAwaitGone(t *testing.T) {
	c, watcher := start(t)
	objects := c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [example.test/hold]}}")
	c.Delete("v1 ConfigMap held")
	Must(t, watcher.AwaitGone(t.Context(), objects, when("example.test/hold", func() {
		c.Patch("v1 ConfigMap held", "operator", "metadata: {finalizers: null}")
	})))
	Is(t, c.Live("v1 ConfigMap held") == nil, "true")

	c.Apply(ConfigMap("held", ""))
	Must(t, watcher.AwaitGone(t.Context(), objects, func(string) { t.Error("an object of the same name was waited for") }))
}

func TestAJobThatHasVanishedCountsOnlyIfItSucceeded(t *testing.T) {
	c, watcher := start(t)
	fleeting := func(name, podAnnotations string) string {
		return strings.Replace(Job(name, "", podAnnotations), "backoffLimit: 0", "backoffLimit: 0\n  ttlSecondsAfterFinished: 0", 1)
	}
	jobs := c.Apply(fleeting("good", "") + "---" + fleeting("also-good", "") + "---" + fleeting("bad", Failing) + "---" + fleeting("cut-short", "sim.test/ready-after: 1h"))
	c.Delete("batch/v1 Job cut-short")
	for _, job := range jobs {
		Eventually(t, job.GetName()+" has gone", func() bool { return c.Live("batch/v1 Job "+job.GetName()) == nil })
	}
	Must(t, watcher.AwaitReady(t.Context(), jobs[:2], nil, nil))
	Must(t, watcher.AwaitHook(t.Context(), jobs[0], nil))
	Says(t, watcher.AwaitReady(t.Context(), jobs[:3], nil, nil), "/bad failed", "BackoffLimitExceeded")
	Says(t, watcher.AwaitHook(t.Context(), jobs[2], nil), "BackoffLimitExceeded")
	Says(t, watcher.AwaitHook(t.Context(), jobs[3], nil), "deleted before it was seen to succeed")
}
