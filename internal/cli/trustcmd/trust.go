// Package trustcmd has the publisher's commands for a chain of roots and for TUF.
package trustcmd

import (
	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

// Commands returns trust and tuf.
func Commands(env *app.Env) []*cobra.Command {
	root := &cobra.Command{Use: "root", Short: "Create the roots that list a repository's keys"}
	root.AddCommand(newRootNewCmd(env), newRootNextCmd(env))
	chain := &cobra.Command{Use: "trust", Short: "Manage a chain of roots, and sign with one key at a time", GroupID: app.GroupPublish}
	chain.AddCommand(root, newSignCmd(env))
	return []*cobra.Command{chain, newTUFCmd(env)}
}

// keyFlags name private keys.
type keyFlags struct{ files, variables []string }

func (f *keyFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.files, "key", nil, "sign with the private key in this `file` (repeatable)")
	cmd.Flags().StringArrayVar(&f.variables, "key-env", nil, "sign with the private key in this environment `variable` (repeatable)")
}

func (f *keyFlags) read(required bool) ([]trust.PrivateKey, error) {
	if required && len(f.files)+len(f.variables) == 0 {
		return nil, app.Usagef("give a key to sign with: --key FILE or --key-env VARIABLE")
	}
	return app.ReadPrivateKeys(f.files, f.variables)
}

// roleFlags are the public keys of one role, and its threshold.
type roleFlags struct {
	name      string
	files     []string
	threshold int
}

func (f *roleFlags) add(cmd *cobra.Command, name, duty string) {
	f.name = name
	cmd.Flags().StringArrayVar(&f.files, name+"-key", nil, "the public key `file` of one who "+duty+" (repeatable)")
	cmd.Flags().IntVar(&f.threshold, name+"-threshold", 0, "how many "+name+" keys must sign (default 1, or as before)")
}

// amend returns signers with what the flags change.
func (f *roleFlags) amend(cmd *cobra.Command, signers trust.Signers) (trust.Signers, error) {
	if cmd.Flags().Changed(f.name + "-threshold") {
		if signers.Threshold = f.threshold; f.threshold < 1 {
			return signers, app.Usagef("--%s-threshold must be at least 1", f.name)
		}
	}
	var err error
	if len(f.files) > 0 {
		signers.Keys, err = app.ReadPublicKeys(f.files)
	}
	return signers, err
}
