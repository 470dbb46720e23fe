// Cluster runs a throwaway cluster for as long as the given command runs, or else until it is interrupted.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/kubepkg/kubepkg/internal/rig/cluster"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
)

func main() {
	log.SetFlags(0)
	var options cluster.Options
	flag.StringVar(&options.Address, "address", "", "for a real node: the address at which pods reach the API server")
	flag.TextVar(&options.Services, "services", netip.Prefix{}, "for a real node: the range of Services")
	flag.Parse()
	if err := run(options, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(options cluster.Options, command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	c, err := cluster.StartOrAttach(ctx, options)
	if err != nil {
		return err
	}
	defer c.Stop()
	if len(command) == 0 {
		fmt.Printf("export KUBECONFIG=%[1]s %[2]s=%[1]s PATH=%[3]s:$PATH\n", c.Kubeconfig, cluster.ReuseEnv, tools.BinDir())
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	// Whatever a test forgets to configure, it cannot reach the user's own cluster.
	cmd.Env = append(os.Environ(), cluster.ReuseEnv+"="+c.Kubeconfig, "KUBECONFIG="+c.Kubeconfig+".none")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
