// Command kubepkg is a package manager for Kubernetes.
package main

import (
	"os"

	"github.com/kubepkg/kubepkg/internal/cli"
)

func main() { os.Exit(cli.Main()) }
