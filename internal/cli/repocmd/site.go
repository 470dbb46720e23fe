package repocmd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubepkg/kubepkg/internal/atomicfile"
	"github.com/kubepkg/kubepkg/internal/cli/app"
	"github.com/kubepkg/kubepkg/internal/cli/ui"
	"github.com/kubepkg/kubepkg/internal/hint"
	"github.com/kubepkg/kubepkg/internal/repo/site"
)

func newSiteCmd(env *app.Env) *cobra.Command {
	var dir string
	var options site.Options
	cmd := &cobra.Command{
		Use:   "site INDEX -o DIR",
		Short: "Write web pages that list an index's packages",
		Long: `Site writes a catalog with search, and a page for each package. The pages need no server
and load nothing from elsewhere. DIR may be the index's own directory.`,
		Example: `  kubepkg repo site site/index.yaml -o site --title "Acme packages"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if dir == "" {
				return app.Usagef("-o must name the directory to write to")
			}
			index, err := readIndexFile(args[0])
			if err != nil {
				return err
			}
			files, err := site.Build(index, options)
			if err == nil {
				err = writeSite(dir, files)
			}
			if err == nil {
				env.Out.Printf("Wrote %s\n", ui.Line(filepath.Join(dir, "index.html")))
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&dir, "output", "o", "", "the `directory` to write to")
	cmd.Flags().StringVar(&options.Title, "title", "Packages", "the catalog's `title`")
	cmd.Flags().StringVar(&options.AddCommand, "add-command", "", "the `command` by which users add the repository, for the pages to show")
	return cmd
}

// writeSite replaces only what an earlier run has written, and deletes the pages of packages that are gone.
func writeSite(dir string, files map[string][]byte) error {
	isForeign := func(name string) bool {
		text, err := os.ReadFile(filepath.Join(dir, name))
		return err == nil && !bytes.Contains(text, []byte(site.Mark))
	}
	names := slices.Sorted(maps.Keys(files))
	if i := slices.IndexFunc(names, isForeign); i >= 0 {
		return hint.With(fmt.Errorf("%s exists, and is not a page of an earlier run", filepath.Join(dir, names[i])), "choose another directory with -o")
	}
	for _, name := range names {
		if err := atomicfile.Write(filepath.Join(dir, name), files[name], 0o644); err != nil {
			return err
		}
	}
	pages, err := fs.Glob(os.DirFS(dir), site.PackagesDir+"/*.html")
	for _, name := range pages {
		if files[name] == nil && !isForeign(name) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}
