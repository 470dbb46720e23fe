//go:build !unix

package child

import "os/exec"

// Without /bin/sh NewGroup fails, so these only let the tree compile.

func join(*exec.Cmd, int) {}

func killGroup(int) {}

// Detach has nothing to do here: a child outlives its parent.
func Detach(*exec.Cmd) {}
