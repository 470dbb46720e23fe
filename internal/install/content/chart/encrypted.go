package chart

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubepkg/kubepkg/internal/api"
	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
)

// An archive never holds what sops has encrypted in the clear, since archives are cached, bundled, and named by their digests. A
// manifest keeps its cipher texts, as JSON strings, and the clear text of each comes as a value from a Secret.
const (
	// EncryptedDir has, in a chart of manifests, the files as sops wrote them.
	EncryptedDir = "encrypted/"
	// ClearTextsKey is the value that has the clear texts, each under the ClearTextKey of its cipher text.
	ClearTextsKey = "kubepkgDecrypted"
)

var cipherText = regexp.MustCompile(`"ENC\[AES256_GCM,[^"]*\]"`)

// ClearTextKey is short, since a cipher text is longer than its clear text.
func ClearTextKey(cipher string) string {
	return fmt.Sprintf("k%.24s", strings.TrimPrefix(api.Digest([]byte(cipher)), "sha256:"))
}

// Encrypted returns the files in EncryptedDir.
func (c *Chart) Encrypted() map[string][]byte { return c.wrapped(EncryptedDir) }

func withClearTexts(manifest []byte, values map[string]any) (_ []byte, err error) {
	clearTexts, _ := values[ClearTextsKey].(map[string]any)
	manifest = cipherText.ReplaceAllFunc(manifest, func(quoted []byte) []byte {
		cipher, _ := strconv.Unquote(string(quoted)) // A text that is not valid has no clear text either.
		clearText, known := clearTexts[ClearTextKey(cipher)]
		if !known {
			err = hint.With(errors.New("it is encrypted, and its clear text is not among the values"), "apply its platform file where sops has the key")
		}
		encoded, _ := json.Marshal(clearText) // It was read from JSON.
		return yamlfile.EscapeJSON(encoded)
	})
	return manifest, err
}
