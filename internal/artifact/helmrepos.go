package artifact

import (
	"net/url"
	"os"

	"sigs.k8s.io/yaml"
)

// HelmRepository is an entry that `helm repo add` wrote.
type HelmRepository struct {
	Name     string `json:"name"`
	URL      string `json:"url"`
	Username string `json:"username"`
	Password string `json:"password"`
	CAFile   string `json:"caFile"`
	CertFile string `json:"certFile"`
	KeyFile  string `json:"keyFile"`
}

func (c *Client) readHelmRepositories() []HelmRepository {
	file := helmFile("HELM_REPOSITORY_CONFIG", "repositories.yaml")
	data, err := os.ReadFile(file)
	if err != nil {
		return nil
	}
	var config struct {
		Repositories []HelmRepository `json:"repositories"`
	}
	if yaml.Unmarshal(data, &config) != nil {
		c.warn("%s cannot be read as Helm's list of repositories; going on without it", file)
	}
	for i, known := range config.Repositories {
		if u, err := url.Parse(known.URL); err == nil && u.User != nil {
			config.Repositories[i].Username = u.User.Username()
			config.Repositories[i].Password, _ = u.User.Password()
			u.User = nil
			config.Repositories[i].URL = u.String()
		}
	}
	return config.Repositories
}

// HelmRepositories lists those that the user has added with `helm repo add`. Their URLs hold no login.
func (c *Client) HelmRepositories() []HelmRepository { return c.shared.helm() }
