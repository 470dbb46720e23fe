package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// The statuses of pods. All were made an hour before noon, unless they say otherwise.
const (
	podReady       = `conditions: [{type: Ready, status: "True"}], containerStatuses: [{ready: true, state: {running: {}}, lastState: {terminated: {exitCode: 1}}}]`
	podCrashing    = `containerStatuses: [{name: app, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3, reason: Error}}}]`
	podRestarted   = `containerStatuses: [{name: app, state: {running: {}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]`
	podInitFails   = `initContainerStatuses: [{name: init, state: {terminated: {exitCode: 2}}}], containerStatuses: [{state: {waiting: {reason: PodInitializing}}}]`
	podNoImage     = `containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]`
	podEvicted     = `phase: Failed, containerStatuses: [{state: {terminated: {exitCode: 137}}}]`
	podUnready     = `conditions: [{type: Ready, status: "False"}], containerStatuses: [{state: {running: {startedAt: "2030-01-01T11:00:00Z"}}}]`
	podJustStarted = `conditions: [{type: Ready, status: "False", lastTransitionTime: "2030-01-01T11:59:58Z"}], containerStatuses: [{state: {running: {startedAt: "2030-01-01T11:59:58Z"}}}]`
	podNoNode      = `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}, {type: Ready, status: "False", lastTransitionTime: "2030-01-01T11:59:58Z"}]`
)

func podWith(t *testing.T, status string) corev1.Pod {
	return *as[corev1.Pod](kubetest.Parse(t, `{apiVersion: v1, kind: Pod, metadata: {creationTimestamp: "2030-01-01T11:00:00Z"}, status: {`+status+`}}`)[0])
}

// observed is an object of the first generation. Its status says so, unless it starts with another observedGeneration.
func observed(t *testing.T, kind, spec, status string) *unstructured.Unstructured {
	apiVersion, kind, _ := strings.Cut(kind, " ")
	if !strings.HasPrefix(status, "observedGeneration") {
		status = "observedGeneration: 1, " + status
	}
	return kubetest.Parse(t, fmt.Sprintf(`{apiVersion: %s, kind: %s, spec: {%s}, status: {%s},
  metadata: {name: db, generation: 1, annotations: {deprecated.daemonset.template.generation: new}}}`, apiVersion, kind, spec, status))[0]
}

const (
	deployment  = "apps/v1 Deployment"
	daemonSet   = "apps/v1 DaemonSet"
	statefulSet = "apps/v1 StatefulSet"
	onDelete    = "updateStrategy: {type: OnDelete}"
)

