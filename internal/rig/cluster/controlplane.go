package cluster

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubepkg/kubepkg/internal/rig/child"
	"github.com/kubepkg/kubepkg/internal/rig/tools"
)

//go:embed stages.yaml
var stages []byte

// startTimeout is for a machine that is busy compiling; a quiet one needs seconds.
const startTimeout = 5 * time.Minute

var errPortTaken = errors.New("a port was taken")

// controlPlane is the processes and files of one cluster.
type controlPlane struct {
	Options
	dir      string
	programs map[string]string
	group    *child.Group
	running  sync.WaitGroup
	abort    context.CancelCauseFunc // ends the start when a process exits
	config   *rest.Config
	client   *http.Client
}

func startControlPlane(ctx context.Context, opts Options) (_ *controlPlane, err error) {
	names := []string{"etcd", "kube-apiserver"}
	if !opts.APIServerOnly {
		names = append(names, "kube-controller-manager", "kube-scheduler")
	}
	if !opts.APIServerOnly && opts.Address == "" {
		names = append(names, "kwok")
	}
	p := &controlPlane{Options: opts, programs: map[string]string{}}
	for _, name := range names {
		if p.programs[name], err = tools.Path(ctx, name); err != nil {
			return nil, err
		}
	}
	if p.dir, err = os.MkdirTemp("", "kubepkg-cluster-"); err != nil {
		return nil, err
	}
	if p.group, err = child.NewGroup(p.dir); err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.dir))
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	ctx, p.abort = context.WithCancelCause(ctx)

	err = p.startAPIServer(ctx)
	if err == nil && !opts.APIServerOnly {
		err = p.startControllers(ctx)
	}
	if err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

func (p *controlPlane) startAPIServer(ctx context.Context) error {
	addresses, err := freeAddresses(3)
	if err != nil {
		return err
	}
	etcd, peer := "http://"+addresses[0], "http://"+addresses[1]
	_, port, _ := net.SplitHostPort(addresses[2])
	if err := p.writeCredentials("https://" + addresses[2]); err != nil {
		return err
	}
	p.start("etcd", "--data-dir", p.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", peer,
		"--heartbeat-interval", "20", "--election-timeout", "100")
	version, err := p.await(ctx, etcd+"/version", "etcdserver")
	if err != nil {
		return err
	}
	args := []string{
		"--etcd-servers", etcd, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", port,
		"--cert-dir", p.dir, "--tls-cert-file", p.path("tls.crt"), "--tls-private-key-file", p.path("tls.key"),
		// Services get loopback addresses, so that a call to a webhook stays on this machine.
		"--service-cluster-ip-range", "127.96.0.0/16", "--endpoint-reconciler-type", "none", "--allow-privileged",
		"--token-auth-file", p.path("tokens.csv"), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://kubernetes.default.svc",
		"--service-account-key-file", p.path("tls.key"), "--service-account-signing-key-file", p.path("tls.key"),
	}
	if p.Address != "" {
		args = append(args, "--bind-address", "0.0.0.0", "--advertise-address", p.Address, "--service-cluster-ip-range", p.Services.String(), "--endpoint-reconciler-type", "lease")
	}
	if strings.Contains(version, `"etcdserver":"3.4.`) {
		// This etcd cannot serve streaming lists, and informers hang on them instead of falling back.
		args = append(args, "--feature-gates", "WatchList=false")
	}
	p.start("kube-apiserver", args...)
	if _, err := p.await(ctx, p.config.Host+"/readyz", "ok"); err != nil {
		return err
	}
	_, err = p.await(ctx, p.config.Host+"/api/v1/namespaces/default", "Active")
	return err
}

