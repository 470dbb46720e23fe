package bundle

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
)

// registries lists those that nodes pull from.
func (c *contents) registries() []string {
	var hosts []string
	for _, it := range c.items {
		if !it.tree {
			hosts = append(hosts, it.ref.Registry)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// hostDirectory spells a port in containerd's other way where a name cannot hold a colon.
func hostDirectory(registry, system string) string {
	if i := strings.LastIndex(registry, ":"); i > 0 && system == "windows" {
		return registry[:i] + "_" + registry[i+1:] + "_"
	}
	return registry
}

type talosConfig struct {
	Machine struct {
		Registries struct {
			Mirrors map[string]talosMirror `json:"mirrors"`
		} `json:"registries"`
	} `json:"machine"`
}

type talosMirror struct {
	Endpoints    []string `json:"endpoints"`
	OverridePath bool     `json:"overridePath"`
}

// writeNodeConfig points containerd and Talos at the mirror. What earlier imports wrote for other registries stays.
func writeNodeConfig(o ImportOptions, registries []string) error {
	var talos talosConfig
	talosFile := filepath.Join(o.NodeConfig, "talos-registries.yaml")
	if data, err := os.ReadFile(talosFile); err == nil && yaml.UnmarshalStrict(data, &talos) != nil {
		return fmt.Errorf("%s has been edited, so it is not overwritten; move it away", talosFile)
	}
	mirrors := &talos.Machine.Registries.Mirrors
	if *mirrors == nil {
		*mirrors = map[string]talosMirror{}
	}
	for _, registry := range registries {
		place, scheme, server := artifact.Reference{Registry: registry}.InMirror(o.Mirror), "https", registry
		if o.Client.Repository(place).PlainHTTP {
			scheme = "http"
		}
		if registry == artifact.DockerHub {
			server = "registry-1.docker.io"
		}
		// Hosts and paths have been checked, and hold nothing that TOML would read otherwise than Go quotes it.
		endpoint := fmt.Sprintf("%s://%s/v2/%s", scheme, place.Registry, place.Path)
		hosts := fmt.Appendf(nil, "server = %q\n\n[host.%q]\n  capabilities = [\"pull\", \"resolve\"]\n  override_path = true\n", "https://"+server, endpoint)
		if err := atomicfile.Write(filepath.Join(o.NodeConfig, "containerd", "certs.d", hostDirectory(registry, runtime.GOOS), "hosts.toml"), hosts, 0o644); err != nil {
			return err
		}
		(*mirrors)[registry] = talosMirror{Endpoints: []string{endpoint}, OverridePath: true}
	}
	data, err := yaml.Marshal(talos)
	if err != nil {
		return err
	}
	return atomicfile.Write(talosFile, data, 0o644)
}
