package render

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/artifact"
)

const (
	fluxInterval = "10m"
	fluxSources  = "source.toolkit.fluxcd.io/v1"
	chartLayer   = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

func (r *renderer) flux() error {
	made := map[string]bool{"default": true, "kube-system": true}
	for _, rel := range r.releases {
		if made[rel.namespace] {
			continue
		}
		made[rel.namespace] = true
		// Pruning a namespace would take everything in it along.
		metadata := fields{"name": rel.namespace, "annotations": fields{"kustomize.toolkit.fluxcd.io/prune": "disabled"}}
		if r.needsPrivilege(rel.namespace) {
			metadata["labels"] = privileged
		}
		r.documents = append(r.documents, fields{"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
	}
	for _, rel := range r.releases {
		r.loses(rel, "privileged", rel.Install.Privileged && rel.namespace == "default")
		spec := helmReleaseSpec(rel)
		if err := r.fluxSource(rel, spec); err != nil {
			return fmt.Errorf("%s: %w", rel, err)
		}
		if hasNull(rel.values) {
			text, err := yaml.Marshal(rel.values)
			if err != nil {
				return err
			}
			r.fluxObject(rel, "v1", "ConfigMap", rel.name+"-kubepkg-values", "data", fields{"values.yaml": string(text)})
			spec["valuesFrom"] = []fields{{"kind": "ConfigMap", "name": rel.name + "-kubepkg-values"}}
		} else if len(rel.values) > 0 {
			spec["values"] = rel.values
		}
		r.fluxObject(rel, "helm.toolkit.fluxcd.io/v2", "HelmRelease", rel.name, "spec", spec)
	}
	return nil
}

func (r *renderer) fluxObject(rel *release, apiVersion, kind, name, key string, content fields) {
	r.documents = append(r.documents, fields{
		"apiVersion": apiVersion, "kind": kind, key: content,
		"metadata": fields{"name": name, "namespace": rel.namespace, "labels": fields{"app.kubernetes.io/part-of": rel.pkg.Name}},
	})
}

func helmReleaseSpec(rel *release) fields {
	spec, install := fields{"interval": fluxInterval, "releaseName": rel.name}, rel.Install
	var needs []fields
	for _, other := range rel.needs {
		needs = append(needs, fields{"name": other.name, "namespace": other.namespace})
	}
	if needs != nil {
		spec["dependsOn"] = needs
	}
	if install.UpgradeCRDs != "" {
		spec["upgrade"] = fields{"crds": install.UpgradeCRDs}
	}
	if install.WaitStrategy != "" {
		spec["waitStrategy"] = fields{"name": install.WaitStrategy}
	}
	if len(install.HealthCheckExprs) > 0 {
		spec["healthCheckExprs"] = install.HealthCheckExprs
	}
	return spec
}

// fluxSource adds the source of a release's chart, and points the HelmRelease's spec at it.
func (r *renderer) fluxSource(rel *release, spec fields) error {
	switch {
	case rel.Chart == nil:
		tree := rel.pkg.Source.SourceRef
		directory := path.Join(strings.TrimLeft(cmp.Or(tree.Path, "packages"), "/"), rel.Path)
		chart := fields{
			"chart": "./" + directory, "reconcileStrategy": "Revision",
			"sourceRef": fields{"kind": api.SourceGitRepository, "name": tree.Name, "namespace": tree.Namespace},
		}
		var files []string
		for _, file := range rel.ValuesFiles {
			files = append(files, "./"+path.Join(directory, file))
		}
		if files != nil {
			chart["valuesFiles"] = files
		}
		spec["chart"] = fields{"spec": chart}
	case rel.inRegistry():
		source := fields{
			"interval": fluxInterval, "url": rel.chartURL(), "ref": fields{"tag": strings.ReplaceAll(rel.chart.Version, "+", "_")},
			"layerSelector": fields{"mediaType": chartLayer, "operation": "copy"},
		}
		if rel.pkg.Pin != nil {
			if rel.chart.Digest == "" {
				return errors.New("its chart has no digest to pin")
			}
			pin, err := rel.pkg.Pin(artifact.ChartRef(*rel.Chart))
			if err != nil {
				return err
			}
			source["ref"].(fields)["digest"] = pin.Digest
		}
		if rel.plainHTTP() {
			source["insecure"] = true
		}
		r.fluxObject(rel, fluxSources, "OCIRepository", rel.name, "spec", source)
		spec["chartRef"] = fields{"kind": "OCIRepository", "name": rel.name}
	default:
		r.fluxObject(rel, fluxSources, "HelmRepository", rel.name, "spec", fields{"interval": fluxInterval, "url": rel.chart.Repository})
		spec["chart"] = fields{"spec": fields{"chart": rel.chart.Name, "version": rel.chart.Version, "sourceRef": fields{"kind": "HelmRepository", "name": rel.name}}}
	}
	return nil
}
