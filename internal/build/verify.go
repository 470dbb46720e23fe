package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/build/recipe"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/install/content/chart"
)

// verifyProvenance holds a chart source to every rule that names it.
func (b *Builder) verifyProvenance(ctx context.Context, r *recipe.Recipe, name string, tgz []byte) error {
	for _, rule := range r.Spec.Verify.Charts {
		if !slices.Contains(rule.Sources, name) {
			continue
		}
		keyring, err := readKeyring(r.Path(rule.Keyring))
		if err != nil {
			return fmt.Errorf("keyring %s: %w", rule.Keyring, err)
		}
		signed, err := b.Client.Provenance(ctx, artifact.ChartRef(*r.Spec.Sources[name].Chart))
		if err != nil {
			return fmt.Errorf("the chart's provenance file cannot be fetched: %w", err)
		}
		if _, err := chart.VerifyProvenance(keyring, tgz, signed); err != nil {
			return hint.With(fmt.Errorf("the chart's provenance does not verify against %s: %w", rule.Keyring, err), "check with upstream that the keyring has its signing key")
		}
	}
	return nil
}

func readKeyring(file string) (openpgp.EntityList, error) {
	data, err := artifact.ReadFile(file, artifact.MaxArchiveSize)
	if err != nil {
		return nil, err
	}
	return chart.ParseKeyring(data)
}

// verifyImages has cosign check each pinned image against every rule that covers it.
func (b *Builder) verifyImages(ctx context.Context, r *recipe.Recipe) error {
	if len(r.Spec.Verify.Images) == 0 {
		return nil
	}
	cosign, err := exec.LookPath("cosign")
	if err != nil {
		return hint.With(errors.New("verify.images needs cosign, which is not on PATH"), "install it from https://github.com/sigstore/cosign")
	}
	unchecked := slices.Clone(r.Spec.Package.Images)
	for _, rule := range r.Spec.Verify.Images {
		matched := false
		for _, image := range r.Spec.Package.Images {
			ref, err := artifact.ParseImage(image)
			if err != nil {
				return err
			}
			if !covers(rule, ref) {
				continue
			}
			matched, unchecked = true, slices.DeleteFunc(unchecked, func(other string) bool { return other == image })
			if err := b.verifyImage(ctx, b.cosign(ctx, cosign, r, rule, ref), ref); err != nil {
				return err
			}
		}
		if !matched {
			return hint.With(fmt.Errorf("verify.images: no image of package.images is in %s", strings.Join(rule.Repositories, ", ")), "a * stands for one segment of a path")
		}
	}
	if len(unchecked) > 0 {
		b.Warn(fmt.Sprintf("%s: no rule of verify.images covers %s", r.File, strings.Join(unchecked, ", ")))
	}
	return nil
}

func (b *Builder) verifyImage(ctx context.Context, cosign *exec.Cmd, image artifact.Reference) error {
	hosts := []string{image.Registry}
	if signatures, err := artifact.ParseImage(os.Getenv("COSIGN_REPOSITORY")); err == nil {
		hosts = append(hosts, signatures.Registry)
	}
	done, err := b.Client.PassLogins(ctx, cosign, hosts...)
	if err != nil {
		return err
	}
	defer done()
	if output, err := cosign.CombinedOutput(); err != nil {
		return fmt.Errorf("the signature of %s does not verify (cosign: %w):\n%s", image, err, bytes.TrimSpace(output))
	}
	return nil
}

func covers(rule recipe.ImageRule, image artifact.Reference) bool {
	names := []string{image.Name()}
	if image.Registry == artifact.DockerHub {
		names = append(names, image.Path, strings.TrimPrefix(image.Path, "library/"))
	}
	return slices.ContainsFunc(rule.Repositories, func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			matched, _ := path.Match(pattern, name) // The recipe's patterns were checked.
			return matched
		})
	})
}

func (b *Builder) cosign(ctx context.Context, program string, r *recipe.Recipe, rule recipe.ImageRule, image artifact.Reference) *exec.Cmd {
	const keyVariable = "KUBEPKG_COSIGN_KEY"
	cmd := exec.CommandContext(ctx, program, "verify")
	cmd.Dir, cmd.WaitDelay = r.Path("."), outputGrace
	switch {
	case strings.Contains(rule.Key, "-----BEGIN"):
		cmd.Env = append(cmd.Environ(), keyVariable+"="+rule.Key)
		cmd.Args = append(cmd.Args, "--key", "env://"+keyVariable)
	case rule.Key != "":
		cmd.Args = append(cmd.Args, "--key", rule.Key)
	case strings.HasPrefix(rule.Identity, "^"):
		cmd.Args = append(cmd.Args, "--certificate-identity-regexp", rule.Identity, "--certificate-oidc-issuer", rule.Issuer)
	default:
		cmd.Args = append(cmd.Args, "--certificate-identity", rule.Identity, "--certificate-oidc-issuer", rule.Issuer)
	}
	if rule.SignatureDigest != "" {
		cmd.Args = append(cmd.Args, "--signature-digest-algorithm", rule.SignatureDigest)
	}
	if rule.IgnoreTransparencyLog {
		cmd.Args = append(cmd.Args, "--insecure-ignore-tlog=true")
	}
	if b.Client.Repository(image).PlainHTTP {
		cmd.Args = append(cmd.Args, "--allow-http-registry")
	}
	cmd.Args = append(cmd.Args, "--", image.Name()+"@"+image.Digest)
	return cmd
}
