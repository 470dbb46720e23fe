package kubeversion

import "testing"

func TestAVendorsSuffixIsNoPrerelease(t *testing.T) {
	for _, c := range []struct {
		constraint, reported string
		want                 bool
	}{
		{">=1.30.0", "v1.34.3-eks-7f9249a", true},
		{">=1.34.3", "v1.34.3-gke.1014000", true},
		{">=1.30.0-0 <1.35.0-0", "v1.34.3-eks-0123456", true},
		{"~1.34", "v1.34.3+k3s1", true},
		{"1.34.3-rc.1", "v1.34.3-rc.1", true},
		{">=1.35.0", "v1.34.3-eks-7f9249a", false},
		{"<1.34.3", "v1.34.3-eks-7f9249a", false},
		{"recent", "v1.34.3", false},
	} {
		if got := Admits(c.constraint, c.reported); got != c.want {
			t.Errorf("%q admits %s: got %v", c.constraint, c.reported, got)
		}
	}
}
