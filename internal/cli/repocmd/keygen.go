package repocmd

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/trust"
)

func newKeygenCmd(env *app.Env) *cobra.Command {
	return &cobra.Command{
		Use:     "keygen PREFIX",
		Short:   "Make an ed25519 key pair, PREFIX.key and PREFIX.pub",
		Example: "  kubepkg repo keygen release",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			private, public := args[0]+".key", args[0]+".pub"
			for _, file := range []string{private, public} {
				if _, err := os.Lstat(file); err == nil {
					return hint.With(fmt.Errorf("%s exists, and a key is never overwritten", file), "choose another prefix, or move the old key away")
				}
			}
			key, err := trust.GenerateKey()
			if err != nil {
				return err
			}
			if err := atomicfile.Write(private, key.PEM(), 0o600); err != nil {
				return err
			}
			if err := atomicfile.Write(public, key.Public().PEM(), 0o644); err != nil {
				return err
			}
			env.Out.Printf("Wrote %s (keep it secret) and %s, key id %s\n", ui.Line(private), ui.Line(public), key.Public().ID())
			return nil
		},
	}
}
