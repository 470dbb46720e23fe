package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
)

func (r *renderer) argo() error {
	automated := fields{}
	if r.ArgoPrune {
		automated["prune"] = true
	} else {
		r.warnings = append(r.warnings, "Argo CD will not delete what a chart no longer renders; with --prune it will, volume claims included")
	}
	if slices.ContainsFunc(r.releases, func(rel *release) bool { return rel.wave > 0 }) {
		r.warnings = append(r.warnings, "sync waves order these Applications only under a parent Application, and only if Argo CD has a health check for Applications")
	}
	named := map[string]*release{}
	for _, rel := range r.releases {
		name := rel.namespace + "-" + rel.name
		if other := named[name]; other != nil {
			return fmt.Errorf("%s and %s would both be the Application %s", other, rel, name)
		}
		named[name] = rel
		r.noteUnsupported(rel, "upgradeCRDs: Skip", rel.Install.UpgradeCRDs == api.CRDsSkip)
		r.noteUnsupported(rel, "plain HTTP for registries", rel.plainHTTP())
		helm := fields{"releaseName": rel.name}
		if len(rel.values) > 0 {
			// As text, values keep their nulls.
			text, err := yamlfile.Marshal(rel.values)
			if err != nil {
				return err
			}
			helm["values"] = string(text)
		}
		sync := fields{"automated": automated, "syncOptions": []string{"CreateNamespace=true", "ServerSideApply=true"}}
		if r.needsPrivilege(rel.namespace) {
			sync["managedNamespaceMetadata"] = fields{"labels": privileged}
		}
		r.documents = append(r.documents, fields{
			"apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
			"metadata": fields{
				"name": name, "namespace": r.ArgoNamespace, "labels": fields{"app.kubernetes.io/part-of": rel.pkg.Name},
				"annotations": fields{"argocd.argoproj.io/sync-wave": strconv.Itoa(rel.wave)},
			},
			"spec": fields{
				"project": r.ArgoProject, "syncPolicy": sync,
				"destination": fields{"server": "https://kubernetes.default.svc", "namespace": rel.namespace},
				"source": fields{
					"repoURL": strings.TrimPrefix(rel.chart.Repository, "oci://"), "chart": rel.chart.Name, "targetRevision": rel.chart.Version, "helm": helm,
				},
			},
		})
	}
	return nil
}