func TestBuiltInKindsAreReadyAsForHelm(t *testing.T) {
	const (
		fourPods = "replicas: 4, strategy: {rollingUpdate: {maxUnavailable: 25%, maxSurge: 25%}}"
		oneAway  = "updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}"
		twoNodes = "desiredNumberScheduled: 2, "
	)
	for name, c := range map[string]struct {
		kind, spec, status string
		pods               []string
		want               state
	}{
		"an unseen change":               {deployment, "replicas: 0", "observedGeneration: 0", nil, waiting},
		"no replicas":                    {deployment, "replicas: 0", "replicas: 2", nil, ready},
		"one of four is starting":        {deployment, fourPods, "replicas: 4, updatedReplicas: 4, readyReplicas: 3", []string{podJustStarted, podEvicted}, ready},
		"one of four crashes":            {deployment, fourPods, "replicas: 4, updatedReplicas: 4, readyReplicas: 3", []string{podReady, podCrashing}, waiting},
		"one of four is between crashes": {deployment, fourPods, "replicas: 4, updatedReplicas: 4, readyReplicas: 3", []string{podRestarted}, waiting},
		"two of four are starting":       {deployment, fourPods, "replicas: 4, updatedReplicas: 4, readyReplicas: 2", nil, waiting},
		"old pods do not count":          {deployment, fourPods, "replicas: 5, updatedReplicas: 3, readyReplicas: 4", nil, waiting},
		"an old pod may linger":          {deployment, fourPods, "replicas: 5, updatedReplicas: 4, readyReplicas: 4", nil, ready},
		"Recreate spares none":           {deployment, "replicas: 4, strategy: {type: Recreate}", "replicas: 4, updatedReplicas: 4, readyReplicas: 3", nil, waiting},
		"one pod must be ready":          {deployment, "replicas: 1, strategy: {rollingUpdate: {maxUnavailable: 1}}", "replicas: 1, updatedReplicas: 1", nil, waiting},
		"paused":                         {deployment, "replicas: 2, paused: true", "", nil, ready},
		"paused, and crashing":           {deployment, "replicas: 1, paused: true", "replicas: 1", []string{podCrashing}, waiting},
		"a dead node":                    {daemonSet, oneAway, twoNodes + "updatedNumberScheduled: 2, numberReady: 1", []string{podReady, podUnready}, ready},
		"a node whose pod crashes":       {daemonSet, oneAway, twoNodes + "updatedNumberScheduled: 2, numberReady: 1", []string{podReady, podInitFails}, waiting},
		"a node that is not updated":     {daemonSet, oneAway, twoNodes + "updatedNumberScheduled: 1, numberReady: 2", nil, waiting},
		"a surge spares none":            {daemonSet, "updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}", twoNodes + "updatedNumberScheduled: 2, numberReady: 1", nil, waiting},
		"no nodes":                       {daemonSet, oneAway, "", nil, ready},
		"OnDelete, with old pods":        {daemonSet, onDelete, twoNodes + "numberReady: 2", nil, ready},
		"OnDelete, with no pod yet":      {statefulSet, onDelete, "", nil, waiting},
		"OnDelete, and crashing":         {statefulSet, onDelete, "replicas: 1", []string{podCrashing}, waiting},
		"OnDelete, without its image":    {statefulSet, onDelete, "replicas: 1", []string{podNoImage}, waiting},
		"OnDelete, just started":         {statefulSet, onDelete, "replicas: 1", []string{podJustStarted}, waiting},
		"OnDelete, running and unready":  {statefulSet, onDelete, "replicas: 1", []string{podUnready}, ready},
		"a set that is not updated":      {statefulSet, "replicas: 3", "replicas: 3, updatedReplicas: 2, readyReplicas: 3", nil, waiting},
		"a set that is scaled down":      {statefulSet, "replicas: 1", "replicas: 2, updatedReplicas: 2, readyReplicas: 2", nil, waiting},
		"a partition":                    {statefulSet, "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", "replicas: 3, updatedReplicas: 1, readyReplicas: 3", nil, ready},
		"unready below a partition":      {statefulSet, "replicas: 3, updateStrategy: {rollingUpdate: {partition: 9}}", "replicas: 3, readyReplicas: 2", nil, waiting},
		"a ReplicaSet":                   {"apps/v1 ReplicaSet", "replicas: 2", "replicas: 2, readyReplicas: 1", nil, waiting},
		"a ReplicationController":        {"v1 ReplicationController", "replicas: 2", "replicas: 2, readyReplicas: 2", nil, ready},
		"one with no pods yet":           {"v1 ReplicationController", "replicas: 2", "", nil, waiting},
		"a Pod":                          {"v1 Pod", "", podReady, nil, ready},
		"a Pod that crashes":             {"v1 Pod", "", podCrashing, nil, waiting},
		"a Pod that has failed":          {"v1 Pod", "", podEvicted, nil, failed},
		"a suspended Job":                {"batch/v1 Job", "suspend: true", "", nil, ready},
		"a budget that is never seen":    {"policy/v1 PodDisruptionBudget", "", "observedGeneration: 0", nil, ready},
		"an APIService that is down":     {"apiregistration.k8s.io/v1 APIService", "", `conditions: [{type: Available, status: "False"}]`, nil, ready},
		"a balancer with no address":     {"v1 Service", "type: LoadBalancer", "", nil, unsure},
		"one with an external IP":        {"v1 Service", "type: LoadBalancer, externalIPs: [192.0.2.1]", "", nil, ready},
		"a claim with no class":          {"v1 PersistentVolumeClaim", "", "phase: Pending", nil, waiting},
		"a claim of a named volume":      {"v1 PersistentVolumeClaim", "storageClassName: a, volumeName: b", "phase: Pending", nil, waiting},
		"a CRD whose names clash":        {"apiextensions.k8s.io/v1 CustomResourceDefinition", "", `conditions: [{type: NamesAccepted, status: "False"}]`, nil, tolerated},
	} {
		obj := observed(t, c.kind, c.spec, c.status)
		got := (*Rules)(nil).judge(obj)
		if read := rollouts[obj.GroupVersionKind().GroupKind()]; got.state == unsure && read != nil {
			var pods []corev1.Pod
			for _, status := range c.pods {
				pods = append(pods, podWith(t, status))
			}
			got = judgePods(read(obj), pods, noon)
		}
		if got.state != c.want {
			t.Errorf("%s: got %v, want the state %d", name, got, c.want)
		}
	}
}

