package repocmd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/artifact"
	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// chainLifetime is how long an index lasts by default where it must expire.
const chainLifetime = 30 * 24 * time.Hour

// signing dates, signs and writes an index.
type signing struct {
	output                 string
	keyFiles, keyVariables []string
	expires                app.Span
}

func (o *signing) add(cmd *cobra.Command, defaultLifetime string) {
	flags := cmd.Flags()
	flags.StringArrayVar(&o.keyFiles, "sign-key", nil, "sign with the private key in this `file` (repeatable)")
	flags.StringArrayVar(&o.keyVariables, "sign-key-env", nil, "sign with the private key in this environment `variable` (repeatable)")
	flags.Var(&o.expires, "expires", "how long the index is valid, such as 30d (default "+defaultLifetime+")")
}

// readIndexFile reads a publisher's own index, and verifies no signature.
func readIndexFile(path string) (*repo.Index, error) {
	switch info, err := os.Stat(path); {
	case strings.Contains(path, "://"):
		return nil, hint.With(fmt.Errorf("%s is not a file", artifact.Redact(path)), "name your own copy of the index")
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, hint.With(fmt.Errorf("%s is not a file", path), "name the index, such as %s", filepath.Join(path, artifact.IndexName))
	}
	text, err := artifact.ReadFile(path, trust.MaxIndexSize)
	if err != nil {
		return nil, err
	}
	index, err := repo.ReadIndex(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return index, nil
}

func (o *signing) dates(earlier *repo.Index) (trust.Dates, error) {
	now, fixed, err := app.Now()
	if err != nil {
		return trust.Dates{}, err
	}
	dates := trust.Dates{Generated: now}
	before := []time.Time{repo.GeneratedOf(o.output)}
	if earlier != nil {
		before = append(before, earlier.Generated)
	}
	for _, date := range before {
		// Clients tell a replay by the date alone, so two indexes must not share a second.
		if next := date.Add(time.Second); !fixed && next.After(dates.Generated) && next.Before(now.Add(trust.ClockSkew/2)) {
			dates.Generated = next
		}
	}
	lifetime := o.expires.Value
	if _, err := os.Stat(filepath.Join(filepath.Dir(o.output), trust.RootName(1))); err == nil && lifetime == 0 {
		lifetime = chainLifetime
	}
	if lifetime > 0 {
		dates.Expires = now.Add(lifetime)
	}
	return dates, nil
}

func publicKeys(keys []trust.PrivateKey) (public []trust.PublicKey) {
	for _, key := range keys {
		public = append(public, key.Public())
	}
	return public
}

// warnOfMissingKeys holds the keys against the newest root or, if there is none, against the index that is about to be replaced.
func (o *signing) warnOfMissingKeys(env *app.Env, keys []trust.PublicKey) {
	if text, err := os.ReadFile(filepath.Join(filepath.Dir(o.output), trust.LatestRootName)); err == nil {
		if root, err := trust.ParseRoot(text); err == nil {
			signers := root.Signed.Signers(trust.RoleIndex)
			named := slices.DeleteFunc(signers.Keys, func(key trust.PublicKey) bool { return !slices.Contains(keys, key) })
			if lacking := signers.Threshold - len(named); lacking > 0 {
				env.Warn(fmt.Sprintf("clients refuse this index until it has %s from the index keys of root %d; sign it with `kubepkg trust sign`",
					ui.Count(lacking, "more signature"), root.Signed.Version))
			}
		}
		return
	}
	replaced, errIndex := artifact.ReadFile(o.output, trust.MaxIndexSize)
	signatures, errSignatures := os.ReadFile(o.output + trust.SignatureSuffix)
	if errIndex != nil || errSignatures != nil {
		return
	}
	if others := trust.SignedByOthers(replaced, signatures, keys); others > 0 {
		env.Warn(fmt.Sprintf("the index before this one was signed by %s; clients that have none of today's keys will refuse this one", ui.Count(others, "other key")))
	}
}

func (o *signing) write(env *app.Env, index *repo.Index, keys []trust.PrivateKey) error {
	for _, line := range index.DeadEnds() {
		env.Warn(line)
	}
	text, err := index.Marshal()
	switch {
	case err != nil:
		return err
	case len(text) > trust.MaxIndexSize:
		return hint.With(fmt.Errorf("the index would be over the limit of %d MiB", trust.MaxIndexSize>>20), "split the repository, or drop old versions")
	case o.output == "-":
		_, err := env.Out.Write(text)
		return err
	}
	if len(keys) > 0 {
		o.warnOfMissingKeys(env, publicKeys(keys))
	}
	if err := atomicfile.Write(o.output, text, 0o644); err != nil {
		return err
	}
	signed, signatureFile := "unsigned", o.output+trust.SignatureSuffix
	if len(keys) > 0 {
		signature, err := trust.SignIndex(text, keys...)
		if err == nil {
			err = atomicfile.Write(signatureFile, signature, 0o644)
		}
		if err != nil {
			return err
		}
		signed = "signed by " + ui.Count(len(keys), "key")
	} else if os.Remove(signatureFile) == nil {
		env.Warn(fmt.Sprintf("removed %s, which signed the index before this one", signatureFile))
	}
	if !index.Expires.IsZero() {
		signed += ", expires " + index.Expires.Format(time.RFC3339)
	}
	versions := 0
	for _, pkg := range index.Packages {
		versions += len(pkg.Versions)
	}
	env.Out.Printf("Wrote %s: %s, %s, %s\n", ui.Line(o.output), ui.Count(len(index.Packages), "package"), ui.Count(versions, "version"), signed)
	return nil
}
