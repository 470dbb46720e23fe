package chart

import (
	"maps"
	"slices"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
)

// Metadata is the content of Chart.yaml.
type Metadata = helmchart.Metadata

// MaxFileSize is the size in bytes of the largest file that Helm loads.
func MaxFileSize() int64 { return loader.MaxDecompressedFileSize }

// FilesIn loads the chart in a directory, and names the files that .helmignore does not exclude.
func FilesIn(dir string) ([]string, error) {
	read, err := ReadDirectory(dir)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(read.Files)), nil
}

// Directory is a chart that is not packed yet.
type Directory struct {
	Name string
	// Files are those that .helmignore does not exclude.
	Files map[string][]byte
	// Dependencies are those of Chart.yaml, and Locked those of Chart.lock.
	Dependencies, Locked []Dependency
	// Vendored are the charts in charts/, which have no repository.
	Vendored []Dependency
}

// Dependency names another chart.
type Dependency struct{ Name, Repository, Version string }

// ReadDirectory reads a chart as `helm package` would.
func ReadDirectory(dir string) (*Directory, error) {
	loaded, err := loader.LoadDir(dir)
	if err != nil {
		return nil, err
	}
	if err := asHelm4(loaded); err != nil {
		return nil, err
	}
	read := &Directory{Name: loaded.Name(), Files: map[string][]byte{}, Dependencies: dependenciesOf(loaded.Metadata.Dependencies)}
	for _, file := range loaded.Raw {
		read.Files[file.Name] = file.Data
	}
	if loaded.Lock != nil {
		read.Locked = dependenciesOf(loaded.Lock.Dependencies)
	}
	for _, subchart := range loaded.Dependencies() {
		read.Vendored = append(read.Vendored, Dependency{Name: subchart.Name(), Version: subchart.Metadata.Version})
	}
	return read, nil
}

func dependenciesOf(listed []*helmchart.Dependency) (dependencies []Dependency) {
	for _, d := range listed {
		if d != nil {
			dependencies = append(dependencies, Dependency{Name: d.Name, Repository: d.Repository, Version: d.Version})
		}
	}
	return dependencies
}
