package app

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/api/yamlfile"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// Span is a flag for a length of time that may be given in days, such as 30d or 1d12h.
type Span struct{ Value time.Duration }

const day = 24 * time.Hour

func (s *Span) String() string {
	switch {
	case s.Value == 0:
		return ""
	case s.Value%day == 0:
		return fmt.Sprintf("%dd", s.Value/day)
	}
	return s.Value.String()
}

// Type names the value in help.
func (s *Span) Type() string { return "duration" }

// Set takes the flag's value.
func (s *Span) Set(text string) error {
	const maxDays = 36500
	invalid := errors.New("use a length of time such as 12h or 30d")
	s.Value = 0
	if count, rest, hasDays := strings.Cut(text, "d"); hasDays {
		days, err := strconv.ParseUint(count, 10, 32)
		if err != nil || days > maxDays {
			return invalid
		}
		if s.Value, text = time.Duration(days)*day, rest; rest == "" {
			return nil
		}
	}
	rest, err := time.ParseDuration(text)
	if s.Value += rest; err != nil || rest < 0 || s.Value < 0 {
		return invalid
	}
	return nil
}

// TrustFlags say how a repository is trusted.
type TrustFlags struct {
	AllowExpired Span

	publicKeys, rootKeys []string
	rootThreshold        int
	tuf, allowUnsigned   bool
}

// Add declares the flags.
func (f *TrustFlags) Add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.publicKeys, "public-key", nil, "trust an index that the key in this `file` has signed (repeatable)")
	flags.StringArrayVar(&f.rootKeys, "root-key", nil, "trust the repository whose first root has the key in this `file` (repeatable)")
	flags.IntVar(&f.rootThreshold, "root-threshold", 1, "how many of the root keys must have signed the first root")
	flags.BoolVar(&f.tuf, "tuf", false, "read a standard TUF repository, pinned by the root keys")
	flags.BoolVar(&f.allowUnsigned, "allow-unsigned", false, "accept a directory or, if no key is given, an index that nobody signed")
	flags.Var(&f.AllowExpired, "allow-expired", "accept signed metadata for this long past its expiry, such as 7d")
}

// Given reports whether any way to trust was named.
func (f *TrustFlags) Given() bool {
	return len(f.publicKeys)+len(f.rootKeys) > 0 || f.tuf || f.allowUnsigned
}

// Policy reads the keys. One way to trust must have been named.
func (f *TrustFlags) Policy() (trust.Policy, error) {
	policy := trust.Policy{TUF: f.tuf, AllowUnsigned: f.allowUnsigned, AllowExpired: f.AllowExpired.Value}
	switch {
	case !f.Given():
		return policy, hint.With(errors.New("no key is given to verify the repository with, and an unsigned one is refused"),
			"give --public-key FILE or --root-key FILE, or --allow-unsigned for a directory or a local test")
	case len(f.rootKeys) == 0 && (f.tuf || f.rootThreshold != 1):
		return policy, Usagef("--tuf and --root-threshold need --root-key")
	case f.rootThreshold < 1:
		return policy, Usagef("--root-threshold must be at least 1")
	case len(f.rootKeys) > 0:
		policy.RootThreshold = f.rootThreshold
	}
	for files, texts := range map[*[]string]*[]string{&f.publicKeys: &policy.PublicKeys, &f.rootKeys: &policy.RootKeys} {
		keys, err := ReadPublicKeys(*files)
		if err != nil {
			return policy, err
		}
		for _, key := range keys {
			*texts = append(*texts, string(key.PEM()))
		}
	}
	return policy, policy.Validate()
}

// ReadPublicKeys reads one key from each file.
func ReadPublicKeys(files []string) ([]trust.PublicKey, error) {
	return readKeys(files, trust.ParsePublicKey)
}

// ReadPrivateKeys reads one key from each file, and from each of the named environment variables.
func ReadPrivateKeys(files, variables []string) ([]trust.PrivateKey, error) {
	keys, err := readKeys(files, trust.ParsePrivateKey)
	if err != nil {
		return nil, err
	}
	for _, variable := range variables {
		if strings.ContainsAny(variable, " \n") {
			return nil, Usagef("give the name of the variable that holds the key, not its content")
		}
		text := os.Getenv(variable)
		if text == "" {
			return nil, hint.With(fmt.Errorf("the variable %s is empty or not set", variable), "put the content of the .key file in it")
		}
		key, err := trust.ParsePrivateKey([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("the variable %s: %w", variable, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func readKeys[K any](files []string, parse func([]byte) (K, error)) ([]K, error) {
	var keys []K
	for _, file := range files {
		if strings.Contains(file, "-----BEGIN") {
			return nil, Usagef("give the name of a key's file, not its content")
		}
		text, err := yamlfile.Read(file)
		if err != nil {
			return nil, fmt.Errorf("read the key: %w", err)
		}
		key, err := parse(yamlfile.Text(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// Now is the time that goes into published files: SOURCE_DATE_EPOCH if that is set, and then fixed is true.
func Now() (now time.Time, fixed bool, err error) {
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		return time.Now().UTC().Truncate(time.Second), false, nil
	}
	seconds, err := strconv.ParseUint(epoch, 10, 37)
	if err != nil {
		return now, false, fmt.Errorf("SOURCE_DATE_EPOCH is %q, not a number of seconds since 1970", epoch)
	}
	return time.Unix(int64(seconds), 0).UTC(), true, nil
}