func TestOnlyOutdatedPodsThatWillNotStartAreStuck(t *testing.T) {
	const partition = "updateStrategy: {rollingUpdate: {partition: 1}}"
	for name, c := range map[string]struct {
		kind, spec, revision, status string
		want                         bool
	}{
		"crashing":                       {statefulSet, "", "bad", podCrashing, true},
		"crashing before the upgrade":    {statefulSet, "", "old", podInitFails, true},
		"without its image":              {statefulSet, "", "bad", podNoImage, true},
		"without a node":                 {statefulSet, "", "bad", podNoNode, true},
		"unready for long":               {statefulSet, "", "bad", podUnready, true},
		"starting":                       {statefulSet, "", "old", podJustStarted, false},
		"ready":                          {statefulSet, "", "old", podReady, false},
		"of the newest revision":         {statefulSet, "", "new", podCrashing, false},
		"held by a partition":            {statefulSet, partition, "old", podCrashing, false},
		"held by one that starts at 3":   {statefulSet, partition + ", ordinals: {start: 3}", "old", podCrashing, false},
		"of a failure below a partition": {statefulSet, partition, "bad", podCrashing, true},
		"OnDelete, and unready":          {statefulSet, onDelete, "old", podUnready, false},
		"OnDelete, and crashing":         {statefulSet, onDelete, "old", podCrashing, true},
		"a daemon that crashes":          {daemonSet, onDelete, "old", podCrashing, true},
		"a new daemon that crashes":      {daemonSet, onDelete, "new", podCrashing, false},
	} {
		obj, pod := observed(t, c.kind, c.spec, "currentRevision: old, updateRevision: new"), podWith(t, c.status)
		pod.Name = fmt.Sprint("db-", number(obj, "spec", "ordinals", "start"))
		pod.Labels = map[string]string{"controller-revision-hash": c.revision, "pod-template-generation": c.revision}
		if got := len(stuckPods(obj, []corev1.Pod{pod}, noon)) == 1; got != c.want {
			t.Errorf("%s: stuck is %t", name, got)
		}
	}

	slow := podWith(t, podUnready)
	slow.Spec.Containers = []corev1.Container{{StartupProbe: &corev1.Probe{FailureThreshold: 400, PeriodSeconds: 10}}}
	kubetest.Is(t, isStarting(&slow, noon), "true")
}

func TestAPodsTroubleLeadsWithTheCrash(t *testing.T) {
	for status, want := range map[string]string{
		podCrashing:  "container app exited with status 3 (Error), and is in CrashLoopBackOff",
		podRestarted: "container app exited with status 137 (OOMKilled)",
		podInitFails: "container init exited with status 2",
		podNoNode:    "Unschedulable",
		podReady:     "",
	} {
		kubetest.Is(t, podTrouble(new(podWith(t, status))), want)
	}
}
