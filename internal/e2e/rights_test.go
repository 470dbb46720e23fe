//go:build unix

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

// grantTheManualsRoles binds each role of docs/rights.md to a group that has its name, in the World's terms.
func grantTheManualsRoles(w *world.World) {
	page, err := os.ReadFile("../../docs/rights.md")
	w.Must(err)
	terms := strings.NewReplacer("kubepkg.dev", w.Group, "namespace: shop", "namespace: "+w.ID, "name: kubepkg-", "name: "+w.ID+"-")
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		text := terms.Replace(block[1])
		w.Apply(text)
		for _, role := range kubetest.Parse(w.T, text) {
			w.Apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sBinding, metadata: {name: %[2]s, namespace: %[3]q},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[1]s, name: %[2]s}, subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: %[2]s}]}`,
				role.GetKind(), role.GetName(), role.GetNamespace()))
			// The server learns of roles a moment after it has stored them.
			rule := role.Object["rules"].([]any)[0].(map[string]any)
			first := func(list string) any { return append(rule[list].([]any), "")[0] }
			if rule["resourceNames"] == nil {
				rule["resourceNames"] = []any{}
			}
			w.Eventually(role.GetName()+" is in force", func() bool {
				review, err := w.Kube.Typed.AuthorizationV1().SubjectAccessReviews().Create(w.T.Context(), &authorizationv1.SubjectAccessReview{
					Spec: authorizationv1.SubjectAccessReviewSpec{Groups: []string{role.GetName()}, ResourceAttributes: &authorizationv1.ResourceAttributes{
						Namespace: role.GetNamespace(), Verb: first("verbs").(string), Group: first("apiGroups").(string),
						Resource: first("resources").(string), Name: first("resourceNames").(string),
					}},
				}, metav1.CreateOptions{})
				return err == nil && review.Status.Allowed
			})
		}
	}
}

// withRoles returns a function that adds to a command the flags that act as someone with those of the manual's roles.
func withRoles(roles ...string) func(args ...string) []string {
	flags := []string{"--as", "%ID%-user"}
	for _, role := range roles {
		flags = append(flags, "--as-group", "%ID%-"+role)
	}
	return func(args ...string) []string { return slices.Concat(args, flags) }
}

func TestTheManualsRolesSuffice(t *testing.T) {
	w := world.Pristine(t)
	grantTheManualsRoles(w)
	reader, planner := withRoles("reading"), withRoles("reading", "planning")
	changer, requester := withRoles("reading", "planning", "changing"), withRoles("reading", "handing-over")
	founder := withRoles("reading", "planning", "changing", "the-first-run")
	shop := func(version string, requires ...string) fixture.Package {
		return fixture.Package{Name: "shop", Version: version, Requires: requires, RollbackSafe: true, Components: []fixture.Component{{Workload: true}}}
	}
	db := func(version string) fixture.Package {
		return fixture.Package{Name: "db", Version: version, Components: []fixture.Component{{Install: api.Install{Namespace: w.ID + "-theirs"}}}}
	}
	w.Publish(shop("1.0.0"), shop("1.0.1", "db"), shop("2.0.0", "db >=1.0.1"), db("1.0.0"), fixture.Package{Name: "blog", Requires: []string{"db"}})

	w.OK(founder(append([]string{"repo", "add", "main", w.Repo.URL()}, w.Repo.TrustFlags()...)...)...)
	w.OK(changer("install", "shop@1.0.0", "--yes")...).Omits("warning")
	w.OK("install", "blog", "--yes")
	w.Publish(db("1.0.1"))
	w.OK("repo", "update")
	theirs := func() string {
		return w.Object("Package", "db").Field("metadata", "resourceVersion") + fmt.Sprint(w.Releases()["db"])
	}
	before := theirs()
	const unread = "you may not read the releases of db (in %ID%-theirs)"

	t.Log("reading")
	w.OK(reader("list")...).StdoutHas("not checked").StderrHas(unread).Omits("ReleaseMissing")
	w.OK(reader("status", "db")...).StdoutHas("db 1.0.0: ready").StderrHas(unread)
	w.OK(reader("status", "shop")...).StdoutHas("healthy").Omits("warning", "not healthy")
	w.OK(reader("history", "shop")...).StdoutHas("Applied")
	w.ConfigMap("shop").Patch(`{"data":{"version":"edited"}}`)
	w.OK(reader("drift")...).StdoutHas("data.version").StderrHas("db is not compared")
	w.Fails(reader("drift", "db")...).StderrHas("you may not read its releases in %ID%-theirs")

	t.Log("planning")
	w.Fails(reader("plan", "shop@1.0.1")...).StderrHas("you lack the rights to", "patch configmaps in %ID%")
	w.OK(planner("plan", "shop@1.0.1", "--diff")...).StdoutHas("example.test/app:1.0.1").StderrHas(unread)

	t.Log("changing")
	w.OK(changer("drift", "--fix", "--yes")...)
	w.OK(changer("install", "shop@~1.0", "--yes")...)
	w.ConfigMap("shop").Has("1.0.1", "data", "version")
	w.Write("shop.yaml", "{apiVersion: %GROUP%/v1, kind: Package, metadata: {name: shop}, spec: {version: '~1.0'}}")
	w.OK(changer("apply", "-f", "shop.yaml", "--write-lock", "shop.lock", "--dry-run")...)
	kubetest.Says(t, w.Read("shop.lock"), "name: db")
	w.OK(changer("apply", "-f", "shop.yaml", "--lock", "shop.lock", "--dry-run")...)
	w.Fails(changer("install", "shop", "--set", "fail=true", "--timeout", "3s", "--yes")...).StderrHas("rolled back")
	w.OK(changer("rollback", "shop", "--to", "1", "--yes")...)
	w.ConfigMap("shop").Has("1.0.0", "data", "version")
	for _, touchesDB := range [][]string{{"install", "shop@2.0.0"}, {"upgrade", "db"}, {"install", "db"}} {
		w.Fails(changer(append(touchesDB, "--yes")...)...).StderrHas("db: you may not read its releases in %ID%-theirs")
	}
	w.OK(changer("remove", "shop", "--keep-releases", "--yes")...)
	w.OK(changer("adopt", "shop@1.0.0", "--yes")...)
	w.OK(changer("upgrade", "--yes")...).StderrHas(unread)
	w.OK(changer("remove", "shop", "blog", "--autoremove", "--yes")...)
	w.ConfigMap("shop").IsAbsent()
	kubetest.Is(t, theirs(), before)

	t.Log("handing over")
	operator := runOperator(w)
	w.OK(requester("install", "shop@1.0.0", "--yes")...).StderrHas("the operator writes the charts' objects with its own rights, and not with those of %ID%-user")
	w.OK(requester("install", "shop", "--set", "a=1", "--yes")...)
	w.OK(requester("rollback", "shop", "--yes")...)
	w.ConfigMap("shop").Has("{}", "data", "values")
	w.OK(requester("remove", "shop", "--yes")...)
	w.ConfigMap("shop").IsAbsent()
	stopOperator(operator)
}

func TestKeepingDataTakesTheRightToMarkIt(t *testing.T) {
	w := world.New(t)
	grantTheManualsRoles(w)
	w.Offer(fixture.Package{Name: "db", Components: []fixture.Component{{Files: map[string]string{
		"templates/claim.yaml": "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: %ID%, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
	}}}})
	w.Apply(growingVolume)
	w.OK("install", "db", "--yes")
	w.Fails(withRoles("reading", "planning", "changing")("remove", "db", "--keep-data", "--yes")...).StderrHas("you lack the rights to patch persistentvolumeclaims in %ID%")
	w.Object("Package", "db").Lacks("metadata", "deletionTimestamp")
}
