package release

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
)

const saltLength = 16

// DigestInput is what a release's digest covers besides its Spec.
type DigestInput struct {
	// Chart is the chart's digest.
	Chart string
	// Earlier is a digest whose salt is used again, so that the two can be compared. It may be empty.
	Earlier string
	// WholeComponent is for a backend that stores all of the component's settings in the release.
	WholeComponent bool
}

// SaltedDigest covers all that decides a release's content, and reads SALT.HASH. The salt keeps
// whoever can read the digest from looking a password up in a table.
//
// Releases in clusters carry this digest. If it changed by a byte, every release would be upgraded once.
func (s *Spec) SaltedDigest(input DigestInput) (string, error) {
	salt, _, salted := strings.Cut(input.Earlier, ".")
	if !salted {
		salt = strings.ToLower(rand.Text()[:saltLength])
	}
	install := s.Component.Install
	covered := struct {
		Chart       string
		Values      map[string]any
		Privileged  bool
		UpgradeCRDs api.CRDUpgrade
		Health      []api.HealthCheckExpr
		Component   *api.Component            `json:",omitempty"`
		Wait        api.WaitMode              `json:",omitempty"`
		NumberTypes map[string]api.NumberType `json:",omitempty"`
		Patches     []api.Patch               `json:",omitempty"`
		Images      *Relocation               `json:",omitempty"`
	}{
		Chart: input.Chart, Values: s.Values, NumberTypes: s.NumberTypes, Patches: s.Patches, Images: s.Images,
		Privileged: install.Privileged, UpgradeCRDs: install.UpgradeCRDs, Health: install.HealthCheckExprs,
	}
	if input.WholeComponent {
		covered.Component, covered.Wait = &s.Component, s.Wait
	}
	hash := hmac.New(sha256.New, []byte(salt))
	if err := json.NewEncoder(hash).Encode(covered); err != nil {
		return "", fmt.Errorf("encode the values: %w", err)
	}
	return fmt.Sprintf("%s.%.20x", salt, hash.Sum(nil)), nil
}
