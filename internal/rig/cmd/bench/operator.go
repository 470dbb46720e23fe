package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/install/kube"
	"github.com/kubepkg/kubepkg/internal/install/store"
	"github.com/kubepkg/kubepkg/internal/install/store/lease"
	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/proxy"
)

func storeOf(c *cluster.Cluster) *store.Store {
	return must(store.New(must(kube.Connect(c.RESTConfig())), api.DefaultGroup))
}

func (b *bench) startOperator(s *store.Store, flags ...string) *process {
	operator := b.start("kubepkg", append(strings.Fields("operator run --metrics-bind-address 127.0.0.1:0 --health-probe-bind-address 127.0.0.1:0"), flags...)...)
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	check(lease.AwaitHolder(ctx, s.Cluster, lease.ApplyName(s.Group), func(holder *lease.Holder) bool { return holder != nil }))
	return operator
}

// awaitReady follows a kind until that many objects of it are ready.
func (b *bench) awaitReady(s *store.Store, plural string, count int) {
	b.awaitCondition(s, plural, api.ConditionReady, count)
}

func (b *bench) awaitCondition(s *store.Store, plural, conditionType string, count int) {
	ready := map[string]bool{}
	for deadline := time.Now().Add(20 * time.Minute); len(ready) < count; {
		if time.Now().After(deadline) {
			check(fmt.Errorf("only %d of %d %s turned %s", len(ready), count, plural, conditionType))
		}
		events := must(s.Resource(plural).Watch(b.ctx, metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(60))}))
		for event := range events.ResultChan() {
			if obj, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Error {
				if condition, _ := kube.ConditionOf(obj, conditionType); condition.Status == "True" {
					ready[obj.GetName()] = true
				}
			}
			if len(ready) == count {
				break
			}
		}
		events.Stop()
	}
}

// operate gives a running operator the Packages. Its Wall is from the first of them until all are ready.
// The troublemakers come first, and never turn ready.
func (b *bench) operate(names, troublemakers []string, counted bool) (u usage, settledWrites int) {
	b.onNewCluster(func(c *cluster.Cluster) {
		s := storeOf(c)
		b.kubepkg("repo add main "+b.repo.URL(), b.repo.TrustFlags()...)
		var p *proxy.Proxy
		if counted {
			p = b.throughProxy(c)
			defer p.Close()
		}
		operator, started := b.startOperator(s), time.Now()
		var creates errgroup.Group
		creates.SetLimit(8)
		for _, name := range slices.Concat(troublemakers, names, []string{"platform"}) {
			creates.Go(func() error { return s.Create(b.ctx, &api.Package{ObjectMeta: metav1.ObjectMeta{Name: name}}) })
		}
		check(creates.Wait())
		b.awaitReady(s, store.Packages, len(names)+1)
		took := time.Since(started)
		b.awaitCondition(s, store.Packages, api.ConditionHealthy, len(names)+1)
		if counted {
			time.Sleep(3 * time.Second)
			p.Reset()
			time.Sleep(settledFor)
			settledWrites = len(slices.DeleteFunc(p.Writes(), func(r proxy.Request) bool { return strings.Contains(r.Path, "/repositories/") }))
		}
		u = operator.stop()
		u.Wall = took
	})
	return u, settledWrites
}

const settledFor = 15 * time.Second

func (b *bench) operator() {
	names, limit := b.publishPlatform(30)
	ours, writes := b.operate(names, nil, true)
	row(fmt.Sprintf("%d Packages; critical path %s", len(names), limit), ours, "", bound{"time / critical path", ratio(ours.Wall, limit), 1.3})
	row(fmt.Sprintf("the %s after that", settledFor), fmt.Sprintf("%d writes besides its Lease", writes), "", bound{"writes", float64(writes), 0})

	troubled, _ := b.operate(names, b.publishTroublemakers(), false)
	row("the same beside a chart that loops, one that allocates and a registry that hangs", fmt.Sprintf("%.2f s", troubled.Wall.Seconds()), "",
		bound{"time / critical path", ratio(troubled.Wall, limit), 1.3})
}

func (b *bench) publishTroublemakers() []string {
	rendering := func(name, template string) fixture.Package {
		return fixture.Package{Name: name, Components: []fixture.Component{{Files: map[string]string{"templates/x.yaml": template}}}}
	}
	check(b.repo.Publish(b.ctx, fixture.Package{Name: "hangs"},
		rendering("loops", `{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}`), rendering("allocates", `{{ range until 2000000000 }}{{ end }}`)))
	fixture.Intercept(b.repo.Registry, func(response http.ResponseWriter, request *http.Request, next http.Handler) {
		if strings.Contains(request.URL.Path, "/hangs/") {
			<-request.Context().Done()
			return
		}
		next.ServeHTTP(response, request)
	})
	return []string{"allocates", "hangs", "loops"}
}

func (b *bench) operatorLarge() {
	names, limit := b.publishPlatform(500)
	ours, _ := b.operate(names, nil, false)
	theirs := b.helmfileOnNewCluster(bestConcurrency)
	row(fmt.Sprintf("%d Packages; critical path %s", len(names), limit), ours, "helmfile: "+theirs.String(),
		bound{"time / peer's", ratio(ours.Wall, theirs.Wall), 0.5}, bound{"MiB", ours.mebibytes(), 250})
}

// fleet registers one API server under many names: each gets its own connection, watches and objects.
func (b *bench) fleet() {
	const packages = 30
	members := max(2, 200 / *shrink)
	member := must(cluster.Start(b.ctx, cluster.Options{APIServerOnly: true}))
	defer member.Stop()
	memberStore := storeOf(member)
	check(memberStore.EnsureCRDs(b.ctx))
	for i := range packages {
		check(memberStore.Create(b.ctx, &api.Package{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", i)}, Spec: api.PackageSpec{Version: "~1.0"}}))
	}
	hubWith := func(count int) (u usage) {
		b.onNewCluster(func(c *cluster.Cluster) {
			s := storeOf(c)
			b.kubepkg("cluster add first --kubeconfig", member.Kubeconfig)
			first := &api.Cluster{}
			check(s.Client.Get(b.ctx, client.ObjectKey{Name: "first"}, first))
			for i := 1; i < count; i++ {
				check(s.Create(b.ctx, &api.Cluster{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("m", i)}, Spec: first.Spec}))
			}
			operator := b.startOperator(s)
			b.awaitReady(s, store.Clusters, count)
			u = operator.stop()
		})
		return u
	}
	one, many := hubWith(1), hubWith(1+members)
	row(fmt.Sprintf("a hub with %d members of %d Packages", 1+members, packages), fmt.Sprintf("%.0f MiB", many.mebibytes()), "")
	row("for each further member", fmt.Sprintf("%.2f MiB", (many.mebibytes()-one.mebibytes())/float64(members)), "")
}
