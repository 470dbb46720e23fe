//go:build unix

package e2e

import (
	"os"
	"regexp"
	"testing"

	"github.com/kubepkg/kubepkg/internal/rig/fixture"
	"github.com/kubepkg/kubepkg/internal/rig/kubetest"
	"github.com/kubepkg/kubepkg/internal/rig/world"
)

func TestNoMishapToAFolderDeletesItsObjects(t *testing.T) {
	w := world.New(t)
	w.Write("shop/k8s/own.yaml", kubetest.ConfigMap("own", "a: b"))
	w.Write("shop/k8s/common/shared.yaml", kubetest.ConfigMap("shared", "a: b"))
	w.OK(line("install ./shop/k8s")...)

	w.Must(os.Rename(w.Path("shop/k8s/common"), w.Path("common")))
	w.Must(os.Symlink("../../common", w.Path("shop/k8s/common")))
	w.Must(os.Symlink("../shop/k8s", w.Path("common/loop")))
	w.OK(line("install ./shop/k8s")...).StdoutHas("Nothing to do")

	w.Write("mail/k8s/mail.yaml", kubetest.ConfigMap("mail", "a: b"))
	w.Fails(line("install ./mail/k8s")...).StderrHas("k8s is installed already", "--name")

	w.Write("shop/k8s/own.yaml", kubetest.ConfigMap("own", "a: c"))
	w.OK("plan", "./shop/k8s", "--save", "k8s.plan")
	w.Write("shop/k8s/own.yaml", "")
	w.Fails(line("install ./shop/k8s")...).StderrHas("own.yaml is empty")
	w.CacheDir = w.Path("empty-cache")
	w.Fails("apply", "k8s.plan", "--yes").StderrHas("has changed or gone since the plan was saved")
}

func TestALocalChartsDependencyIsPinnedToo(t *testing.T) {
	w := world.New(t)
	part := fixture.Component{Files: map[string]string{"templates/part.yaml": kubetest.ConfigMap("part", "a: b")}}
	publishCharts(w, "part", part, "1.0.0")
	chartFolder(w, "web", "1.0.0", "dependencies: [{name: part, version: ^1, repository: '"+helmSite+"'}]")
	w.OK(line("install ./web --allow-unsigned")...)
	w.Write("web/.git/HEAD", "ref: refs/heads/main")
	w.OK(line("install ./web")...).StdoutHas("Nothing to do")

	part.Values = "other: true"
	republish(w, "part", "1.0.0", part)
	refusal := w.Fails(line("install ./web")...).StderrHas("/part 1.0.0 has changed since")
	w.OK(line("install ./web " + regexp.MustCompile(`--digest \S+`).FindString(refusal.Stderr))...)
	publishCharts(w, "part", part, "1.1.0")
	w.OK(line("install ./web")...).StdoutHas("takes the dependency " + helmSite + "/part 1.1.0")
}

func TestDeletingACRDNamesThePackagesThatUseIt(t *testing.T) {
	w := world.New(t)
	w.Write("operator/crd.yaml", fixture.CRD("%ID%.example.test", "Store"))
	w.Write("stores/main.yaml", "{apiVersion: %ID%.example.test/v1, kind: Store, metadata: {name: main}}")
	w.OK(line("install ./operator ./stores")...)
	w.Object("Package", "operator").Patch(`{"spec": {"crdPolicy": "Delete"}}`)
	w.Fails("remove", "operator").StderrHas("deletes objects of stores, which stays installed")
}