func (p *controlPlane) startControllers(ctx context.Context) error {
	if err := os.WriteFile(p.path("stages.yaml"), stages, 0o600); err != nil {
		return err
	}
	common := []string{"--kubeconfig", p.path("kubeconfig"), "--leader-elect=false", "--secure-port", "0", "--kube-api-qps", "500", "--kube-api-burst", "1000"}
	p.start("kube-controller-manager", append(common, "--controllers", "*,-node-lifecycle-controller,-resourcequota-controller",
		"--service-account-private-key-file", p.path("tls.key"), "--root-ca-file", p.path("tls.crt"))...)
	p.start("kube-scheduler", common...)
	if p.Address != "" {
		return nil
	}
	p.start("kwok", "--kubeconfig", p.path("kubeconfig"), "--manage-all-nodes",
		"--cidr", "127.244.0.1/16", "--node-ip", "127.0.0.1", "--config", p.path("stages.yaml"))

	nodes := p.config.Host + "/api/v1/nodes"
	const node = `{"apiVersion":"v1","kind":"Node","metadata":{"name":"node","labels":
		{"kubernetes.io/os":"linux","kubernetes.io/arch":"amd64","kubernetes.io/hostname":"node"}}}`
	if _, err := p.request(ctx, http.MethodPost, nodes, node); err != nil {
		return err
	}
	// Admission taints a new node, and the controller that would lift the taint is off.
	if _, err := p.request(ctx, http.MethodPatch, nodes+"/node", `{"spec":{"taints":null}}`); err != nil {
		return err
	}
	if _, err := p.await(ctx, nodes+"/node", `"Simulated"`); err != nil {
		return err
	}
	_, err := p.await(ctx, p.config.Host+"/api/v1/namespaces/default/serviceaccounts/default", "ServiceAccount")
	return err
}

func (p *controlPlane) writeCredentials(host string) error {
	cert, key, err := selfSigned(p.Services)
	if err != nil {
		return err
	}
	p.config = &rest.Config{Host: host, BearerToken: rand.Text(), QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: cert}}
	if p.client, err = rest.HTTPClientFor(p.config); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(p.path("tls.crt"), cert, 0o600),
		os.WriteFile(p.path("tls.key"), key, 0o600),
		os.WriteFile(p.path("tokens.csv"), []byte(p.config.BearerToken+",admin,admin,system:masters\n"), 0o600),
		WriteKubeconfig(p.path("kubeconfig"), p.config),
	)
}

func (p *controlPlane) path(name string) string { return filepath.Join(p.dir, name) }

// start runs a program. Its failure, now or later, aborts whatever the start awaits.
func (p *controlPlane) start(name string, args ...string) {
	log, err := os.Create(p.path(name + ".log"))
	if err != nil {
		p.abort(err)
		return
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(p.programs[name], args...)
	// No variable or dotfile of the user's reaches the cluster. Memory buys processor time.
	cmd.Env = []string{"HOME=" + p.dir, "GOGC=400", "GOMEMLIMIT=1500MiB"}
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	if err := p.group.Start(cmd); err != nil {
		p.abort(err)
		return
	}
	p.running.Go(func() {
		_ = cmd.Wait() // ProcessState says how it ended.
		output, _ := os.ReadFile(log.Name())
		err := fmt.Errorf("%s ended (%s):\n%s", name, cmd.ProcessState, output[max(0, len(output)-2000):])
		if strings.Contains(string(output), "address already in use") {
			err = errors.Join(errPortTaken, err)
		}
		p.abort(err)
	})
}

// await returns the body of url as soon as it contains want.
func (p *controlPlane) await(ctx context.Context, url, want string) (string, error) {
	for {
		body, err := p.request(ctx, http.MethodGet, url, "")
		if err == nil && strings.Contains(body, want) {
			return body, nil
		}
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("wait for %s: %w", url, errors.Join(context.Cause(ctx), err))
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (p *controlPlane) request(ctx context.Context, method, url, body string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := p.client.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, url, resp.Status, answer)
	}
	return string(answer), err
}

func (p *controlPlane) stop() {
	p.group.Kill()
	p.running.Wait()
	_ = os.RemoveAll(p.dir) // It is under the system's temporary folder.
}

func freeAddresses(count int) ([]string, error) {
	addresses := make([]string, count)
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }() // Held until all are chosen, so that they differ.
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}
