package workload

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
)

const (
	versionsEach = 50
	lastMajor    = versionsEach / 10
	// The first providers packages offer a capability, four to each.
	providers = 200
)

// Catalog writes a large repository with ranges, capabilities and conflicts:
//
//	sources/          PackageSources; distro is the request to solve
//	helm-index.yaml   a Helm repository's index with as many versions
//	libsolv.t         the same problem for testsolv
func Catalog(dir string, packages int) error {
	c := &catalog{files: files{dir: dir}, random: newTwister()}
	c.helm.WriteString("apiVersion: v1\nentries:\n")
	c.solv.WriteString("repo system 0 empty\nrepo main 0 testtags <inline>\n")
	for range packages {
		c.addPackage()
	}
	members := c.random.sample(c.names, 60)
	c.write("sources/distro.yaml", c.source("distro", api.PackageSourceSpec{Version: "1.0.0"}, requirements(members, "")))
	fmt.Fprintf(&c.solv, "#>=Pkg: distro 1.0.0 1 noarch\n#>=Req: %s\nsystem x86_64 rpm system\njob install name distro\n", strings.Join(members, "\n#>=Req: "))
	c.write("libsolv.t", c.solv.Bytes())
	c.write("helm-index.yaml", c.helm.Bytes())
	return c.err
}

type catalog struct {
	files
	random     *twister
	names      []string
	helm, solv bytes.Buffer
}

func (c *catalog) addPackage() {
	i := len(c.names)
	name, needs := fmt.Sprintf("pkg%05d", i), c.random.sample(c.names, c.random.below(5))
	var uses, provides, rivals []string
	if i >= 4 && c.random.fraction() < 0.2 {
		uses = []string{fmt.Sprint("cap", c.random.below(min(i, providers)/4))}
	}
	if i < providers {
		provides = []string{fmt.Sprint("cap", i/4)}
	}
	if i > 0 && c.random.fraction() < 0.05 {
		rivals = []string{c.names[c.random.below(i)]}
	}
	fmt.Fprintf(&c.helm, "  %s:\n", name)
	var documents [][]byte
	for v := range versionsEach {
		major := v/10 + 1
		spec := api.PackageSourceSpec{Version: fmt.Sprintf("%d.%d.0", major, v%10), Provides: provides}
		if major == lastMajor {
			spec.Conflicts = rivals
		}
		chart := &api.Chart{Repository: "oci://registry.example/charts", Name: name, Version: spec.Version, Digest: api.Digest([]byte(name + spec.Version))}
		fmt.Fprintf(&c.helm, "  - apiVersion: v2\n    name: %s\n    version: %s\n    digest: %s\n    urls:\n    - https://registry.example/charts/%[1]s-%[2]s.tgz\n",
			name, spec.Version, strings.TrimPrefix(chart.Digest, "sha256:"))
		fmt.Fprintf(&c.solv, "#>=Pkg: %s %s 1 noarch\n", name, spec.Version)
		requires := c.ranges(needs, major)
		for _, capability := range uses {
			requires = append(requires, api.Requirement{Capability: capability})
		}
		c.tag("Req", uses)
		c.tag("Prv", provides)
		c.tag("Con", spec.Conflicts)
		documents = append(documents, c.source(name, spec, requires, api.Component{Name: name, Chart: chart, Install: &api.Install{Namespace: name}}))
	}
	c.write("sources/"+name+".yaml", bytes.Join(documents, []byte("---\n")))
	c.names = append(c.names, name)
}

func (c *catalog) tag(tag string, values []string) {
	for _, value := range values {
		fmt.Fprintf(&c.solv, "#>=%s: %s\n", tag, value)
	}
}

// ranges makes some versions lag behind what they need, so that the newest of everything is no solution.
func (c *catalog) ranges(needs []string, major int) (requires []api.Requirement) {
	if len(needs) > 0 {
		c.helm.WriteString("    dependencies:\n")
	}
	for _, need := range needs {
		low, high := max(1, major-2), major
		if c.random.fraction() > 0.15 {
			high++
		}
		high = max(high, low+1)
		constraint := fmt.Sprintf(">=%d.0.0 <%d.0.0", low, high)
		requires = append(requires, api.Requirement{Package: need, Version: constraint})
		fmt.Fprintf(&c.helm, "    - name: %s\n      version: '%s'\n", need, constraint)
		c.tag("Req", []string{fmt.Sprintf("%s >= %d.0.0", need, low), fmt.Sprintf("%s < %d.0.0", need, high)})
	}
	return requires
}
